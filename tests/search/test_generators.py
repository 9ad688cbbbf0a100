"""What FGSM, BIM, JSMA and CW must all do, on models whose answers can be worked out by hand."""

from collections import Counter

import pytest
import torch
from torch import nn

import gapsight as gs
from gapsight.core.space import Range, Space
from gapsight.data.png import read_png
from gapsight.search import CW, FGSM, JSMA, Search
from gapsight.search.attack import SAFETY
from gapsight.search.base import SearchSetup
from support.landscape import Landscape
from support.small import StrongestChannel, flat_images, noise_images, run_check, verdicts

REDDISH = flat_images([0.5, 0.47, 0.45])
GREY = flat_images([0.5], count=1)


@pytest.fixture(params=["fgsm", "bim", "jsma", "cw"])
def kind(request):
    return request.param


@pytest.fixture(params=["jsma", "cw"])
def minimal(request):
    return request.param


def linear(weights, bias):
    layer = nn.Linear(weights[0].numel(), len(weights))
    layer.load_state_dict({"weight": weights.flatten(1), "bias": torch.as_tensor(bias)})
    return nn.Sequential(nn.Flatten(), layer)


def random_linear(classes=5, shape=(3, 12, 18)):
    weights = torch.randn(classes, *shape, generator=torch.Generator().manual_seed(1)) / 3
    return linear(weights, -weights.flatten(1).sum(1) / 2)


def changes(result, folder):
    return [read_png(folder / f.image) - read_png(folder / f.original) for f in result.findings]


def test_it_keeps_to_the_region_the_channels_and_epsilon(kind):
    left = torch.zeros(12, 18)
    left[:, :9] = 1
    result, folder = run_check(
        StrongestChannel(),
        gs.load_data(REDDISH, masks={"left": left}),
        region="left",
        change={"kind": "pixels", "channels": "g", "epsilon": 0.2},
        search=kind,
    )
    assert verdicts(result) == ["gap", "gap"]
    for delta in changes(result, folder):
        assert 0 < delta[1, :, :9].abs().max() <= 0.2 + 1e-6
        delta[1, :, :9] = 0
        assert not delta.any()


def test_it_reaches_a_target_that_is_not_the_nearest_class(kind):
    search = {"kind": kind, "target": 2}
    result, _ = run_check(StrongestChannel(), REDDISH, change="pixels", search=search)
    assert [finding.after.answer.label for finding in result.findings] == ["2", "2"]


def test_a_bound_that_is_too_tight_gives_no_gap(kind):
    change = {"kind": "pixels", "epsilon": "2/255"}
    result, _ = run_check(StrongestChannel(), REDDISH, change=change, search=kind)
    assert verdicts(result) == ["no_gap_found"] * 2
    assert all(finding.after.score < finding.before.score for finding in result.findings)


def test_dead_gradients_are_inconclusive(kind):
    model = StrongestChannel(before=lambda images: (images * 255).round() / 255)
    result, _ = run_check(model, REDDISH, change="pixels", search=kind)
    assert {(f.verdict, f.stopped) for f in result.findings} == {("inconclusive", "no_gradient")}


def test_outputs_that_are_not_finite_are_no_success(kind):
    def spoil(logits):
        return logits.where(logits[:, :1] > logits[:, 1:2] + 0.1, torch.nan)

    result, _ = run_check(StrongestChannel(after=spoil), REDDISH, change="pixels", search=kind)
    assert verdicts(result) == ["inconclusive"] * 2


@pytest.mark.parametrize(
    "after",
    [
        lambda logits: logits * 1000,
        lambda logits: logits.softmax(1),
        lambda logits: logits[:, 1:2] - logits[:, :1],
    ],
    ids=["very sure", "probabilities", "one logit"],
)
def test_any_kind_of_output_is_fooled(kind, after):
    result, _ = run_check(StrongestChannel(after=after), REDDISH, change="pixels", search=kind)
    assert verdicts(result) == ["gap", "gap"]


@pytest.mark.parametrize("steps", [1, 2, 7, 17])
def test_steps_is_the_whole_budget(kind, steps):
    model, passes = StrongestChannel(), []
    model.register_forward_hook(lambda _, inputs, logits: passes.append(inputs[0]))
    search = {"kind": kind, "steps": steps}
    change = {"kind": "pixels", "epsilon": "2/255"}
    result, _ = run_check(model, REDDISH, change=change, search=search)
    assert all(1 <= finding.queries <= steps for finding in result.findings)
    # Beyond the steps: the unchanged images. Trials of the model itself take one image.
    assert 1 <= sum(len(batch) == 2 and batch.requires_grad for batch in passes) <= steps + 1


