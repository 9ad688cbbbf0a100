"""No figure here is published. The answers come from models whose workings are known."""

import json
import pickle

import captum.attr
import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import gapsight as gs
from gapsight import explain
from gapsight.checks.stability.job import StabilityJob
from gapsight.core.streams import derive_seed
from support.explaining import SeesRed, linear, red_spots, smooth_cnn, smooth_noise
from support.small import StrongestChannel, noise_images

ALL = [
    "saliency",
    "gradient_input",
    "integrated_gradients",
    "smoothgrad",
    "gradcam",
    "occlusion",
    "lime",
]
NET = "from support.explaining import smooth_cnn as build\n"


def measure(model=None, data=None, out=None, batch_size=None, **fields):
    check = gs.Stability(**{"name": "maps", "nb_samples": 4, **fields})
    data = gs.load_data(noise_images(3) if data is None else data)
    suite = gs.Suite(model=model or smooth_cnn(), data=data, checks=[check])
    return gs.run(suite, out, batch_size=batch_size).checks[0]


def values(score):
    return {sample.sample: sample.value for sample in score.samples}


def save_photos(folder, sizes):
    folder.mkdir()
    for name, size in sizes.items():
        pixels = noise_images(1, *size)[0].permute(1, 2, 0) * 255
        Image.fromarray(pixels.byte().numpy()).save(folder / f"{name}.png")
    return folder


def test_a_suite_file_gives_the_promised_results_and_reuses_them(tmp_path, monkeypatch):
    save_photos(tmp_path / "photos", {"a": (12, 18), "b": (20, 14)})
    (tmp_path / "nets.py").write_text(NET)
    (tmp_path / "suite.yaml").write_text(
        "model: nets.py:build\ndata: {images: photos}\nchecks:\n"
        "  - {kind: stability, name: saliency, explainer: saliency, radius: 0.1, nb_samples: 20}\n"
    )
    first = gs.run(tmp_path / "suite.yaml", tmp_path / "out")
    (stored,) = json.loads((tmp_path / "out" / "results.json").read_text())["checks"]
    assert (stored["kind"], stored["status"]) == ("stability", "measured")
    assert [(score["explainer"], score["value"] > 0) for score in stored["scores"]] == [
        ("saliency", True)
    ]
    assert all(word in stored["settings"] for word in ("symmetric", "relative", "same prediction"))
    monkeypatch.setattr(StabilityJob, "__call__", None)
    assert (
        gs.run(tmp_path / "suite.yaml", tmp_path / "out").checks[0].scores == first.checks[0].scores
    )


def test_the_score_is_the_metrics_with_the_sounder_options(tmp_path):
    net, images = smooth_cnn(), noise_images(3)
    (score,) = measure(net, images, tmp_path).scores
    options = {"noise": "symmetric", "clip": True, "same_prediction": True, "relative": True}
    for sample, image in zip(score.samples, images.split(1), strict=True):
        seed = derive_seed(derive_seed(0, "maps"), sample.sample)
        metric = explain.AverageStability(net, image, nb_samples=4, seed=seed, **options)
        assert sample.value == pytest.approx(metric.evaluate(explain.Saliency(net)), rel=1e-4)
        deletion = explain.Deletion(net, image, steps=8, activation="softmax")
        assert sample.deletion == pytest.approx(deletion.evaluate(explain.Saliency(net)), rel=1e-4)
    assert score.value == pytest.approx(np.mean(list(values(score).values())))
    assert score.least_stable.value == max(values(score).values())
    shown = [
        np.asarray(Image.open(tmp_path / path), int)
        for path in (score.least_stable.image, score.least_stable.neighbour)
    ]
    assert 20 < np.abs(shown[0] - shown[1]).max() <= 26


