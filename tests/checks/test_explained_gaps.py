"""No figure here is published. The answers come from models whose workings are known."""

import pytest
import torch
from torch import nn

import gapsight as gs
from gapsight.checks.invariance.heat_maps import MOST_EXPLAINED
from gapsight.report.phrases import worst_first
from support.explaining import SeesRed, red_spots
from support.small import run_check

EVIDENCE = {"draws": 4, "control": False, "shrink": False}


class LeftThird(nn.Module):
    """Names the strongest channel in the left third of the image, and looks nowhere else."""

    def __init__(self, convolve):
        super().__init__()
        self.first = nn.Conv2d(3, 3, 1, bias=False) if convolve else nn.Identity()
        if convolve:
            self.first.weight.data = torch.eye(3).view(3, 3, 1, 1)

    def forward(self, images):
        return 10 * self.first(images)[..., :6].mean((2, 3))


def red_on_the_left(count):
    images, masks = torch.zeros(count, 3, 12, 18), torch.zeros(count, 12, 18)
    images[:, 0, :, :6] = torch.linspace(0.5, 1, count).view(-1, 1, 1)
    masks[..., :6] = 1
    return gs.load_data(images, masks={"left": masks})


def turn_hue(model, count=1, out=None, **fields):
    fields = {"evidence": EVIDENCE, "search": {"kind": "grid", "steps": 7}, **fields}
    return run_check(model, red_on_the_left(count), out, change="hue", region="left", **fields)


@pytest.mark.parametrize(("convolve", "explainer"), [(True, "GradCAM"), (False, "Saliency")])
def test_the_attribution_lies_where_the_model_looks(tmp_path, convolve, explainer):
    result, folder = turn_hue(LeftThird(convolve), out=tmp_path)
    before, after = result.findings[0].explanation.before, result.findings[0].explanation.after
    assert (before.explainer, before.answer) == (explainer, "0")
    assert after.answer == result.findings[0].after.answer.label != "0"
    for side in (before, after):
        assert (side.inside, side.area) == pytest.approx((1, 1 / 3), abs=1e-3)
        assert (side.stability > 0.01) == convolve  # A linear model's saliency never moves.
        assert (folder / side.map).is_file()


def test_the_area_is_a_share_of_what_the_crop_keeps():
    result, _ = turn_hue(gs.load_model(LeftThird(False), crop=12))
    before = result.findings[0].explanation.before
    assert (before.inside, before.area) == pytest.approx((3 / 6, 3 / 12), abs=1e-3)


def test_only_the_gaps_that_the_report_shows_first_are_explained():
    result, _ = turn_hue(LeftThird(True), MOST_EXPLAINED + 2)
    found = [finding.explanation is not None for finding in worst_first(result.findings)]
    assert found == [True] * MOST_EXPLAINED + [False] * 2


def test_nothing_is_explained_without_evidence_or_gradients():
    net = LeftThird(True)
    for result, _ in (turn_hue(net, evidence=False), turn_hue(lambda x: net(x).detach())):
        assert [(each.verdict, each.explanation) for each in result.findings] == [("gap", None)]


def test_the_report_shows_the_maps_and_the_shares(tmp_path):
    turn_hue(LeftThird(True), out=tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "What each answer rests on (GradCAM)" in page
    assert "33.3%" in page
    assert "file is missing" not in page


class LooksElsewhere(SeesRed):
    """Answers as `SeesRed` does, but its gradients lie half an image away."""

    def forward(self, images):
        decoy = super().forward(images.roll((10, 20), (2, 3)).detach() + images - images.detach())
        return super().forward(images).detach() + decoy - decoy.detach()


@pytest.mark.parametrize(
    ("model", "verdict", "words"),
    [(SeesRed, "faithful", "can be believed"), (LooksElsewhere, "unfaithful", "like a random map")],
)
def test_a_gaps_map_says_whether_it_can_be_believed(tmp_path, model, verdict, words):
    fields = {"evidence": EVIDENCE, "search": {"kind": "grid", "steps": 7}, "change": "hue"}
    expect = {"kind": "keeps_answer", "max_drop": 0.05}
    result, _ = run_check(model(), gs.load_data(red_spots(1)), tmp_path, expect=expect, **fields)
    assert result.findings[0].explanation.before.verdict == verdict
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert words in page
    assert verdict == "faithful" or "Draw no conclusion from" in page


def test_a_map_gets_the_same_share_beside_a_gap_as_in_a_stability_check():
    paint = gs.Invariance(
        name="hue",
        change="hue",
        region="left",
        evidence=EVIDENCE,
        search={"kind": "grid", "steps": 7},
    )
    checks = [paint, gs.Stability(name="maps", explainer="gradcam", nb_samples=1)]
    run = gs.run(gs.Suite(model=LeftThird(True), data=red_on_the_left(1), checks=checks))
    beside_gap = run["hue"].findings[0].explanation.before.faithfulness
    assert beside_gap == run["maps"].scores[0].faithfulness > 0.7