def test_a_sample_does_not_depend_on_its_batch_or_on_other_sizes(kind):
    images = [REDDISH[0], flat_images([0.6, 0.5, 0.55], height=40, width=50)[0]]

    def last_change(images):
        return changes(*run_check(StrongestChannel(), images, change="pixels", search=kind))[-1]

    for pair in (images, images[::-1]):
        assert torch.equal(last_change(pair), last_change(pair[1:]))


def test_until_a_probability_goes_beyond_the_first_win(minimal):
    search = {"kind": minimal, "target": 2, "until": 0.9}
    result, _ = run_check(StrongestChannel(gain=50.0), REDDISH, change="pixels", search=search)
    for finding in result.findings:
        assert (finding.verdict, finding.stopped) == ("gap", "goal")
        assert 0.9 <= finding.after.target_score < 0.99


def test_a_fall_in_probability_is_a_gap_though_the_answer_stays(minimal):
    result, _ = run_check(
        StrongestChannel(gain=100.0),
        REDDISH,
        change={"kind": "pixels", "epsilon": "3/255"},
        expect={"kind": "keeps_label", "max_drop": 0.02},
        search=minimal,
    )
    assert {(f.verdict, f.after.answer.label) for f in result.findings} == {("gap", "0")}


def test_a_group_is_beaten_as_a_whole(minimal):
    expect = {"kind": "stays_in", "classes": [0, 1], "max_drop": 1}
    model = StrongestChannel(gain=30.0)
    result, _ = run_check(model, REDDISH, change="pixels", expect=expect, search=minimal)
    assert verdicts(result) == ["gap", "gap"]


def test_each_sample_can_draw_its_own_target(minimal):
    images = noise_images(1).expand(16, -1, -1, -1)
    search = {"kind": minimal, "aim": "random"}
    result, _ = run_check(random_linear(), images, change="pixels", search=search)
    assert set(verdicts(result)) == {"gap"}
    assert len({finding.after.answer.label for finding in result.findings}) == 4


@pytest.mark.parametrize("confidence", [0, 3])
def test_cw_finds_the_distance_to_a_plane(confidence):
    model, images = random_linear(classes=2), 0.3 + 0.4 * noise_images(8)
    images = (images * 255).round() / 255
    leads = model(images).diff(dim=1).abs()[:, 0] + confidence
    normal = model[1].weight.diff(dim=0)[0]
    # The nearest image of whole levels is a rounded multiple of the plane's normal.
    candidates = (torch.linspace(0, 12, 4000)[:, None] * normal).round() / 255
    result, _ = run_check(model, images, change="pixels", search=CW(confidence=confidence))
    assert set(verdicts(result)) == {"gap"}
    assert "plateau" in {finding.stopped for finding in result.findings}
    for finding, lead in zip(result.findings, leads, strict=True):
        nearest = candidates[candidates @ normal > lead + SAFETY][0].norm()
        assert lead / normal.norm() <= finding.parameters["l2"] <= 1.05 * nearest


@pytest.mark.parametrize("constant", [1e-4, 1e3])
def test_cw_searches_from_a_poor_constant_to_a_good_one(constant):
    def distance(**options):
        search = CW(confidence=5, rounds=10, **options)
        result, _ = run_check(random_linear(), noise_images(1), change="pixels", search=search)
        assert verdicts(result) == ["gap"]
        return result.findings[0].parameters["l2"]

    assert distance(constant=constant) == pytest.approx(distance(), rel=0.05)


def test_a_minimal_image_is_still_a_gap_through_the_real_resize():
    model = gs.load_model(random_linear(shape=(3, 8, 10)), resize=(8, 10))
    result, _ = run_check(model, noise_images(12, 21, 33), change="pixels", search=CW(steps=60))
    assert set(verdicts(result)) == {"gap"}
    assert all(f.after.answer.label != f.before.answer.label for f in result.findings)