def test_a_sample_scores_the_same_in_any_company_and_batch(tmp_path):
    few = save_photos(tmp_path / "few", {"b": (20, 14)})
    many = save_photos(tmp_path / "many", {"a": (12, 18), "b": (20, 14), "c": (30, 41)})
    model = gs.load_model(smooth_cnn(), resize=12, crop=10, mean=0.5, std=0.2)
    alone = measure(model, few, explainer=ALL, nb_samples=2, batch_size=3).scores
    among = measure(model, many, explainer=ALL, nb_samples=2).scores
    assert [score.explainer for score in among] == ALL
    assert [score.explainer for score in among if score.floor] == ["smoothgrad", "lime"]
    for one, other in zip(alone, among, strict=True):
        assert one.value == pytest.approx(values(other)["b.png"], rel=1e-3)


def test_the_maximum_decides_between_passed_and_failed():
    value = measure().scores[0].value
    assert measure(maximum=value * 1.01).status == "passed"
    failed = measure(maximum=value * 0.99)
    assert failed.status == "failed"
    assert failed.scores[0].least_stable.neighbour in failed.explain_failure()
    assert measure(linear(3, 12, 18), maximum=1e-6).status == "passed"


@pytest.mark.parametrize("explainer", ["saliency", captum.attr.InputXGradient])
def test_a_constant_map_never_passes(explainer):
    grey = torch.tensor([0.2, 0.4, 0.8]).view(1, 3, 1, 1).expand(2, 3, 12, 18)
    result = measure(StrongestChannel(), grey, explainer=explainer, maximum=100)
    assert (result.status, result.scores[0].value) == ("inconclusive", None)
    assert "constant" in result.notes[0]


def test_one_sample_without_a_score_blocks_a_pass_unless_allowed():
    images = noise_images(3)
    images[0] = 0
    fields = {"data": images, "explainer": "gradient_input"}
    assert measure(**fields).status == "measured"
    assert measure(**fields, maximum=100).status == "inconclusive"
    assert measure(**fields, maximum=100, allow_inconclusive=0.4).status == "passed"


def test_outputs_that_are_not_finite_are_inconclusive():
    class Overflowing(nn.Module):
        def forward(self, logits):
            return logits * torch.nan

    assert measure(smooth_cnn().append(Overflowing()), maximum=100).status == "inconclusive"


def test_a_black_box_is_told_which_explainers_work():
    net = smooth_cnn()
    with pytest.raises(gs.InputError, match=r"explainer.*needs gradients.*'occlusion' or 'lime'"):
        measure(lambda images: net(images).detach())
    found = measure(lambda images: net(images).detach(), explainer="occlusion").scores[0]
    assert found.value == pytest.approx(measure(explainer="occlusion").scores[0].value, rel=1e-3)


