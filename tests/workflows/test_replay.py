import json
import re
import shlex
from html import unescape

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from gapsight.data.png import write_png
from support.small import StrongestChannel, flat_images, run_check
from support.tasks import GREEN, RED, BlobDetector, Segmenter, Steering, scene

NAMES = ["red", "green", "blue"]
REDS = flat_images([0.8, 0.2, 0.2])


class Scores(nn.Module):
    def __init__(self, of):
        super().__init__()
        self.of = of

    def forward(self, images):
        return self.of(images.mean((2, 3)))


def constant(*logits, labels=NAMES, **options):
    network = Scores(lambda colours: colours[:, :1] * 0 + torch.tensor(logits))
    return gs.load_model(network, labels=labels, **options)


def states(replayed):
    return [finding.state for finding in replayed.findings]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    model = gs.load_model(StrongestChannel(), labels=NAMES)
    return run_check(model, REDS, tmp_path_factory.mktemp("run"), change="hue", evidence=True)[1]


@pytest.mark.parametrize(
    ("model", "state", "status"),
    [
        (gs.load_model(StrongestChannel(), labels=NAMES), "still_failing", 1),
        (constant(9.0, 0, 0), "fixed", 0),
        (constant(0, 9.0, 0), "already_wrong", 3),
        (constant(0, 9.0, labels=["grey", "Red"]), "fixed", 0),
        (constant(9.0, 0, 0, labels=NAMES[::-1]), "already_wrong", 3),
        (constant(9.0, 0, labels=["cat", "dog"]), "inconclusive", 3),
        (constant(9.0, 0, 0, labels=["red", "red", "blue"]), "inconclusive", 3),
        (constant(torch.nan, 0, 0), "inconclusive", 3),
    ],
)
def test_fixed_is_told_from_failing_and_wrong_with_classes_by_name(folder, model, state, status):
    replayed = gs.replay(folder, model)
    assert (states(replayed), replayed.exit_status) == ([state] * 2, status)
    assert f"2 gaps: 2 {state.replace('_', ' ')}." in replayed._repr_html_()


def test_a_class_number_means_the_runs_class(tmp_path):
    model, expect = (
        gs.load_model(StrongestChannel(), labels=NAMES),
        {"kind": "stays_in", "classes": 0},
    )
    run_check(model, REDS, tmp_path, change="hue", expect=expect)
    assert states(gs.replay(tmp_path, constant(0, 0, 9.0, labels=NAMES[::-1]))) == ["fixed"] * 2


def test_a_gap_is_not_fixed_while_its_smallest_change_fails(folder):
    finding = gs.Results.load(folder)["check"].findings[0]
    assert abs(finding.evidence.smallest.parameters["turn"]) < 65
    # Wrong only where red ties with another channel, as it does at the smallest failing turn.
    lead = Scores(lambda c: (c[:, :1] - c[:, 1:].amax(1, keepdim=True)).abs() * 99 - 9)
    replayed = gs.replay(folder, gs.load_model(lead, labels=["grey", "red"])).findings[0]
    assert (replayed.state, replayed.image) == ("still_failing", finding.evidence.smallest.image)


def test_the_other_model_gets_its_own_preprocessing(folder):
    centred = gs.load_model(StrongestChannel(), labels=NAMES, mean=[0, 1, 1])
    assert states(gs.replay(folder, centred)) == ["fixed"] * 2


def test_an_image_that_held_can_newly_fail(tmp_path):
    lenient = gs.load_model(Scores(lambda c: c + torch.tensor([5.0, 0, 0])), labels=NAMES)
    run_check(lenient, REDS, tmp_path, change="hue", health_check=False)
    assert states(gs.replay(tmp_path, lenient)) == ["still_holding"] * 2
    replayed = gs.replay(tmp_path, gs.load_model(StrongestChannel(), labels=NAMES))
    assert (states(replayed), replayed.exit_status) == (["newly_failing"] * 2, 1)


def test_invalid_findings_stay_out_and_accepted_ones_fail_nothing(folder):
    run = gs.Results.load(folder)
    reviews = zip(run["check"].findings, ("invalid", "accepted"), strict=True)
    found = tuple(finding.model_copy(update={"review": review}) for finding, review in reviews)
    run = run.model_copy(update={"checks": (run["check"].model_copy(update={"findings": found}),)})
    replayed = gs.replay(run, gs.load_model(StrongestChannel(), labels=NAMES))
    assert (replayed.counts, replayed.exit_status) == ({"still_failing": 1}, 0)
    assert replayed.notes == ("Left out: 1 finding marked invalid.",)


def test_a_missing_image_is_never_fixed(tmp_path):
    check, _ = run_check(
        gs.load_model(StrongestChannel(), labels=NAMES), REDS, tmp_path, change="hue"
    )
    (tmp_path / check.findings[0].image).unlink()
    assert states(gs.replay(tmp_path, constant(9.0, 0, 0))) == ["inconclusive", "fixed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "handed over in Python"),
        ({"model": StrongestChannel()}, "have no names"),
        ({"model": constant(1.0, 2, 3, task="regression")}, "same task"),
        ({"check": "chekc"}, "Did you mean 'check'"),
        ({"sample": "7"}, "no sample '7'"),
    ],
)
def test_what_cannot_be_replayed_is_refused(folder, options, message):
    with pytest.raises(gs.InputError, match=message):
        gs.replay(folder, **options)


TWO = scene(((6, 8, 16, 18), RED), ((28, 12, 40, 24), (0.9, 0.2, 0.2)))[None]
THINGS = {"labels": ["background", "thing"]}
SHIFT = {"kind": "shift", "distance": 0.12}
FEW = {"kind": "random", "steps": 12}


