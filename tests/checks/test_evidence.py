import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import binomtest
from torch import nn

import gapsight as gs
from gapsight.changes.colour import hue_of
from gapsight.core.intervals import Rate
from gapsight.engine.control import control_region
from support.small import StrongestChannel, flat_images, run_check, verdicts

RED = flat_images([0.8, 0.2, 0.2], 1, 16, 24)
GREY = flat_images([0.5, 0.5, 0.5], 1, 16, 24)


class Margin(nn.Module):
    """Class 0 while `margin(images)` is positive."""

    def __init__(self, margin):
        super().__init__()
        self.margin = margin

    def forward(self, images):
        margin = self.margin(images)
        return torch.stack([margin, torch.zeros_like(margin)], 1)


def checkered(images):
    """How much of the finest checkerboard there is between red and blue, which JPEG erases."""
    signs = (torch.arange(16)[:, None] + torch.arange(24)) % 2 * 2 - 1
    return ((images[:, 0] - images[:, 2]) * signs).mean((1, 2))


def first_finding(model, data, **check):
    return run_check(model, data, **{"evidence": True, **check})[0].findings[0]


def test_a_gap_that_random_draws_find_is_common():
    finding = first_finding(StrongestChannel(gain=100.0), RED, change="hue")
    draws = finding.evidence.draws
    assert finding.grade == "common"
    # Red wins within 60 degrees either way, so two thirds of the wheel break it.
    assert draws.total == 64
    assert draws.low < 2 / 3 < draws.high
    assert finding.evidence.score_map.axes == ("turn",)
    turns, broken = finding.evidence.score_map.places, finding.evidence.score_map.broken
    assert [abs(turn) > 60 for (turn,) in turns] == list(broken)


def test_a_narrow_gap_that_survives_jitter_is_sturdy():
    narrow = Margin(lambda images: (hue_of(images).mean((1, 2, 3)) - 130).abs() - 2.5)
    finding = first_finding(narrow, RED, change="hue")
    assert (finding.grade, finding.evidence.survival.broken) == ("sturdy", 8)
    assert finding.evidence.draws.count < 4


def test_a_gap_of_single_pixels_is_fragile():
    finding = first_finding(
        Margin(lambda images: 5 - 100 * checkered(images)),
        GREY,
        change={"kind": "pixels", "epsilon": 0.05},
    )
    assert (finding.grade, finding.evidence.survival.broken) == ("fragile", 0)
    assert finding.evidence.unchanged.lowest == pytest.approx(finding.before.score, abs=1e-3)


def test_an_image_on_the_edge_is_borderline_and_by_default_fails_nothing():
    signs = (torch.arange(16)[:, None] + torch.arange(24)) % 2 * 2 - 1
    images = GREY + torch.stack([signs, signs * 0, -signs]) * 12 / 255
    model, check = Margin(lambda x: 100 * checkered(x) - 5), {"change": "pixels", "evidence": True}
    result, _ = run_check(model, images, **check)
    assert (result.findings[0].grade, result.status) == ("borderline", "passed")
    assert "1 borderline" in result.summary
    assert run_check(model, images, fail_on="borderline", **check)[0].status == "failed"


def test_a_robust_search_finds_the_gap_that_holds_up():
    # Redness breaks it for good. The checkerboard is steeper, but JPEG erases it.
    def margin(images):
        return 3 - 200 * checkered(images) - 60 * (images[:, 0] - images[:, 2]).mean((1, 2))

    def grade(robust):
        change = {"kind": "pixels", "epsilon": 0.05}
        return first_finding(Margin(margin), GREY, change=change, search={"robust": robust}).grade

    assert (grade(robust=False), grade(robust=True)) == ("fragile", "sturdy")


def test_the_smallest_failure_is_at_the_boundary_and_saved():
    model = StrongestChannel(gain=100.0)
    result, folder = run_check(model, RED, change="hue", evidence=True)
    smallest = result.findings[0].evidence.smallest
    assert abs(smallest.parameters["turn"]) == pytest.approx(60, abs=1.5)
    red, *others = np.array(Image.open(folder / smallest.image))[0, 0]
    assert red <= max(others)


@pytest.mark.parametrize(("columns", "about_region"), [(slice(0, 6), True), (slice(None), False)])
def test_the_control_tells_whether_the_gap_is_about_the_region(columns, about_region):
    mask = torch.zeros(1, 16, 24)
    mask[..., :6] = 1
    model = StrongestChannel(before=lambda images: images[..., columns])
    data = gs.load_data(flat_images([0.55, 0.45, 0.45], 1, 16, 24), masks={"left": mask})
    control = first_finding(model, data, change="pixels", region="left").evidence.control
    assert (control.about_region, control.area) == (about_region, 1)