@pytest.mark.parametrize(
    ("explainer", "message"),
    [
        ("gradcam", "no convolution"),
        ({"kind": "occlusion", "patch_size": 40}, "does not fit"),
        (lambda inputs, targets: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_an_explainer_that_cannot_work_is_refused_before_any_work(tmp_path, explainer, message):
    with pytest.raises(gs.InputError, match=message):
        measure(linear(3, 12, 18), out=tmp_path / "out", explainer=explainer)
    assert not (tmp_path / "out").exists()


def test_the_users_own_explainers_see_what_the_model_sees(tmp_path):
    net = smooth_cnn()
    model = gs.load_model(net, mean=0.5, std=0.1)
    (tmp_path / "mine.py").write_text("from gapsight.explain import Saliency as build\n")
    ours = explain.Saliency(model)
    reduced = ["saliency", ours, lambda x, y: ours(x, y), f"{tmp_path / 'mine.py'}:build"]
    whole = [explain.Saliency(model, reducer=None), captum.attr.Saliency(net), captum.attr.Saliency]
    for explainers in (reduced, whole):
        first, *others = (score.value for score in measure(model, explainer=explainers).scores)
        assert others == pytest.approx([first] * len(others), rel=1e-4)


def test_the_job_can_be_sent_to_another_process(monkeypatch):
    wanted, call = measure(explainer=ALL[:2]).scores, StabilityJob.__call__
    monkeypatch.setattr(
        StabilityJob, "__call__", lambda job, work: call(pickle.loads(pickle.dumps(job)), work)
    )
    assert measure(explainer=ALL[:2]).scores == wanted


def test_both_answers_of_a_one_logit_model_are_explained():
    images = noise_images(8)
    one = nn.Sequential(smooth_cnn(), nn.Linear(5, 1))
    with torch.no_grad():
        one[1].bias -= one(images).mean()
    assert 0 < int((one(images) > 0).sum()) < 8
    (score,) = measure(one, images, same_prediction=False).scores
    assert [sample.reason for sample in score.samples] == [None] * 8


def test_maps_of_log_probabilities_are_named_as_such():
    assert measure(smooth_cnn()).notes == ()
    (note,) = measure(nn.Sequential(smooth_cnn(), nn.Softmax(1))).notes
    assert "their logarithm" in note


def spots(count, explainer, *, centred=False, model=None, **fields):
    fields = {"nb_samples": 1, "fidelity_steps": 0, **fields}
    return measure(model or SeesRed(), red_spots(count, centred), explainer=explainer, **fields)


def test_a_random_map_is_flagged_and_fails_the_check_only_on_request():
    result = spots(30, [smooth_noise, "occlusion"], maximum=100)
    assert [score.verdict for score in result.scores] == ["unfaithful", "faithful"]
    assert result.status == "passed"
    assert "Hardly better than random maps, if at all: smooth_noise." in result.summary
    failed = spots(30, smooth_noise, require_faithful=True)
    assert failed.status == "failed"
    assert "hardly better than chance" in failed.explain_failure()


@pytest.mark.parametrize(("count", "status"), [(7, "inconclusive"), (8, "passed")])
def test_few_images_cannot_tell_however_good_their_maps_are(count, status):
    result = spots(count, "occlusion", require_faithful=True)
    assert result.scores[0].faithfulness > 0.9
    assert result.status == status
    assert ("Too few images" in result.summary) == (count == 7)


def test_a_blob_in_the_middle_is_not_believed_where_the_object_is_always_there():
    def blob(inputs, targets):
        y, x = (torch.linspace(-1, 1, side) for side in inputs.shape[2:])
        return torch.exp(-20 * (y[:, None] ** 2 + x**2)).expand(len(inputs), 1, -1, -1)

    model = nn.Sequential(SeesRed(), linear(2, classes=2))
    model[1][1].weight.data = torch.eye(2)
    fixed, built = spots(8, [blob, lambda model: blob], centred=True, model=model).scores
    assert min(fixed.faithfulness, built.faithfulness) > 0.9
    assert {one.verdict for score in (fixed, built) for one in (score, *score.samples)} == {
        "unsure"
    }
    assert "fixed pattern" in fixed.because
    assert "untrained copy" in built.because


def test_a_map_of_the_whole_photo_is_judged_where_the_crop_lies():
    model = gs.load_model(SeesRed(), crop=[12, 16])
    whole = explain.Saliency(model)
    inside, outside = spots(
        2, ["saliency", lambda x, y: whole(x, y)], centred=True, model=model
    ).scores
    assert inside.faithfulness == outside.faithfulness > 0.9


def test_the_test_against_random_maps_can_be_left_out_but_not_starved():
    (score,) = spots(1, "saliency", faithfulness_samples=0).scores
    assert (score.verdict, score.faithfulness, score.samples[0].verdict) == (None, None, None)
    for fields in (
        {"faithfulness_samples": 3},
        {"faithfulness_samples": 0, "require_faithful": True},
    ):
        with pytest.raises(ValueError, match="Give 8 or more"):
            gs.Stability(name="maps", **fields)


@pytest.mark.parametrize(("distance", "apart"), [("l2", 2**0.5), ("l1", 2), ("cosine", 1)])
def test_the_scale_ends_where_two_maps_no_longer_overlap(distance, apart):
    def speck(inputs, targets):
        maps = torch.zeros_like(inputs[:, :1])
        maps[..., 3, 3] = 7
        return maps

    assert spots(1, speck, distance=distance).scores[0].unrelated == pytest.approx(apart)
