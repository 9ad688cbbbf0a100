import json
import shutil

import pytest
from typer.testing import CliRunner

import gapsight as gs
from gapsight.changes import Hue
from gapsight.checks.invariance.job import InvarianceJob
from gapsight.cli import app
from gapsight.core.intervals import Rate
from gapsight.engine.records import Evidence, Rung, Scatter
from gapsight.runner.baseline import Entry, portable
from support.project import TINT, TURN, add_photo, lay_out, write_suite
from support.reports import finding, outcome


class Project:
    def __init__(self, folder):
        self.folder, self.file = lay_out(folder), folder / "baseline.json"

    def run(self, *checks):
        suite = write_suite(self.folder, *(checks or [TURN]), baseline="baseline.json")
        return gs.run(suite, self.folder / "out").checks[0]

    def accept(self, *options, status=0):
        ended = CliRunner().invoke(app, ["accept", str(self.folder / "out"), *options])
        assert ended.exit_code == status, ended.output
        return ended.output

    def entries(self):
        blocks = json.loads(self.file.read_bytes())["checks"]
        return [entry for block in blocks for entry in block["findings"]]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def reviews(result):
    return {one.sample: one.review for one in result.findings}


def test_an_accepted_gap_fails_nothing_and_redoes_no_search(project, monkeypatch):
    first = project.run()
    assert first.status == "failed"
    assert "does not exist yet" in first.notes[-1]
    assert "2 accepted" in project.accept("--note", "Known since März")
    monkeypatch.setattr(InvarianceJob, "__call__", None)
    again = project.run()
    assert (again.status, again.gap_rate.count) == ("passed", 2)
    assert "2 accepted in the baseline, none new" in again.summary
    assert [one.review_note for one in again.findings] == ["Known since März"] * 2


def test_the_command_that_repeats_a_run_names_its_baseline(project):
    suite, out = write_suite(project.folder, TURN), project.folder / "out"
    gs.run(suite, out, baseline=project.file)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert f"--fresh --baseline {project.file}</pre>" in page


def test_a_new_gap_fails_and_is_added_to_what_is_there(project):
    project.run()
    project.accept("--note", "old")
    add_photo(project.folder, "blue/c.png", (40, 40, 200))
    result = project.run()
    assert result.status == "failed"
    assert "blue/c.png" in result.explain_failure()
    assert "red/a.png" not in result.explain_failure()
    project.accept("--note", "new")
    notes = {entry["sample"]: entry["note"] for entry in project.entries()}
    assert notes == {"blue/c.png": "new", "green/b.png": "old", "red/a.png": "old"}
    before = project.file.read_bytes()
    assert "nothing to change" in project.accept()
    assert project.file.read_bytes() == before


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        ({"change": {"kind": "hue", "degrees": 170}}, "failed"),
        ({"expect": {"kind": "keeps_label", "max_drop": 0.9}}, "failed"),
        ({"change": {"kind": "hue", "degrees": 180}, "statement": "Reworded."}, "passed"),
    ],
)
def test_entries_hold_only_for_what_was_stated(project, edit, status):
    project.run()
    project.accept()
    result = project.run(TURN | edit)
    assert result.status == status
    assert any("cover nothing" in note for note in result.notes) == (status == "failed")


def test_a_gap_that_grew_is_new_until_it_is_accepted_again(project):
    project.run()
    project.accept("--note", "why")
    project.file.write_text(project.file.read_text().replace('"common"', '"fragile"', 1))
    result = project.run()
    assert result.status == "failed"
    assert "it was fragile, and is now common" in result.explain_failure()
    assert "1 updated" in project.accept()
    assert [entry["note"] for entry in project.entries()] == ["why", "why"]
    assert project.run().status == "passed"


def graded(grade, draws, **fields):
    calm = Scatter(broken=0, total=8, lowest=None, highest=None)
    evidence = Evidence(unchanged=calm, survival=calm, draws=Rate.of(draws, 64))
    return finding(grade=grade, evidence=evidence, **fields)


def climbed(*verdicts):
    return finding(ladder=[Rung(change="hue", verdict=v, grade=None, queries=1) for v in verdicts])


@pytest.mark.parametrize(
    ("then", "now", "stronger"),
    [
        (graded("sturdy", 1), graded("fragile", 0), False),
        (graded("common", 6), graded("common", 12), False),
        (graded("common", 6), graded("common", 40), True),
        (finding(after=outcome("cab", 0.4, -0.2)), finding(after=outcome("cab", 0.3, -0.4)), False),
        (finding(after=outcome("cab", 0.4, -0.2)), graded("sturdy", 0), True),
        (finding(verdict="no_gap_found"), finding(), True),
        (climbed("no_gap_found", "gap"), climbed("gap"), True),
        (climbed("gap"), climbed("no_gap_found", "gap"), False),
    ],
)
def test_what_counts_as_stronger(then, now, stronger):
    assert bool(Entry.of(then, "accepted", None).outgrown_by(now)) == stronger


def test_an_invalid_finding_is_in_no_rate(project):
    project.run()
    project.accept("--sample", "red/a.png", "--invalid")
    project.accept()
    result = project.run()
    assert reviews(result) == {"red/a.png": "invalid", "green/b.png": "accepted"}
    assert (result.gap_rate.total, result.counts, [*result.by_class]) == (1, {"gap": 1}, ["green"])
    project.accept("--sample", "green/b.png", "--invalid")
    assert project.run().status == "inconclusive"


