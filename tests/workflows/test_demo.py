import os
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

import gapsight
from gapsight.cli import app
from gapsight.report.lead import in_reading_order, lead_of
from gapsight.workflows.demo import lay_out


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_demo_shows_both_outcomes_and_leaves_a_suite_that_runs(tmp_path):
    out = tmp_path / "my demo"
    ended = CliRunner().invoke(app, ["demo", "--out", str(out)])
    assert ended.exit_code == 0, ended.output
    assert str(out / "report.html") in ended.output
    checks = gapsight.Results.load(out).checks
    assert {check.status for check in checks} == {"passed", "failed", "measured"}
    verdicts = {finding.verdict for check in checks[:-1] for finding in check.findings}
    assert verdicts == {"gap", "no_gap_found"}
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "Worst image" in page
    results = gapsight.Results.load(out)
    first = [(check.name, check.status) for check in in_reading_order(results)[:3]]
    assert first == [
        ("watermark", "failed"),
        ("watermark control", "passed"),
        ("pattern", "failed"),
    ]
    assert "makes the odds of carton" in lead_of(results).broke[1]
    attack = lead_of(results.model_copy(update={"checks": (results["pattern"],)}))
    assert "common" in results["pattern"].grades
    assert "says little about everyday use" in attack.badly[-1]
    assert "Expect" not in " ".join(attack.badly)
    assert "What each answer rests on" in page
    assert "The noise that moved the map most" in page
    assert "file is missing" not in page

    again = CliRunner().invoke(app, ["run", str(out / "suite.yaml"), "--out", str(out)])
    assert again.exit_code == 1, again.output


def test_with_no_network_and_no_cached_model_it_says_so_in_one_line(tmp_path):
    offline = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    offline |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "gapsight", "demo"]
    ended = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True)
    (line,) = (ended.stdout + ended.stderr).splitlines()
    assert ended.returncode == 2
    assert "resnet18" in line
    assert "download" in line


def test_every_edit_of_the_suite_is_kept(tmp_path):
    suite = tmp_path / "suite.yaml"
    assert lay_out(tmp_path) is None
    assert lay_out(tmp_path) is None
    template, kept = suite.read_bytes(), []
    for edit in ("seed: 1", "seed: 2"):
        suite.write_text(edit)
        kept.append(lay_out(tmp_path))
    assert [path.read_text() for path in kept] == ["seed: 1", "seed: 2"]
    assert suite.read_bytes() == template


@pytest.mark.parametrize("name", ["photos/mine.png", "masks/colour/cat/cat.png"])
def test_a_users_own_image_is_left_alone(tmp_path, name):
    lay_out(tmp_path)
    Image.new("L", (6, 4)).save(tmp_path / name)
    (tmp_path / "suite.yaml").write_text("seed: 1")
    before = contents(tmp_path)
    with pytest.raises(gapsight.InputError, match="another --out"):
        lay_out(tmp_path)
    assert contents(tmp_path) == before
