"""The fit of a last layer, and the intervals of a repair, against independent answers."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from torch import nn

import gapsight as gs
from gapsight.checks.shortcuts.effects import paired_difference
from gapsight.core.sample import Sample
from gapsight.workflows.retrain import assessing, last_layer
from gapsight.workflows.retrain.balancing import BalancedLoss
from gapsight.workflows.retrain.generating import Example
from gapsight.workflows.retrain.groups import Answered, Groups, gains
from gapsight.workflows.retrain.last_layer import Encoded, LastLayer
from support.small import noise_images
from support.tinted import Tinted, tinted_images


class Headed(nn.Module):
    def __init__(self, outputs=2, finish=lambda scores: scores, bias=True):
        super().__init__()
        self.head, self.finish = nn.Linear(6, outputs, bias), finish

    def forward(self, images):
        return self.finish(self.head(images[:, :, 0, :2].flatten(1)))


def layer_of(module, images, **reading):
    model = gs.load_model(module, task="classification", **reading)
    samples = [Sample(str(k), image, "") for k, image in enumerate(images)]
    model.inspect(samples[0])
    return LastLayer.of(model, samples[:8]), samples


def fit(layer, samples, labels, cues=(), has=(), pairs=None):
    features = layer.features([Example(one, one.image, ()) for one in samples], 16)
    groups = [((label,), has[k] if has else ()) for k, label in enumerate(labels)]
    pairs = pairs or range(len(samples))
    examples = [
        Encoded(x, g, k, k, any(g[1])) for x, g, k in zip(features, groups, pairs, strict=True)
    ]
    layer.fit(examples, BalancedLoss(cues, groups, layer.model))
    return torch.stack(features)


@pytest.mark.parametrize(
    ("module", "outputs"),
    [
        (Headed(), "logits"),
        (Headed(finish=lambda scores: 30 * scores), "logits"),
        (Headed(finish=lambda scores: scores.softmax(1)), "probabilities"),
        (Headed(1, torch.sigmoid), "probabilities"),
    ],
)
def test_the_fit_is_scikit_learns_logistic_regression(monkeypatch, module, outputs):
    monkeypatch.setattr(last_layer, "_PENALTIES", (0.5,))
    monkeypatch.setattr(last_layer, "_SETTLED", 1e-9)
    for weight in module.parameters():
        nn.init.zeros_(weight)
    module.head.bias.data[0] = 0.01
    images = noise_images(60)
    labels = (images[:, 0, 0, 0] + images[:, 1, 1, 1] > 0.9).long().tolist()
    layer, samples = layer_of(module, images, outputs=outputs)
    features = fit(layer, samples, labels)
    spread = features.var(0, correction=0).sum().sqrt()
    # Two rows of weights that move apart cost half of what their difference would.
    peer = LogisticRegression(C=2 / 0.5, tol=1e-7).fit(features / spread, labels)
    ours = layer.model(images).detach().softmax(1)
    np.testing.assert_allclose(ours, peer.predict_proba(features / spread), atol=0.005)


def test_a_layer_whose_output_is_not_the_scores_is_refused(tmp_path):
    assert layer_of(Headed(3, F.normalize), noise_images(8), outputs="logits")[0] is None
    assert layer_of(Headed(3, bias=False), noise_images(8), outputs="logits")[0] is not None
    data = gs.load_data(noise_images(4), labels=[0, 1, 0, 1])
    network = nn.Sequential(nn.Conv2d(3, 2, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    suite = gs.Suite(model=network, data=data, checks=[gs.Invariance(name="hue", change="hue")])
    with pytest.raises(gs.InputError, match="--method fine-tune"):
        gs.retrain(suite, tmp_path, method="last-layer")


def test_a_class_without_photos_loses_its_cue_and_keeps_the_rest():
    module = Headed(4)
    module.head.weight.data = torch.tensor([[4.0, 0, 0, 0, 0, 0]]) * torch.tensor(
        [[1], [-1], [0], [0]]
    )
    module.head.weight.data[2:, 2:4] = torch.tensor([[8.0, 8], [3, 0]])
    plain, before = noise_images(40), module.head.weight.detach().clone()
    plain[:, 1, 0, 0] = 0
    cued = plain.clone()
    cued[:, 1, 0, 0] = 1
    layer, samples = layer_of(module, torch.cat([plain, cued]), outputs="logits")
    labels = (plain[:, 0, 0, 0] < 0.5).long().tolist()
    has = [(False,)] * 40 + [(True,)] * 40
    old = module(plain).detach()
    fit(layer, samples, labels * 2, [SimpleNamespace(toward=(2,))], has, [*range(40)] * 2)
    new = module(plain).detach()
    assert (module(cued) - new)[:, 2].abs().max() < 3
    assert (new - old)[:, 2].abs().max() < 0.5
    assert torch.equal(module.head.weight[3], before[3])


def test_other_suites_are_fine_tuned_unless_the_last_layer_is_asked_for(tmp_path):
    images, labels = tinted_images(24)
    check = gs.Invariance(name="hue", change="hue", search={"steps": 4})
    suite = gs.Suite(model=Tinted(), data=gs.load_data(images, labels=labels), checks=[check])
    report = gs.retrain(suite, tmp_path, method="last-layer", probes=False, steps=4)
    repaired = Tinted().eval()
    repaired.load_state_dict(load_file(report.weights))
    for turn in (1, 2):
        assert torch.equal(repaired(images.roll(turn, 1)).argmax(1), labels)
    assert gs.retrain(suite, tmp_path, epochs=1, steps=2, probes=False).method == "fine-tune"


def group(rights, first=0, label=0, has=False):
    """`rights` has a pair for each photo: before and after."""
    return [
        Answered(
            SimpleNamespace(row=first + k, classes=(label,), label=label),
            (has,),
            None,
            tuple(label if hit else 1 - label for hit in pair),
        )
        for k, pair in enumerate(rights)
    ]


def test_one_groups_interval_is_close_to_that_of_agresti_and_min():
    ours, _ = gains([group([(0, 1)] * 14 + [(1, 0)] * 4 + [(1, 1)] * 32)])
    peer = paired_difference(14, 4, 50)
    assert ours.model_dump() == pytest.approx(peer.model_dump(), abs=0.02)


@pytest.mark.parametrize(
    ("before", "after"), [([0.8] * 4, [0.8] * 4), ([0.95, 0.3, 0.4, 0.95], [0.85] * 4)]
)
def test_the_worst_groups_interval_seldom_claims_more_than_the_truth(before, after):
    random, claims = np.random.default_rng(0), 0
    for _ in range(100):
        chances = enumerate(zip(before, after, strict=True))
        groups = [group(random.random((25, 2)) < pair, 25 * k) for k, pair in chances]
        claims += gains(groups)[0].low > min(after) - min(before)
    assert claims <= 5


def test_a_model_that_only_guesses_now_is_no_repair():
    images = []
    for label, has in np.ndindex(2, 2):
        images += group([(label == has, k % 2) for k in range(40)], len(images), label, bool(has))
    model = SimpleNamespace(labels=SimpleNamespace(describe=str))
    groups = Groups(images, [SimpleNamespace(id="mark", toward=(1,))], model)
    assert groups.gains()[0].low > 0
    verdict, sentence = assessing.verdict_of(groups, photos=160, chance=0.5)
    assert (verdict, "guessing" in sentence) == ("not_proven", True)
