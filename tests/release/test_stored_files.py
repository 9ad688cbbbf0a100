"""What users stored with one release opens whole in every later one.

If a test here fails, mend the reader. The files under stored/ never change.
"""

import csv
import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from gapsight.core.version import FORMAT
from gapsight.coverage import CoverageState, Profile, Recorder
from gapsight.results import CoverageResult, InvarianceResult, StabilityResult
from support.stored import STORED, images_in, unpack

COVERAGE = [9 / 28, 2 / 7, 2 / 14, 4 / 7, 2, 4 / 7]
"""KMNC, SNAC, NBC, TKNC, TKNP and NC of the two photos, on seven neurons."""


@pytest.fixture
def project(tmp_path):
    return unpack("format-1", tmp_path.resolve() / "project")


def gapsight(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def recorder_of(project):
    model = gs.load_model(gs.load_suite(project / "suite.yaml").model)
    return Recorder.of(model, images_in(project / "train"))


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, (*path, key))
    else:
        yield path, value


def test_every_format_has_a_stored_project():
    formats = {f"format-{number}" for number in range(1, FORMAT + 1)}
    assert {folder.name for folder in STORED.glob("format-*")} == formats, "Run `make fixtures`."


def test_a_run_loads_with_every_value(project):
    results = gs.Results.load(project / "run")
    stored = dict(leaves(json.loads((project / "run/results.json").read_bytes())))
    del stored["format",]
    loaded = dict(leaves(json.loads(results.model_dump_json())))
    assert {path: loaded.get(path, "lost") for path in stored} == stored

    assert [(type(check), check.status) for check in results.checks] == [
        (InvarianceResult, "failed"),
        (InvarianceResult, "passed"),
        (CoverageResult, "measured"),
        (StabilityResult, "measured"),
    ]
    new, known = results["colour"].findings
    assert (new.sample, new.verdict, new.grade) == ("green/b.png", "gap", "common")
    assert (new.before.answer.text, new.queries) == ("green (0.99)", 12)
    assert "0[2] above" in new.reach.corners
    assert (new.evidence.draws.total, new.evidence.survival.broken) == (16, 8)
    assert (results.folder / new.evidence.smallest.image).is_file()
    assert (known.review, known.review_note) == ("accepted", "Until we retrain.")
    assert [score.value for score in results["adequacy"].scores] == pytest.approx(COVERAGE)
    assert results["maps"].scores[0].value == pytest.approx(0.0863, abs=1e-4)


def test_the_report_is_rebuilt_from_the_results_and_the_store_alone(project):
    run = (project / "run").rename(project.parent / "moved")
    shutil.rmtree(project)
    pictures = {file: file.read_bytes() for file in run.glob("[id]*/**/*.png")}
    for file in pictures:
        file.unlink()
    assert gapsight("report", run).exit_code == 0
    assert len(pictures) > 30
    assert {file: file.read_bytes() for file in pictures} == pictures
    page = (run / "report.html").read_text(encoding="utf-8")
    for shown in ("The paint does not matter.", "Until we retrain.", "32.1%", "0.0863"):
        assert shown in page
    assert "file is missing" not in page
    rows = csv.DictReader((run / "findings.csv").read_text(encoding="utf-8-sig").splitlines())
    assert sorted(row["verdict"] for row in rows) == ["gap", "gap", "no_gap_found", "no_gap_found"]


def test_a_replay_gives_the_stored_margins(project):
    results = gs.Results.load(project / "run")
    replay = gs.replay(results)
    assert replay.counts == {"still_failing": 2, "still_holding": 2}
    margins = [f.after.margin for name in ("colour", "tint") for f in results[name].findings]
    assert [one.after.margin for one in replay.findings] == pytest.approx(margins, abs=1e-4)
    assert [one.tolerated for one in replay.findings] == [False, True, False, False]


def test_a_stored_run_is_exported(project):
    made = gs.export(project / "run", project / "gaps")
    assert {(gap.sample, gap.label) for gap in made.gaps} == {
        ("green/b.png", "green"),
        ("red/a.png", "red"),
    }


def test_a_new_run_in_the_old_folder_applies_the_baseline_and_compares_with_the_old(project):
    old = shutil.copytree(project / "run", project / "old")
    results = gs.run(project / "suite.yaml", project / "run")
    assert [(f.sample, f.review, f.review_note) for f in results["colour"].findings] == [
        ("green/b.png", None, None),
        ("red/a.png", "accepted", "Until we retrain."),
    ]
    colour, tint, adequacy, _ = gs.compare(old, results).checks
    assert (colour.pairs.both, tint.pairs.neither) == (("green/b.png", "red/a.png"), 2)
    (kmnc,) = (one for one in adequacy.measures if one.name == "KMNC k=4")
    assert (kmnc.a, kmnc.b) == pytest.approx((9 / 28, 9 / 28))


