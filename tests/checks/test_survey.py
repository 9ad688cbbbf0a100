import pytest
import torch
from pydantic import ValidationError

import gapsight as gs
from gapsight.data.png import read_png, write_png
from gapsight.report import progress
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
