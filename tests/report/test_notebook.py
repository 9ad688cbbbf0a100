import shutil

import pytest
from typer.testing import CliRunner

import gapsight as gs
from gapsight.checks.results import CheckResult
from gapsight.cli import app
from support.reports import finding, invariance, results
from support.small import StrongestChannel, flat_images, run_check


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    images, out = flat_images([0.8, 0.2, 0.2], 5), tmp_path_factory.mktemp("run")
    return run_check(StrongestChannel(), images, out, change="hue", evidence=True)[1]


def test_results_checks_and_findings_show_themselves(folder):
    run = gs.Results.load(folder)
    assert "It fails on 5 of 5 images" in run._repr_html_()
    assert "And 2 more findings (2 common)." in run["check"]._repr_html_()
    shown = run["check"].findings[0]._repr_html_()
    assert shown.count('src="data:image/webp') == 3
    assert "random draws break it" in shown


def test_the_plain_text_of_a_cell_is_short(folder):
    class Printer(list):
        text = list.append

    gs.Results.load(folder)._repr_pretty_(printed := Printer(), cycle=False)
    assert printed == ["1 check: 1 failed\n  check: failed"]


def test_rows_are_flat_and_alike(folder):
    rows = gs.Results.load(folder).rows()
    assert [row["sample"] for row in rows] == list("01234")
    assert len({tuple(row) for row in rows}) == 1
    assert all(isinstance(v, str | int | float | None) for row in rows for v in row.values())


def test_scores_become_rows():
    class Scored(CheckResult):
        scores: list[dict]

    scores = [{"kind": "snac", "value": 0.25, "by_layer": [1, 2]}]
    check = Scored(name="c", kind="own", status="measured", summary="", scores=scores)
    assert check.rows() == [{"check": "c", "kind": "snac", "value": 0.25}]
    assert "0.25" in check._repr_html_()


def test_markup_stays_text_in_a_notebook(tmp_path):
    markup = "<script>alert(1)</script>"
    run = results(tmp_path, invariance(finding(markup), name=markup, statement=markup))
    for record in (run, run.checks[0], run.checks[0].findings[0], finding(markup)):
        assert "<script" not in record._repr_html_()
        assert "&lt;script&gt;" in record._repr_html_()


def test_report_rebuilds_everything_from_a_moved_store(folder, tmp_path):
    moved = tmp_path / "moved"
    shutil.copytree(folder / "store", moved / "store")
    shutil.copy(folder / "results.json", moved)
    assert CliRunner().invoke(app, ["report", str(moved)]).exit_code == 0
    assert gs.Results.load(moved).checks == gs.Results.load(folder).checks
    for name in ("report.html", "junit.xml", "summary.md", "findings.csv"):
        first = (folder / name).read_text(encoding="utf-8").replace(str(folder), str(moved))
        assert (moved / name).read_text(encoding="utf-8") == first


def test_report_refuses_a_folder_without_a_run(tmp_path):
    ended = CliRunner().invoke(app, ["report", str(tmp_path)])
    assert (ended.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "results.json does not exist" in ended.output