def test_a_stored_run_adds_to_a_stored_baseline(project):
    assert gapsight("accept", project / "run").exit_code == 0
    (block,) = json.loads((project / "baseline.json").read_bytes())["checks"]
    notes = {entry["sample"]: entry.get("note") for entry in block["findings"]}
    assert notes == {"green/b.png": None, "red/a.png": "Until we retrain."}


@pytest.mark.parametrize(
    "name", ["profile.safetensors", "run/details/adequacy/profile.safetensors"]
)
def test_a_profile_holds_what_the_training_images_give(project, name):
    recorder = recorder_of(project)
    profile = Profile.load(project / name, recorder.layout)
    values = recorder(images_in(project / "train")).values
    assert (profile.inputs, values.shape) == (3, (3, 7))
    found = profile.least, profile.greatest, profile.mean, profile.std
    expected = values.min(0), values.max(0), values.mean(0), values.std(0)
    np.testing.assert_allclose(found, expected, atol=5e-3)  # A run resizes with Pillow itself.


def test_a_suite_names_a_stored_profile(project):
    suite = gs.load_suite(project / "suite.yaml")
    criteria = suite.checks[2].criteria
    check = gs.Coverage(name="c", profile=project / "profile.safetensors", criteria=criteria)
    results = gs.run(gs.Suite(model=suite.model, data=suite.data, checks=[check]), project / "out")
    assert [score.value for score in results["c"].scores] == pytest.approx(COVERAGE)


def test_a_coverage_state_goes_on_where_it_stopped(project):
    recorder = recorder_of(project)
    profile = Profile.load(project / "profile.safetensors", recorder.layout)
    state = CoverageState.load(project / "state.safetensors", recorder.layout, profile)
    assert (state.inputs, state.values) == (2, pytest.approx(COVERAGE))
    # The same inputs hit the same cells and patterns, so those are numbered as they were.
    state.update(recorder(images_in(project / "photos")))
    assert (state.inputs, state.values) == (4, pytest.approx(COVERAGE))
    state.update(recorder(images_in(project / "train")))
    assert state[3].value > COVERAGE[3]


def make_newer(file, **facts):
    """Leave only what any later format is sure to keep."""
    file.parent.mkdir(exist_ok=True)
    if file.suffix == ".json":
        file.write_text(json.dumps({"format": FORMAT + 1, "checks": "elsewhere", **facts}))
    else:
        save_file({"other": torch.zeros(1)}, file, {"format": str(FORMAT + 1), **facts})


NEWER = [
    ("run/results.json", {}, "report run"),
    ("run/results.json", {}, "replay run"),
    ("run/results.json", {}, "compare run run"),
    ("run/results.json", {}, "accept run"),
    ("run/results.json", {}, "export run"),
    ("run/store/gapsight.json", {}, "run suite.yaml --out run"),
    ("baseline.json", {}, "run suite.yaml --out run"),
    ("baseline.json", {}, "accept run"),
    ("profile.safetensors", {"holds": "profile"}, "run profiled.yaml --out run"),
    ("out/manifest.json", {"kind": "export"}, "export run --out out"),
    ("out/retraining.json", {"kind": "retraining"}, "retrain suite.yaml --out out"),
    ("out/model.safetensors", {"made_by": "gapsight retrain"}, "retrain suite.yaml --out out"),
]


@pytest.mark.parametrize(("name", "facts", "command"), NEWER)
def test_a_newer_format_is_refused_and_nothing_is_lost(project, monkeypatch, name, facts, command):
    monkeypatch.chdir(project)
    suite = (project / "suite.yaml").read_text().replace("{images: train}", "profile.safetensors")
    (project / "profiled.yaml").write_text(suite)
    make_newer(project / name, **facts)
    before = {file: file.read_bytes() for file in project.rglob("*") if file.is_file()}
    ended = gapsight(*command.split())
    assert ended.exit_code == 2, ended.output
    assert f"{name} has format {FORMAT + 1}" in ended.output
    assert "Upgrade gapsight" in ended.output
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.parametrize(
    ("cls", "holds"), [(Profile, "profile"), (CoverageState, "coverage state")]
)
def test_newer_arrays_are_refused(project, cls, holds):
    make_newer(project / "newer.safetensors", holds=holds)
    with pytest.raises(gs.InputError, match=f"has format {FORMAT + 1}.* Upgrade gapsight"):
        cls.load(project / "newer.safetensors", recorder_of(project).layout)
