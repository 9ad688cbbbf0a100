"""From a discovery's suite to a repaired model and a balanced set."""

import csv
import json
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file
from torch import nn
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from gapsight.data.png import read_png
from gapsight.workflows.retrain.last_layer import LastLayer
from support import stamped

MODEL = {"weights": "parts.safetensors", "labels": list(stamped.CLASSES), "resize": 36}
QUICK = {"method": "last-layer", "rediscover": False}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def discovered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discovered")
    stamped.lay_out(folder, count=32)
    (folder / "nets.py").write_text("from support.stamped import build")
    model = MODEL | {"source": f"{folder}/nets.py:build", "weights": folder / MODEL["weights"]}
    gs.discover(model, folder / "photos", folder / "found", only=["overlay"])
    return folder


@pytest.fixture
def project(discovered, tmp_path, monkeypatch):
    """A moved copy, without the details of the run."""
    shutil.copytree(
        discovered, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("details")
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path


def edit_suite(project, edit):
    file = project / "found/suite.yaml"
    fields = yaml.safe_load(file.read_text())
    edit(fields["checks"])
    file.write_text(yaml.safe_dump(fields))


def with_network(network):
    model = gs.load_model(network, labels=stamped.CLASSES, resize=36)
    return gs.load_suite("found/suite.yaml").model_copy(update={"model": model})


def true_accuracies(network, weights=None):
    """On new photos of each class, with and without the true stamp."""
    if weights:
        network.load_state_dict(load_file(weights))
    found = {}
    for label, stamp in np.ndindex(2, 2):
        photos = np.stack([stamped.photo(label, stamp, (9, label, k)) for k in range(20)])
        answers = network(torch.from_numpy(photos).permute(0, 3, 1, 2) / 255).argmax(1)
        found[stamped.CLASSES[label], bool(stamp)] = float((answers == label).float().mean())
    return found


def carriers(file):
    return {row["sample"] for row in csv.DictReader(file.read_text("utf-8-sig").splitlines())}


def bolts(folder):
    return {f"bolt/{file.name}" for file in (folder / "bolt").iterdir()}


def test_a_discovery_is_repaired_in_both_directions_with_no_edit_between(project):
    before = true_accuracies(stamped.network())
    assert (before["bolt", False], before["nut", True]) == (0, 0)
    done = command("retrain", "found/suite.yaml", "--out", "fixed")
    assert done.exit_code == 0, done.output
    assert min(true_accuracies(stamped.build(), "fixed/model.safetensors").values()) == 1
    old, new = stamped.weights(), load_file("fixed/model.safetensors")
    assert {name for name in old if not torch.equal(old[name], new[name])} == {"4.weight", "4.bias"}
    report = json.loads((project / "fixed/retraining.json").read_text())
    repair = report["repair"]
    assert (report["method"], repair["verdict"]) == ("last-layer", "improved")
    assert not {*report["trained_on"]} & {*report["held_out"]}
    counts = {
        (one["label"], one["with_cue"]): [one["accuracy"][k]["count"] for k in ("before", "after")]
        for one in repair["groups"]
    }
    assert counts == {group: [8 * share, 8] for group, share in before.items()}
    assert list(repair["cues"][0]["checks"].values()) == [["failed", "passed"]] * 2
    again = {cue.id: cue.verdict for cue in gs.Results.load("fixed/discovery")["shortcuts"].cues}
    assert again[repair["cues"][0]["id"]] != "shortcut"
    assert carriers(project / "fixed/cues.csv") == bolts(project / "photos")
    for text in (done.output, (project / "fixed/report.html").read_text()):
        assert "The repair helped" in text


def test_the_trial_chooses_fine_tuning_where_the_last_layer_cannot_see_past_the_cue(project):
    # Only the stamp gets through the layer before the last.
    network = nn.Sequential(*stamped.network()[:4], nn.Linear(8, 2, bias=False), nn.Linear(2, 2))
    network[4].weight.data = torch.tensor([[0, 0, 10.0, 0, 0, 0, 0, 0], [0] * 8])
    network[5].load_state_dict(
        {"weight": torch.tensor([[20.0, 300], [0, 0]]), "bias": torch.tensor([-4.0, 0])}
    )
    network[0].requires_grad_(False)
    options = {"rediscover": False, "epochs": 3, "learning_rate": 0.02}
    report = gs.retrain(with_network(network), "fixed", **options)
    assert report.method == "fine-tune"
    assert min(true_accuracies(network, report.weights).values()) >= 0.9


@pytest.mark.parametrize(
    ("scores", "verdict", "told"),
    [
        ([-25, 25, 0], "worse", "The model got worse"),
        ([25, -25, 0], "not_proven", "Nothing is proven"),
    ],
)
def test_a_repair_that_harms_or_does_nothing_says_so(project, monkeypatch, scores, verdict, told):
    def fit(self, *_):
        self.model.module[4].weight.data[0, :3] = torch.tensor(scores)

    monkeypatch.setattr(LastLayer, "fit", fit)
    twin = stamped.network()
    twin[4].weight.data[0, 2] = twin[4].bias.data[0] = 0
    for file in (project / "photos/nut").iterdir():
        file.rename(file.with_stem(f"<b>{file.stem}"))
    repair = gs.retrain(with_network(twin), "fixed", **QUICK).repair
    page = (project / "fixed/report.html").read_text()
    assert (repair.verdict, told in page) == (verdict, True)
    if verdict == "worse":
        assert Counter(one.edit is None for one in repair.now_wrong) == {True: 16, False: 16}
        assert {one.before for one in repair.now_wrong if one.after == "nut"} == {"bolt"}
        assert "nut/<b>" not in page


def test_the_new_discovery_tells_of_a_shortcut_that_is_left(project, monkeypatch):
    monkeypatch.setattr(LastLayer, "fit", lambda *_: None)
    repair = gs.retrain("found/suite.yaml", "fixed", method="last-layer").repair
    assert repair.rediscovery.sentences[1].startswith("Still there: A mark")
    assert sum("does not pass" in one or "finds a shortcut" in one for one in repair.warnings) == 3


def test_the_users_edits_count_and_a_group_that_cannot_be_made_is_named(project):
    edit_suite(project, list.pop)
    report = gs.retrain("found/suite.yaml", "fixed", **QUICK)
    assert any("'bolt, without it' has 0 photos" in one for one in report.repair.warnings)
    assert min(true_accuracies(stamped.build(), report.weights).values()) == 1
    made = gs.export("found", "balanced")
    assert Counter((one.label, bool(one.cues)) for one in made.balanced) == {
        ("bolt", True): 32,
        ("nut", True): 32,
    }
    assert "to keep the balance: 32" in made.notes[0]


def test_there_is_nothing_to_repair_in_a_cue_that_is_rightly_used_or_not_proved(project):
    cue = gs.Results.load("found")["shortcuts"].cues[0]
    assert command("accept", "found", "--cue", cue.id, "--rightly-used").exit_code == 0
    for told in (f"as rightly used: {cue.id}", "states no shortcut"):
        for words in (["retrain", "found/suite.yaml"], ["export", "found"]):
            done = command(*words, "--out", "fixed")
            assert (done.exit_code, (project / "fixed").exists()) == (0, False)
            assert "nothing to repair" in done.output
            assert told in " ".join(done.output.split())
        edit_suite(
            project, lambda own: own.__setitem__(slice(None), [{"kind": "shortcuts", "name": "s"}])
        )


@pytest.mark.parametrize("role", ["test_data", "train_data"])
def test_separate_data_is_not_split_and_copies_stay_out_of_training(project, role):
    stamped.add_photos(project / "other", 6, stamped=["nut"], seed=1)
    shutil.copy("photos/bolt/0-0.png", "other/bolt/copy.png")
    report = gs.retrain("found/suite.yaml", "fixed", **QUICK, **{role: "other"})
    tested = 13 if role == "test_data" else 64
    assert (len(report.trained_on), len(report.held_out)) == (76 - tested, tested)
    assert report.accuracy.before.count == (1 if role == "test_data" else 64)
    assert report.accuracy.after.count == tested
    assert "Left out of training, as copies of test images: 1." in report.notes


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"method": "last-layers"}, "last-layer"),
        ({"method": "last-layer", "learning_rate": 0.1}, "without a learning rate"),
        ({"test_data": "photos"}, "is in the test data too"),
        ({"test_data": "nowhere"}, "The test data"),
        ({"out": "found"}, "already holds 'report.html'"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(project, options, told):
    with pytest.raises(gs.InputError, match=told):
        gs.retrain("found/suite.yaml", **{"out": "fixed"} | options)
    assert not list(project.glob("*/before"))


def test_a_lost_cue_file_is_named_at_its_line(project):
    next(project.glob("found/cues/*.json")).unlink()
    with pytest.raises(gs.InputError, match=r"suite.yaml.*line.*cue.*does not exist"):
        gs.retrain("found/suite.yaml", "fixed")


def test_export_writes_every_photo_with_and_without_the_cue(project):
    stamped.add_photos(project / "training", 3, seed=1)
    for _ in range(2):  # The second replaces the first.
        done = command("export", "found", "--out", "balanced", "--data", "training")
        assert done.exit_code == 0, done.output
    found = Counter()
    for file in (project / "balanced").rglob("*.png"):
        red, green, _ = read_png(file)
        found[*file.relative_to(project).parts[1:3], bool(((red - green) > 0.5).any())] += 1
    shown = ("with", True), ("without", False)
    assert found == {(name, *one): 3 for name in stamped.CLASSES for one in shown}
    assert carriers(project / "balanced/cues.csv") == bolts(project / "training")
    assert Counter(gs.load_data("balanced").row_labels()) == {"bolt": 6, "nut": 6}
