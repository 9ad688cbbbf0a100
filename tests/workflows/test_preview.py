import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from gapsight.changes import Change
from gapsight.cli import app
from gapsight.engine.plan import Plan
from gapsight.workflows.preview.page import preview
from support.every_kind import suite_of_kind
from support.project import MODEL, TINT, TURN, add_photo, lay_out, write_suite


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(Plan, "explore", None)  # A preview searches nothing.
    return lay_out(tmp_path)


def pixels(picture):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(picture.address.split(",")[1]))))


def figures(shown, sample="red/a.png"):
    return dict(dict(shown.checks[0].samples)[sample])


def test_a_change_is_shown_at_both_of_its_bounds(project):
    suite = write_suite(project, TURN | {"change": {"kind": "hue", "degrees": 120}})
    shown = figures(preview(suite, project / "out"))
    assert [*shown] == ["Original", "As the model sees it: red (1.00)", "hue -120°", "hue +120°"]
    assert pixels(shown["hue +120°"])[0, 0].tolist() == [40, 200, 40]
    assert pixels(shown["hue -120°"])[0, 0].tolist() == [40, 40, 200]


def test_the_region_and_the_crop_are_shown_and_a_hidden_part_is_told(project):
    left = {"kind": "box", "box": [0, 0, 6, 12]}
    suite = write_suite(project, TURN | {"region": left}, model=MODEL | {"crop": 12})
    whole = preview(suite, project / "out")
    shown = figures(whole)
    assert "red/a.png: The model's crop hides 50% of the region." in whole.checks[0].warnings
    assert pixels(shown["As the model sees it: red (1.00)"]).shape == (12, 12, 3)
    assert {"Original, with the model's crop", "The region, which may change"} < set(shown)
    turned = pixels(shown["hue +180°"])
    assert (turned[0, 5].tolist(), turned[0, 6].tolist()) == ([40, 200, 200], [200, 40, 40])


def test_every_change_that_needs_no_settings_can_be_shown(project):
    kinds = [
        kind
        for kind, member in Change.members.items()
        if member.is_built_in()
        and kind not in ("overlay", "tone")  # These need one of several fields.
        and not any(f.is_required() for f in member.model_fields.values())
    ]
    region = {"kind": "box", "box": [0, 0, 12, 12]}
    checks = [TURN | {"name": kind, "change": kind, "region": region} for kind in kinds]
    shown = preview(write_suite(project, *checks), project / "out", samples=1, batch_size=2)
    assert len(kinds) > 15
    assert all(len(check.samples[0][1]) >= 4 for check in shown.checks)


def test_the_estimate_counts_steps_samples_and_evidence(project, monkeypatch):
    monkeypatch.setattr("gapsight.engine.cost._seconds", lambda _: 8)
    check = TINT | {"search": {"kind": "random", "steps": 10}, "evidence": {"shrink": False}}
    suite = write_suite(project, check)
    (shown,) = preview(suite, project / "out", samples=1, batch_size=8).checks
    # A pass takes 8 s / 8 images, and a saved image 8 s. A gap adds 16 jitters and 64 draws.
    assert shown.seconds == (2 * (10 + 16), 2 * (10 + 16 + 80))
    assert f"up to {2 * (12 + 80)} passes" in shown.timing


@pytest.mark.parametrize(("drawn", "other"), [("red", "green/b.png"), ("green", "red/a.png")])
def test_an_image_that_makes_no_claim_gives_way_to_one_that_does(project, drawn, other):
    check = TURN | {"expect": {"kind": "not_drawn_to", "classes": drawn}}
    (shown,) = preview(write_suite(project, check), project / "out", samples=1).checks
    assert [sample for sample, _ in shown.samples] == [other]
    assert shown.seconds is not None


def test_the_command_writes_one_offline_page_in_which_text_stays_text(project):
    add_photo(project, "blue/<i>.png", (200, 40, 40))
    suite = write_suite(project, TINT | {"statement": "<b>Hue</b> is nothing."})
    command = ["preview", str(suite), "--out", str(project / "out")]
    ended = CliRunner().invoke(app, command)
    assert ended.exit_code == 0
    assert re.search("blue/<i>.png: .*stays blue", ended.output)
    (page,) = (project / "out").iterdir()
    text = page.read_text(encoding="utf-8")
    assert "&lt;b&gt;Hue" in text
    assert "<i>.png" not in text
    assert all(address.startswith("data:") for address in re.findall(r'src="([^"]*)', text))
    assert CliRunner().invoke(app, command).exit_code == 0
    page.write_text("Mine.")
    assert (CliRunner().invoke(app, command).exit_code, page.read_text()) == (2, "Mine.")


def test_each_check_says_what_it_expects(project):
    stability = {"kind": "stability", "name": "maps", "explainer": "saliency", "maximum": 0.4}
    shown = preview(write_suite(project, TURN | {"allow_gaps": 0.1}, stability), project / "out")
    text = shown.file.read_text(encoding="utf-8")
    for told in (
        "<code>{kind: keeps_label, max_drop: 0.5",
        "It fails if over 10% of the images have a gap that is fragile or stronger.",
        "The answer must remain “red”, and its probability may fall by 0.5 at most.",
        "average stability is 0.4 or less",
    ):
        assert told in text


def test_files_that_a_run_could_not_read_are_told_though_they_are_not_shown(tmp_path):
    suite = suite_of_kind(tmp_path, "coverage")
    assert "cannot be read" not in preview(suite, tmp_path / "out", samples=1).file.read_text()
    (tmp_path / "photos" / "red" / "z.png").write_bytes(b"no picture")
    shown = preview(suite, tmp_path / "out", samples=1)
    assert "The data: 1 of 4 images cannot be read" in " ".join(shown.notes)
    told, named = shown.checks[-1].warnings
    assert told.startswith("Its profile: 1 of 4 images cannot be read")
    assert named.startswith("red/z.png: ")
