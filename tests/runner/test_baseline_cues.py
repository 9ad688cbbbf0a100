import html
import json
import re
import shlex

import pytest
from typer.testing import CliRunner

import gapsight as gs
from gapsight.checks import Shortcuts
from gapsight.cli import app
from gapsight.runner.baseline import Baseline
from gapsight.runner.review import reviewed, rightly_used
from support.marked import lay_out_marked
from support.reports import cue, effect, graded, results, tallied, with_cues

SNOW = "part-wolf-snow"


def command(*words, status=0):
    ended = CliRunner().invoke(app, list(map(str, words)))
    assert ended.exit_code == status, ended.output
    return " ".join(ended.output.split())


class Project:
    """Stores results made by hand as a run would, after its baseline's review."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "baseline.json"

    def run(self, *cues, others=(), **fields):
        check, baseline = Shortcuts(name="shortcuts"), Baseline.load(self.file)
        result = reviewed(with_cues(*cues, **fields), check, baseline, self.file, self.folder)
        results(self.folder, result, *others).save()
        return result

    def accept(self, *options, status=0):
        return command("accept", self.folder, *options, status=status)

    def reviews(self):
        return {entry.cue: entry.review for entry in Baseline.load(self.file).cues}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_accept_takes_what_fails_or_leaves_doubt_and_a_new_cue_still_fails(project):
    cues = cue(), cue("Collar", "unsure"), cue("Grass", "unused"), cue("Fur", "object")
    project.run(*cues)
    assert "2 accepted" in project.accept("--note", "Known")
    assert project.reviews() == {SNOW: "accepted", "part-wolf-collar": "accepted"}
    again = project.run(*cues)
    assert (again.status, again.cues[0].review_note) == ("passed", "Known")
    assert "nothing to change" in project.accept()
    later = project.run(*cues, cue("Sky"))
    assert later.status == "failed"
    assert SNOW not in later.explain_failure()


@pytest.mark.parametrize(
    ("then", "now", "told"),
    [
        (cue(turned=4), cue(turned=9), None),
        (cue(turned=4), cue(turned=16), "putting it in now turns 16 of 20 photos, not 4 of 20"),
        (cue(), cue(taken_out=effect(19)), "taking it out now turns 19 of 20"),
        (cue(verdict="unsure"), cue(), "it was unsure, and is now a shortcut"),
    ],
)
def test_an_accepted_cue_that_has_grown_much_stronger_is_new_again(project, then, now, told):
    project.run(then)
    project.accept()
    result = project.run(now)
    assert result.status == ("failed" if told else "passed")
    if told:
        assert told in result.explain_failure()
        assert "1 updated" in project.accept()
        assert project.run(now).status == "passed"


def test_a_rightly_used_cue_is_known_at_once_and_stays_so(project):
    project.run(cue(turned=4), cue("Sky"))
    assert rightly_used(gs.Results.load(project.folder)) == []
    project.accept("--cue", SNOW, "--rightly-used")
    assert [one.id for one in rightly_used(gs.Results.load(project.folder))] == [SNOW]
    assert project.run(cue(turned=20)).status == "passed"
    project.accept()
    project.run()
    project.accept("--prune")
    assert project.reviews() == {SNOW: "rightly_used"}
    project.run(cue())
    project.accept("--cue", SNOW)
    assert rightly_used(gs.Results.load(project.folder)) == []
    project.file.unlink()
    assert [one.id for one in rightly_used(gs.Results.load(project.folder))] == [SNOW]


@pytest.mark.parametrize(
    ("cues", "fields", "gone"),
    [
        ([cue(verdict="unused")], {}, True),
        ([], {}, True),
        ([cue()], {}, False),
        ([], {"families": ("probe",)}, False),
        ([], {"classes": ("husky",)}, False),
        ([], {"left_out": ("The budget ran out.",)}, False),
    ],
)
def test_pruning_removes_only_what_the_run_looked_for(project, cues, fields, gone):
    project.run(cue())
    project.accept()
    notes = " ".join(project.run(*cues, **fields).notes)
    assert (f"no longer found: {SNOW}" in notes) == gone
    project.accept("--prune")
    assert (SNOW not in project.reviews()) == gone


def test_gaps_and_cues_share_a_file_and_each_is_named_alone(project):
    gaps = tallied(graded(), baseline={"terms": {}, "file": str(project.file)})
    project.run(cue(), others=[gaps])
    project.accept("--sample", "car.jpg")
    before = json.loads(project.file.read_bytes())
    assert set(before) == {"format", "checks"}
    project.accept("--cue", SNOW)
    project.accept("--sample", "car.jpg", "--invalid")
    stored = Baseline.load(project.file)
    assert (stored.checks[0].findings[0].review, stored.cues[0].put_in) == ("invalid", "8 of 20")


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["--rightly-used"], "with --cue"),
        (["--cue", "part-wolf-snou"], SNOW),
        (["--cue", "part-wolf-grass"], "fails nothing"),
        (["--sample", "wolf/1.jpg"], "has cues, and no findings"),
        (["--prune", "--cue", SNOW], "only removes"),
    ],
)
def test_what_cannot_be_meant_is_refused_and_writes_nothing(project, options, told):
    project.run(cue(), cue("Grass", "unused"))
    assert told in project.accept(*options, status=2)
    assert not project.file.exists()


def test_the_commands_of_a_card_work_as_copied(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (model, photos), out = lay_out_marked(tmp_path), tmp_path / "my run"

    def discover():
        return gs.discover(model, photos, out, only=["overlay"])

    assert discover().exit_status == 1
    shown = re.findall("<pre>(.*?)</pre>", (out / "report.html").read_text(encoding="utf-8"))
    test, accept, mark = (shlex.split(html.unescape(one))[1:] for one in shown[:3])
    command(*shlex.split(html.unescape(shown[-1]))[1:], status=1)
    assert gs.Results.load(out / "repeat").rows() == gs.Results.load(out).rows()
    assert shlex.join(test) in command("replay", out, status=2)
    command(*test, status=1)
    command("replay", out / "tested", status=1)
    command("export", out / "tested", "--out", "gaps")
    assert "Not estimated" not in command("preview", out / "suite.yaml", "--out", "preview")
    assert "did not use" not in command(*accept)
    assert discover().exit_status == 0
    assert {check.kind for check in gs.load_suite(out / "suite.yaml").checks} == {"invariance"}
    command(*mark)
    assert discover().exit_status == 0
    assert {check.kind for check in gs.load_suite(out / "suite.yaml").checks} == {"shortcuts"}
    assert "nothing to show yet" in command("preview", out / "suite.yaml", "--out", "preview")
