"""`accept` with the ids that the report writes."""

import pytest

import gapsight as gs
from gapsight.report.commands import finding_id
from gapsight.runner.baseline import Baseline
from gapsight.runner.suite_text import write_suite as write_for_user
from support.browser import as_copied
from support.project import TURN, lay_out, write_suite
from support.reports import graded, results, tallied

GAPS = {
    "one": graded("street.jpg", object="car 1"),
    "two": graded("street.jpg", object="car 2"),
    "weak": graded("edge.jpg", "borderline"),
}
IDS = {name: finding_id("paint", gap) for name, gap in GAPS.items()}
IDS["old"] = finding_id("paint", graded("street.jpg", object="car 1", words="hue +10°"))


@pytest.fixture
def accept(tmp_path):
    check = tallied(*GAPS.values(), baseline={"terms": {}})
    results(tmp_path, check, suite=str(tmp_path / "suite.yaml")).save()
    return lambda options: as_copied(f"gapsight accept {tmp_path} {options.format(**IDS)}")


def test_each_id_settles_its_own_object_and_may_overturn_a_decision(accept, tmp_path):
    def reviews():
        entries = Baseline.load(tmp_path / "suite.baseline.json").entries("paint", {})
        return {entry.object or entry.sample: entry.review for entry in entries.values()}

    accept("--gaps {two} --invalid-gaps {weak}")
    assert reviews() == {"car 2": "accepted", "edge.jpg": "invalid"}
    accept("--invalid-gaps {one},{two}")
    assert set(reviews().values()) == {"invalid"}


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("--gaps {two},{old}", "has no gap"),
        ("--gaps {weak}", "fails nothing"),
        ("--gaps {one} --invalid-gaps {one}", "in both"),
        ("--gaps {one} --sample street.jpg", "without --sample"),
        ("--gaps ''", "at least one id"),
    ],
)
def test_what_cannot_be_meant_writes_nothing(accept, tmp_path, options, told):
    ended = accept(options)
    assert (ended.exit_code, told in " ".join(ended.output.split())) == (2, True)
    assert not (tmp_path / "suite.baseline.json").exists()


def test_a_written_suite_keeps_its_baseline(tmp_path):
    suite = gs.load_suite(write_suite(lay_out(tmp_path), TURN, baseline="known.json"))
    file = tmp_path / "out" / "suite.yaml"
    write_for_user(suite, suite.checks, file, "")
    assert "baseline: ../known.json" in file.read_text()
    assert gs.load_suite(file).baseline.resolve() == tmp_path / "known.json"