@pytest.mark.parametrize(
    ("direction", "moved"),
    [("up", {1: 1, 2: 1}), ("down", {3: -1, 4: -1}), ("both", {2: 1, 3: -1})],
)
def test_jsma_takes_the_pair_and_not_the_two_steepest(direction, moved):
    weights = torch.zeros(2, 12 * 18)
    # Pixel 0 raises the target most but the other class too. Pixels 1 and 2 only work together.
    weights[1, :5] = torch.tensor([9.0, 4.0, -1.0, -5.0, -0.5])
    weights[0, :5] = torch.tensor([8.0, 1.0, -5.0, -0.9, 1.0])
    model = linear(weights, torch.tensor([20.0, 0.0]))
    search = JSMA(steps=1, direction=direction)
    (delta,) = changes(*run_check(model, GREY, change="pixels", search=search))
    signs = delta.flatten().sign()
    assert {k: signs[k].item() for k in signs.nonzero()[:, 0].tolist()} == moved


def test_jsma_stops_each_sample_at_its_first_win():
    images = torch.cat([REDDISH[:1], flat_images([0.6, 0.47, 0.45], count=1)])
    result, folder = run_check(StrongestChannel(), images, change="pixels", search="jsma")
    # A pair lifts the green mean by 2 × 135 / 216 levels, and red leads by 8 and by 33.
    assert [(f.queries, f.stopped) for f in result.findings] == [(7, "goal"), (27, "goal")]
    assert [delta.count_nonzero() for delta in changes(result, folder)] == [14, 54]


def test_jsma_takes_several_pairs_a_step_on_a_large_image():
    images = noise_images(1, 60, 80)
    model = random_linear(shape=(3, 60, 80))
    for search, count in [(JSMA(steps=1), 8), (JSMA(steps=1, pairs=25), 50)]:
        (delta,) = changes(*run_check(model, images, change="pixels", search=search))
        assert delta.count_nonzero() == count


def test_fgsm_takes_one_step_to_the_bounds_of_any_change():
    space = Space.of(x=Range(-1, 2, unchanged=0), y=Range(-3, 1, unchanged=0), on=Range.presence())
    setup = SearchSetup(space, "decal", "classification", None)
    problem = Landscape(space, lambda rows, x: x[:, 1] - x[:, 0]).searched(FGSM().fit(setup))
    assert problem.histories[0].worst_point.tolist() == [2, -3, 1]
    with pytest.raises(gs.InputError, match="Give 2"):
        FGSM(steps=1).fit(setup)


def test_what_does_not_fit_is_refused_before_any_work(minimal):
    with pytest.raises(gs.InputError, match="needs the change 'pixels', not 'hue'"):
        run_check(StrongestChannel(), REDDISH, change="hue", search=minimal)
    with pytest.raises(gs.InputError, match="for classifiers"):
        Search.parse(minimal).fit(SearchSetup(Space.of(), "pixels", "detection", None))
    with pytest.raises(ValueError, match="not both"):
        Search.parse({"kind": minimal, "aim": "random", "target": 1})
    with pytest.raises(ValueError, match="smallest change"):
        Search.parse({"kind": minimal, "robust": True})


def test_a_model_without_gradients_is_refused(kind):
    with pytest.raises(gs.InputError, match="needs gradients"):
        run_check(lambda images: images.mean((2, 3)), REDDISH, change="pixels", search=kind)


# Reading the model and the health check take a few passes, however many samples there are.
TRIALS = 20


def batch_sizes(model, images, **check):
    sizes = Counter()
    model.register_forward_hook(lambda _, inputs, logits: sizes.update([len(logits)]))
    result, _ = run_check(model, images, **check)
    return sizes, result


def test_every_step_is_one_pass_for_all_samples(kind):
    search = {"kind": kind, "steps": 10}
    sizes, result = batch_sizes(random_linear(), noise_images(200), change="pixels", search=search)
    assert len(result.findings) == 200
    # Beyond the steps: screening, the unchanged image, verification, and six probes of a flat loss.
    assert sum(count for size, count in sizes.items() if size > 2) <= 10 + 3 + 6
    assert sizes[1] + sizes[2] <= TRIALS


def test_many_mnist_sized_images_stay_batched_from_start_to_finish():
    images, model = noise_images(1040, 28, 28, channels=1), random_linear(10, (1, 28, 28))
    change = {"kind": "pixels", "epsilon": 0.3}
    sizes, result = batch_sizes(model, images, change=change, search="fgsm")
    assert verdicts(result) == ["gap"] * 1040
    # Four full batches and one of 16, each screened, differentiated, stepped and verified.
    assert (sizes.pop(256), sizes.pop(16)) == (4 * 4, 4)
    assert sizes.total() <= TRIALS