def test_a_control_that_is_too_small_to_compare_says_so():
    mask = torch.ones(1, 16, 24)
    mask[..., :2] = 0
    data = gs.load_data(RED, masks={"most": mask})
    control = first_finding(StrongestChannel(), data, change="hue", region="most").evidence.control
    assert control.about_region is None
    assert "too small" in control.words


@pytest.mark.parametrize("radius", [3, 8])
def test_the_control_region_has_equal_area_inside_the_frame(radius):
    rows, columns = torch.meshgrid(torch.arange(24.0), torch.arange(40.0), indexing="ij")
    disc = ((rows - 12).hypot(columns - 20) < radius).float()
    control = control_region(disc, (8, 0, 32, 24))
    assert control.sum() == disc.sum()
    assert not (control * disc).any()
    assert not control[:, :8].any()
    assert not control[:, 32:].any()


@pytest.mark.parametrize(("count", "total"), [(0, 10), (4, 64), (63, 64), (7, 7)])
def test_intervals_match_scipy(count, total):
    rate, expected = Rate.of(count, total), binomtest(count, total).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx(expected, abs=1e-4)


def test_a_ladder_reports_each_samples_first_failing_change():
    images = torch.cat([flat_images([0.8, 0.7, 0.2], 1), flat_images([0.8, 0.2, 0.2], 1)])
    ladder = [{"kind": "hue", "degrees": 20}, {"kind": "hue", "degrees": 100}, "pixels"]
    result, folder = run_check(StrongestChannel(), images, ladder=ladder)
    assert [f.change["degrees"] for f in result.findings] == [20, 100]
    assert [[rung.verdict for rung in f.ladder] for f in result.findings] == [
        ["gap"],
        ["no_gap_found", "gap"],
    ]
    for finding in result.findings:
        assert np.array(Image.open(folder / finding.image))[0, 0].argmax() != 0


def test_a_weak_gap_does_not_hide_a_strong_one_further_up_the_ladder():
    model = Margin(lambda x: 5 - 100 * checkered(x) - 40 * (x[:, 1].mean((1, 2)) - 0.2))
    ladder = [{"kind": "pixels", "channels": "rb", "epsilon": 0.05}, "hue"]
    result, _ = run_check(model, RED, ladder=ladder, evidence=True, fail_on="sturdy")
    assert [rung.grade for rung in result.findings[0].ladder] == ["fragile", "common"]
    assert result.status == "failed"


@pytest.mark.parametrize(
    ("allowed", "status"), [(0, "failed"), (0.24, "failed"), ("25%", "passed")]
)
def test_rates_by_class_and_the_tolerated_share(allowed, status):
    colours = [[0.8, 0.7, 0.2], [0.8, 0.2, 0.2], [0.2, 0.2, 0.8], [0.2, 0.2, 0.9]]
    model = gs.load_model(StrongestChannel(), labels=["red", "green", "blue"])
    images = torch.cat([flat_images(colour, 1) for colour in colours])
    result, _ = run_check(model, images, change={"kind": "hue", "degrees": 20}, allow_gaps=allowed)
    assert (result.status, result.gap_rate) == (status, Rate.of(1, 4))
    assert result.by_class == {"blue": Rate.of(0, 2), "red": Rate.of(1, 2)}
    assert result.mistaken_for == {"green": 1}


def test_the_default_search_takes_over_from_dead_gradients():
    rounding = StrongestChannel(before=lambda images: (images * 255).round() / 255)
    change = {"kind": "pixels", "epsilon": 0.2}
    result, _ = run_check(rounding, flat_images([0.6, 0.4, 0.4]), change=change)
    assert verdicts(result) == ["gap", "gap"]
    assert result.findings[0].search["kind"] == "square"


@pytest.mark.parametrize(
    ("change", "black_box", "chosen"),
    [("hue", False, "gradient"), ("hue", True, "cma"), ("pixels", True, "square")],
)
def test_the_default_search_fits_the_model_and_says_which(change, black_box, chosen):
    module = StrongestChannel()
    result, _ = run_check(module.forward if black_box else module, RED, change=change)
    assert (result.findings[0].verdict, result.findings[0].search["kind"]) == ("gap", chosen)
    assert chosen in result.notes[0]
