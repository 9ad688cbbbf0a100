import json

import pytest
from PIL import Image

import gapsight as gs
from gapsight.runner.store import Store
from gapsight.runner.unit import Unit
from support.small import StrongestChannel, flat_images, run_check

NETS = "from support.small import StrongestChannel\ndef build():\n    return StrongestChannel({})\n"
SUITE = """
model: nets.py:build
data: photos
checks:
  - {{kind: invariance, name: wide, change: hue, evidence: false}}
  - {{kind: invariance, name: narrow, change: {{kind: hue, degrees: {}}}, evidence: false}}
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (18, 12), (200, 50, 50)).save(tmp_path / "photos/red.png")
    (tmp_path / "nets.py").write_text(NETS.format(10.0))
    (tmp_path / "suite.yaml").write_text(SUITE.format(10))
    return tmp_path


@pytest.fixture
def computed(monkeypatch):
    titles, compute = [], Unit.compute
    monkeypatch.setattr(
        Unit, "compute", lambda unit, *a: titles.append(unit.job.title) or compute(unit, *a)
    )
    return titles


@pytest.mark.parametrize(
    ("edit", "redone"),
    [
        (lambda folder: None, []),
        (lambda folder: (folder / "suite.yaml").write_text(SUITE.format(20)), ["narrow"]),
        (
            lambda folder: (folder / "nets.py").write_text(NETS.format("10.0") + "#"),
            ["wide", "narrow"],
        ),
        (
            lambda folder: Image.new("RGB", (18, 12), "red").save(folder / "photos/red.png"),
            ["wide", "narrow"],
        ),
    ],
    ids=["nothing", "a check", "the model's code", "an image"],
)
def test_an_edit_redoes_just_the_work_that_depends_on_it(project, computed, edit, redone):
    gs.run(project / "suite.yaml", project / "out")
    computed.clear()
    edit(project)
    results = gs.run(project / "suite.yaml", project / "out")
    assert computed == redone
    assert all((results.folder / check.findings[0].image).is_file() for check in results.checks)


def test_fresh_ignores_stored_work(project, computed):
    runs = [gs.run(project / "suite.yaml", project / "out", fresh=n == 2) for n in range(3)]
    assert [any("reused" in note for note in run.notes) for run in runs] == [False, True, False]
    assert computed == ["wide", "narrow"] * 2


def test_work_on_a_live_model_is_never_reused(tmp_path, computed):
    model = gs.load_model(StrongestChannel())
    for _ in range(2):
        run_check(model, flat_images([0.8, 0.2, 0.2]), tmp_path, change="hue")
    assert len(computed) == 2


def test_stale_images_go_and_the_users_files_stay(project):
    out = gs.run(project / "suite.yaml", project / "out").folder
    (out / "images/wide/notes.txt").write_text("mine")
    (project / "photos/red.png").rename(project / "photos/rose.png")
    gs.run(project / "suite.yaml", out)
    assert sorted(file.name for file in (out / "images/wide").iterdir()) == [
        "notes.txt",
        "rose.png",
    ]


def test_a_folder_with_someone_elses_images_is_refused(project):
    (project / "out/images").mkdir(parents=True)
    with pytest.raises(gs.InputError, match="did not write"):
        gs.run(project / "suite.yaml", project / "out")


def test_two_runs_cannot_share_a_folder(project):
    with Store.open(project / "out"), pytest.raises(gs.InputError, match="Another run"):
        gs.run(project / "suite.yaml", project / "out")


def test_an_unreadable_image_is_named_and_the_rest_is_kept(project):
    (project / "photos/cut.png").write_bytes((project / "photos/red.png").read_bytes()[:40])
    wide, narrow = gs.run(project / "suite.yaml", project / "out").checks
    assert (wide.status, narrow.status) == ("failed", "inconclusive")
    assert [entry.sample for entry in narrow.unreadable] == ["cut.png"]
    assert narrow.findings[0].verdict == "no_gap_found"


def test_results_read_back_whole_and_a_newer_format_is_refused(project):
    results = gs.run(project / "suite.yaml", project / "out")
    assert gs.Results.load(project / "out") == results
    file = project / "out/results.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "format": 2}))
    with pytest.raises(gs.InputError, match="Upgrade gapsight"):
        gs.Results.load(project / "out")


@pytest.mark.parametrize("folder", ["walls/*.png", "linked"])
def test_a_new_picture_behind_a_glob_or_a_link_is_noticed(project, folder):
    for name in ("walls", "linked"):
        (project / name).mkdir()
    (project / "linked/walls").symlink_to(project / "walls")
    (project / "walls/up").symlink_to(project / "linked")
    (project / "suite.yaml").write_text(
        "model: nets.py:build\ndata: photos\nchecks:\n  - {kind: invariance, name: wall, "
        f"change: {{kind: texture, folder: '{folder}'}}, evidence: false, "
        "region: {kind: box, box: [0, 0, 16, 12]}}"
    )
    found = []
    for colour in ((200, 50, 50), (0, 0, 255)):
        Image.new("RGB", (18, 12), colour).save(project / "walls/wall.PNG")
        found.append(gs.run(project / "suite.yaml", project / "out")["wall"].status)
    assert found[0] != found[1] == "failed"
