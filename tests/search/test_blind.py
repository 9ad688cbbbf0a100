"""A search that cannot see must find the gap anyway, or say that it could not tell."""

import pytest
import torch
import torch.nn.functional as F

import gapsight as gs
import lenets
from gapsight.core.space import Range, Space
from gapsight.search import CMA, Gradient, Square
from support.landscape import Landscape
from support.small import StrongestChannel, flat_images, noise_images, run_check, verdicts

REDDISH = flat_images((0.6, 0.4, 0.4))

COARSE = {
    "one-hot": lambda logits: F.one_hot(logits.argmax(1), logits.shape[1]).float(),
    "saturated": lambda logits: (logits * 1e5).softmax(1),
    "rounded": lambda logits: (logits * 20).softmax(1).round(decimals=2),
}


@pytest.fixture(params=COARSE)
def coarse(request):
    return COARSE[request.param]


def pixels(levels):
    return {"kind": "pixels", "epsilon": levels / 255}


def test_a_gap_in_a_corner_is_found_without_a_signal(coarse):
    # Red leads by 51 levels, so all of it must fall by 26, and all of green or blue rise as far.
    result, _ = run_check(
        StrongestChannel(after=coarse), REDDISH, change=pixels(26), search={"until": "broken"}
    )
    assert verdicts(result) == ["gap", "gap"]


def test_blind_tries_among_many_pixels_are_no_pass(coarse):
    signs = noise_images(1).round() * 2 - 1

    class Pattern(torch.nn.Module):
        """Gives way only if over 90% of the values each move their own way."""

        def __init__(self, after):
            super().__init__()
            self.after = after

        def forward(self, images):
            lead = 100 * (9 / 255 - ((images - REDDISH[0]) * signs).mean((1, 2, 3)))
            return self.after(torch.stack([lead, -lead], 1))

    check = {"change": pixels(10), "search": {"steps": 60}}
    assert verdicts(run_check(Pattern(lambda x: x), REDDISH, **check)[0]) == ["gap", "gap"]
    result, _ = run_check(Pattern(coarse), REDDISH, **check)
    assert (result.status, verdicts(result)) == ("inconclusive", ["inconclusive"] * 2)
    assert result.findings[0].queries == 60
    assert "one-hot, rounded or saturated" in result.findings[0].reason


def test_a_small_space_that_was_covered_passes(coarse):
    result, _ = run_check(StrongestChannel(after=coarse), REDDISH, change="lighting")
    assert result.status == "passed"
    assert [(f.stopped, f.queries) for f in result.findings] == [("budget", 128)] * 2


@pytest.mark.parametrize("gradients", [True, False])
def test_a_model_that_ignores_the_region_passes(gradients):
    model = StrongestChannel(before=lambda images: images[..., 9:])
    result, _ = run_check(
        model if gradients else model.forward,
        REDDISH,
        change="pixels",
        region={"kind": "box", "box": [0, 0, 9, 12]},
        search={"steps": 40},
    )
    assert verdicts(result) == ["no_gap_found"] * 2


def test_a_gradient_that_has_all_but_underflowed_is_no_plateau():
    # Green and blue have a probability of 1e-39, which is too small for the search to follow.
    model = StrongestChannel(gain=450.0, after=lambda logits: logits.softmax(1))
    assert verdicts(
        run_check(model, REDDISH, change=pixels(26), search={"until": "broken"})[0]
    ) == ["gap", "gap"]


def test_a_saturated_lenet_passes_no_digit_that_the_plain_one_fails(reference_data):
    weights = reference_data / "lenet/lenet5.safetensors"
    network = gs.load_model(f"{lenets.__file__}:lenet5", weights=weights).module
    digits = gs.load_data(reference_data / "mnist/t10k-images-idx3-ubyte.gz", limit=10)

    class Saturated(torch.nn.Sequential):
        def forward(self, images):
            return (super().forward(images) * 20).softmax(1)

    check = {"change": {"kind": "pixels", "epsilon": 0.3}, "search": {"until": "broken"}}
    assert set(verdicts(run_check(network, digits, **check)[0])) == {"gap"}
    assert "no_gap_found" not in verdicts(run_check(Saturated(network), digits, **check)[0])


@pytest.mark.parametrize("search", ["auto", "gradient", "fgsm", "square", "cw"])
def test_an_epsilon_below_one_level_is_named(search):
    result, _ = run_check(StrongestChannel(), REDDISH, change=pixels(0.5), search=search)
    for finding in result.findings:
        assert (finding.verdict, finding.queries) == ("inconclusive", 0)
        assert "by up to 0.5/255 cannot alter a pixel" in finding.reason


def test_every_corner_of_a_flat_box_is_tried():
    space = Space.of(x=Range(-1, 1, unchanged=0, shape=(6,)))
    landscape = Landscape(space, lambda rows, x: torch.ones(len(x)), seeds=[0])
    assert landscape.searched(CMA()).histories[0].stopped == "budget"
    assert len({tuple(x.tolist()) for _, x in landscape.seen if x.abs().min() == 1}) == 2**6


@pytest.mark.parametrize("search", [Gradient(steps=200), CMA(steps=600), Square(steps=300)])
def test_a_faint_loss_is_followed_as_far_as_a_strong_one(search):
    pit = torch.linspace(-1, 1, 12)
    space = Space.of(x=Range(-1, 1, unchanged=0, shape=(1, 3, 4)))

    def lowest(scale):
        landscape = Landscape(space, lambda rows, x: scale * (x - pit).square().sum(1))
        return [history.worst.loss / scale for history in landscape.searched(search).histories]

    assert lowest(2**-20) == pytest.approx(lowest(1), abs=0.02)