def detector(shortcut, **options):
    return gs.load_model(BlobDetector(shortcut, **options), task="detection", **THINGS)


def segmenter(shortcut):
    return gs.load_model(Segmenter(shortcut), task="segmentation", **THINGS)


def regressor(shortcut):
    return gs.load_model(Steering(shortcut), task="regression")


def tagger(shortcut):
    cue = (lambda c: c[:, :1] - c[:, 1:2]) if shortcut else (lambda c: c.amax(1, keepdim=True))
    network = Scores(lambda c: torch.cat([cue(c) * 99 - 5, c[:, :1] - 9], 1))
    return gs.load_model(network, task="multilabel", labels=["thing", "rain"])


@pytest.mark.parametrize("make", [detector, segmenter, tagger])
def test_every_task_replays(tmp_path, make):
    check, _ = run_check(make(True), TWO, tmp_path, change="hue", search=FEW)
    own = gs.replay(tmp_path, make(True))
    assert [one.after for one in own.findings] == [one.after for one in check.findings]
    assert set(states(own)) == {"still_failing"}
    assert set(states(gs.replay(tmp_path, make(False)))) == {"fixed"}


def test_a_regressor_replays(tmp_path):
    sky = torch.zeros(32, 48)
    sky[:16] = 1
    road = gs.load_data(scene(((22, 16, 26, 32), GREEN))[None], masks={"sky": sky[None]})
    check = gs.Invariance(name="sky", region="sky", change="pixels", search=FEW, evidence=False)
    gs.run(gs.Suite(model=regressor(True), data=road, checks=[check]), tmp_path)
    assert states(gs.replay(tmp_path, regressor(True))) == ["still_failing"]
    assert states(gs.replay(tmp_path, regressor(False))) == ["fixed"]


def test_a_tagger_that_misses_the_label_is_not_fixed(tmp_path):
    run_check(tagger(True), TWO, tmp_path, change="hue", search=FEW)
    silent = constant(-9.0, -9, labels=["rain", "thing"], task="multilabel")
    assert states(gs.replay(tmp_path, silent)) == ["already_wrong"]


def test_an_object_is_known_by_its_place_and_not_by_its_number(tmp_path):
    class LeftOnly(BlobDetector):
        def forward(self, images):
            return super().forward(images * (torch.arange(48) < 24))

    check, _ = run_check(detector(True, gain=5.0), TWO, tmp_path, change="hue", search=FEW)
    assert check.findings[0].before.answer.boxes[0].box[0] == pytest.approx(28)
    replayed = gs.replay(tmp_path, gs.load_model(LeftOnly(), task="detection", **THINGS))
    found = [(one.object, one.state) for one in replayed.findings]
    assert found == [("thing 1", "already_wrong"), ("thing 2", "fixed")]


@pytest.mark.parametrize("make", [detector, segmenter])
def test_a_geometric_change_moves_what_is_expected(tmp_path, make):
    expect = {"kind": "stays_detected" if make is detector else "keeps_mask", "overlap": 0.75}
    run_check(make(False), TWO, tmp_path, change=SHIFT, expect=expect, search=FEW)
    assert set(states(gs.replay(tmp_path, make(False)))) == {"still_holding"}
    stored = json.loads((tmp_path / "results.json").read_text())
    for finding in stored["checks"][0]["findings"]:
        finding["motion"] = None
    (tmp_path / "results.json").write_text(json.dumps(stored))
    assert "newly_failing" in states(gs.replay(tmp_path, make(False)))


def test_the_reports_command_replays_its_finding_and_new_weights_fix_it(tmp_path, monkeypatch):
    (tmp_path / "nets.py").write_text(
        "from torch import nn\n"
        "def build():\n"
        "    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 3))\n"
    )
    for name, bias in (("old", 0.0), ("new", 20.0)):
        state = {"2.weight": torch.eye(3) * 10, "2.bias": torch.tensor([bias, 0, 0])}
        save_file(state, tmp_path / f"{name}.safetensors")
    for name in ("-it's $1.png", "other.png"):
        write_png(tmp_path / "photos" / name, REDS[0])
    (tmp_path / "suite.yaml").write_text(
        "model: {source: 'nets.py:build', weights: old.safetensors, labels: [red, green, blue]}\n"
        "data: {images: photos}\n"
        "checks: [{kind: invariance, name: my hue, change: hue, evidence: false}]\n"
    )
    out = gs.run(tmp_path / "suite.yaml", tmp_path / "my out").folder
    monkeypatch.chdir(out)
    page = (out / "report.html").read_text(encoding="utf-8")
    commands = map(unescape, re.findall("<pre>gapsight (replay .*?)</pre>", page))
    command = shlex.split(next(one for one in commands if "$1" in one))

    def invoke(*options):
        return CliRunner().invoke(app, [*command, *map(str, options)])

    ended = invoke()
    assert ended.exit_code == 1, ended.output
    assert "still failing: -it's $1.png: red" in ended.output
    assert "other.png" not in ended.output
    ended = invoke("--model", tmp_path / "new.safetensors", "--json", tmp_path / "replay.json")
    assert (ended.exit_code, "1 gap: 1 fixed." in ended.output) == (0, True)
    assert json.loads((tmp_path / "replay.json").read_text())["findings"][0]["state"] == "fixed"
    assert invoke("--model", tmp_path / "suite.yaml").exit_code == 1
    assert (
        invoke("--model", tmp_path / "suite.yaml", "--weights", "../new.safetensors").exit_code == 0
    )


def test_a_run_without_an_invariance_check_says_so(folder):
    run = gs.Results.load(folder).model_copy(update={"checks": ()})
    with pytest.raises(gs.InputError, match="has no invariance check"):
        gs.replay(run)
