from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from pydantic import ValidationError

import gapsight as gs
from gapsight.data.png import read_png, write_png
from gapsight.engine.downscaling import downscaled
from gapsight.engine.prediction import Oracle
from gapsight.report import progress
from gapsight.runner.execute import prepare
from support.small import flat_images


def run(model, data, out=None, **fields):
    check = gs.Invariance(name="a", search={"kind": "random", "steps": 4}, **fields)
    return gs.run(gs.Suite(model=model, data=data, checks=[check]), out)


def test_the_worst_gaps_get_their_evidence_though_earlier_files_are_unreadable(tmp_path):
    for number in range(8):
        colour = (0.5 + number / 20, 0.2, 0.2)
        write_png(tmp_path / f"photos/{number}.png", flat_images(colour, 1)[0])
    (tmp_path / "photos/0a.png").write_bytes(b"no image")
    results = run(
        lambda images: images.mean((2, 3)) * 20,
        tmp_path / "photos",
        change="hue",
        survey={"in_full": 2},
    )
    gaps = sorted(results["a"].findings, key=lambda gap: gap.after.margin)
    assert [gap.grade for gap in gaps] == ["common"] * 2 + [None] * 6
    assert results["a"].summary.startswith("Gaps in 8 of 8 images (2 common, 6 not graded).")
    assert all((results.folder / gap.image).exists() for gap in gaps)


def test_a_search_on_small_copies_gives_the_points_of_the_full_images():
    def sharpness(images):
        edges = images.diff(dim=3).abs().mean((1, 2, 3))
        return torch.stack([edges, torch.full_like(edges, 0.035)], 1) * 100

    model = gs.load_model(sharpness, resize=100)
    data = gs.load_data(torch.rand(3, 3, 200, 260, generator=torch.Generator().manual_seed(0)))
    change = {"kind": "blur", "sigma": 0.02}  # Its parameter is in pixels.
    small, full = (
        run(model, data, change=change, survey={"in_full": 0, "downscale": downscale})
        for downscale in (True, False)
    )
    for one, other in zip(small["a"].findings, full["a"].findings, strict=True):
        assert one.verdict == other.verdict == "gap"
        assert one.parameters == pytest.approx(other.parameters, abs=1e-3)
        assert read_png(small.folder / one.image).shape == (3, 200, 260)


@pytest.mark.parametrize(
    "fields",
    [{"fail_on": "common", "survey": {}}, {"region": "car", "survey": {"downscale": True}}],
)
def test_what_a_survey_cannot_do_is_refused(fields):
    with pytest.raises(ValidationError, match="Remove"):
        gs.Invariance(name="a", change="hue", **fields)


def test_a_log_gets_a_line_of_progress_now_and_then(monkeypatch, capsys):
    log = progress.LogProgress()
    log.start("fog", 90)
    log.advance(10)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    log.advance(6.2)
    assert capsys.readouterr().err == "fog: 16 of 90\n"


def test_only_a_try_that_comes_near_a_gap_is_rendered_at_full_size(monkeypatch):
    sizes, render = [], gs.changes.Hue.render

    def noted(change, scene, params):
        sizes.extend([scene.size] * len(scene))
        return render(change, scene, params)

    def red_or_pale(images):
        red, green, blue = images.mean((2, 3)).T
        return torch.stack([(red - green).maximum(green + blue - 1), torch.full_like(red, 0.1)], 1)

    monkeypatch.setattr(gs.changes.Hue, "render", noted)
    colours = torch.tensor([[0.9, 0.1, 0.1], [0.9, 0.85, 0.85], [0.85, 0.9, 0.9]])
    data = gs.load_data(colours[..., None, None].expand(-1, -1, 80, 80))
    model = gs.load_model(lambda images: 30 * red_or_pale(images), resize=20, outputs="logits")
    survey = {"in_full": 0, "downscale": True}
    results = run(model, data, change="hue", survey=survey, health_check=False)
    verdicts = [finding.verdict for finding in results["a"].findings]
    assert verdicts == ["gap", "no_gap_found", "no_gap_found"]
    assert sizes.count((80, 80)) == 1
    assert read_png(results.folder / results["a"].findings[0].image).shape == (3, 80, 80)


@pytest.mark.parametrize("change", ["rain", "snow", "blur", "motion_blur", "rotation"])
def test_a_copy_shows_the_model_what_the_full_image_would(change):
    full = evaluator_of(change, gs.load_model(lambda images: images.mean((2, 3)), resize=160))
    small = downscaled(full)
    points = [(0, full.bounds.upper[0])]
    (picture,), (copy,) = full.pictures(points), small.pictures(points)
    clean, wanted, found = (
        full.model.preprocessing(image[None])
        for image in (full.cases[0].sample.image, picture.image, copy.image)
    )
    assert copy.image.shape == (3, 160, 200)
    assert (found - wanted).abs().mean() < 0.25 * (wanted - clean).abs().mean()


def test_a_model_that_shrinks_without_antialiasing_gets_no_copy():
    model = gs.load_model(lambda images: images.mean((2, 3)), resize=160, interpolation="nearest")
    full = evaluator_of("blur", model)
    assert downscaled(full) is full


def evaluator_of(change, model):
    coarse = torch.rand(1, 3, 40, 50, generator=torch.Generator().manual_seed(0))
    data = gs.load_data(F.interpolate(coarse, (480, 600), mode="bilinear"))
    check = gs.Invariance(name="a", change=change)
    test = check.fitted(prepare(gs.Suite(model=model, data=data, checks=[check]), Path()))
    oracle = Oracle(model, test.expect, 4)
    (entry,) = test.screen(data.read(range(1)), oracle)
    return test.plans[0].evaluator([entry.case], oracle)