def test_fixed_entries_are_mentioned_and_can_be_pruned(project):
    wide = TURN | {"change": {"kind": "hue", "degrees": 40}}
    add_photo(project.folder, "red/a.png", (200, 160, 40))
    assert project.run(wide, TURN | {"name": "other"}).counts["gap"] == 1
    project.accept()
    add_photo(project.folder, "red/a.png", (200, 40, 40))
    result = project.run(wide)
    assert result.baseline.fixed == (("red/a.png", None),)
    assert "no longer found: red/a.png" in result.notes[-1]
    assert "1 removed" in project.accept("--prune")
    assert len(project.entries()) == 2  # Those of the check that did not run.


def run_into(project, out, check, **fields):
    suite = write_suite(project.folder, check, baseline="baseline.json", **fields)
    return gs.run(suite, project.folder / "out" / out).exit_status


def test_pruning_keeps_the_entries_of_a_namesake_with_other_terms(project):
    checks = {"a": TURN, "b": TURN | {"change": {"kind": "hue", "degrees": 120}}}
    assert [run_into(project, *one) for one in checks.items()] == [1, 1]
    assert "4 accepted" in project.accept()
    assert "nothing to change" in project.accept("--prune")
    assert "nothing to change" in project.accept("--prune", "--other-terms")
    shutil.rmtree(project.folder / "out/b")
    assert "other terms of 'turn': 2" in project.accept("--prune")
    assert len(project.entries()) == 4
    assert "--prune" in project.accept("--other-terms", status=2)
    assert "2 removed" in project.accept("--prune", "--other-terms")
    assert [run_into(project, *one) for one in checks.items()] == [0, 1]


def test_pruning_keeps_an_entry_that_one_of_the_runs_needs(project):
    wide = TURN | {"change": {"kind": "hue", "degrees": 40}}
    add_photo(project.folder / "yellower", "red/a.png", (200, 160, 40))
    add_photo(project.folder / "yellower", "green/b.png", (40, 200, 40))
    assert run_into(project, "a", wide) == 0
    assert run_into(project, "b", wide, data="yellower/photos") == 1
    project.accept()
    assert "nothing to change" in project.accept("--prune")


def test_a_baseline_serves_a_copy_of_the_project_however_it_was_saved(project, tmp_path):
    project.run()
    project.accept()
    copy = shutil.copytree(project.folder, tmp_path / "copy")
    shutil.rmtree(project.folder)
    text = (copy / "baseline.json").read_text()
    (copy / "baseline.json").write_text(text, encoding="utf-16", newline="\r\n")
    assert gs.run(copy / "suite.yaml").exit_status == 0
    assert portable({"from": [str(copy / "skies")]}, copy) == {"from": ["skies"]}


def test_a_suite_without_a_baseline_gets_one_beside_it(project):
    suite = write_suite(project.folder, TURN, TINT)
    gs.run(suite, project.folder / "out")
    assert "`baseline:`" in project.accept("--baseline", str(project.file))
    assert "`baseline:`" not in project.accept()
    command = ["run", str(suite), "--out", str(project.folder / "out")]
    ended = CliRunner().invoke(app, command)
    assert (ended.exit_code, "suite.baseline.json, which lies beside" in ended.output) == (0, True)
    absent = project.folder / "none.json"
    assert CliRunner().invoke(app, [*command, "--baseline", str(absent)]).exit_code == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1,\n<<<<<<< HEAD', "line 2"),
        ('{"format": 99}', "Upgrade"),
        ("[]", "no format number"),
        (
            '{"format": 1, "checks": [{"check": "turn", "terms": {}, '
            '"findings": [{"sample": "a", "reveiw": "invalid"}]}]}',
            "Did you mean 'review'",
        ),
    ],
)
def test_a_damaged_baseline_is_refused_and_left_alone(project, text, message):
    project.run()
    project.file.write_text(text)
    with pytest.raises(gs.InputError, match=message):
        project.run()
    assert message in project.accept(status=2)
    assert project.file.read_text() == text


def test_a_misspelt_sample_changes_nothing(project):
    project.run()
    assert "Did you mean 'red/a.png'" in project.accept("--sample", "red/a.jpg", status=2)
    assert "--sample" in project.accept("--invalid", status=2)
    assert not project.file.exists()


def test_a_check_can_draw_some_of_the_samples(project):
    for number in range(10):
        add_photo(project.folder, f"blue/{number}.png", (40, 40, 200))
    checks = [
        gs.Invariance(name=str(count), change=Hue(), evidence=False, samples=count)
        for count in (3, 6, 50)
    ]
    model = gs.load_model(f"{project.folder}/nets.py:Channels", labels=["red", "green", "blue"])
    results = gs.run(gs.Suite(model=model, data=project.folder / "photos", checks=checks))
    few, more, every = ([one.sample for one in result.findings] for result in results.checks)
    assert [len(few), len(more), len(every)] == [3, 6, 12]
    assert set(few) < set(more)
    assert more != every[:6]
