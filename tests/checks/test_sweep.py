"""A classifier's sweep: its pictures, its scores, its pass rule, and its life in a run."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn.metrics import precision_score, recall_score
from torch import nn

import gapsight as gs
from gapsight.changes import Change, Scene
from gapsight.checks.sweep.series import Swept
from gapsight.checks.sweep.units import Axis
from gapsight.data.png import read_png
from support.small import StrongestChannel, noise_images, samples_of, small_cnn
from support.sweeps import DARKER, sweep
from support.tasks import Steering, scene


class Bright(nn.Module):
    """Class 1 for an image whose mean is above 0.3."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(20.0))

    def forward(self, images):
        lead = (images.mean((1, 2, 3)) - 0.3) * self.gain
        return torch.stack([-lead, lead], 1)


GREYS = torch.cat([torch.arange(10, 50, 2), torch.arange(82, 242, 8)])
FLAT = {
    "images": GREYS.view(-1, 1, 1, 1).repeat(1, 3, 6, 8) / 255,
    "labels": (GREYS > 76).long().tolist(),
}


def accuracy_at(stops):
    """Worked out without gapsight: a stop halves the light, and pixels hold it to the 1/2.2."""
    shown = (GREYS * 2 ** (stops / 2.2)).round().clamp(max=255) / 255
    return float(((shown > 0.3) == (GREYS > 76)).float().mean())


def test_each_level_has_the_accuracy_that_its_darkness_gives():
    result, _ = sweep(Bright(), FLAT, changes=[DARKER], levels=3, allow_drop="20%")
    (curve,) = result.curves
    assert result.clean == {"accuracy": 1, "recall": 1, "precision": 1}
    assert [point.amount for point in curve.points] == [-1, -2, -3]
    assert (curve.change, curve.points[1].text) == ("exposure down", "exposure -2 stops")
    expected = [accuracy_at(-stops) for stops in (1, 2, 3)]
    assert [point.scores["accuracy"] for point in curve.points] == pytest.approx(expected)
    assert expected[1] >= 0.8 > expected[2]
    assert curve.crossing.level == 3
    between = (expected[1] - 0.8) / (expected[1] - expected[2])
    assert curve.crossing.amount == pytest.approx(-2 - between, abs=1e-4)
    assert result.status == "failed"
    last = curve.points[-1]
    assert last.by_class["0"].scores["accuracy"] == 1
    assert last.by_class["1"].scores["accuracy"] == pytest.approx(2 * expected[2] - 1)
    exact = binomtest(round(40 * expected[2]), 40).proportion_ci(method="wilson")
    assert last.intervals["accuracy"] == pytest.approx(tuple(exact), abs=1e-4)
    assert (curve.first_lost[0].sample, curve.first_lost[0].level) == ("22", 1)


def test_scores_equal_a_plain_loop_over_the_kept_pictures():
    network, images = small_cnn(), noise_images(24) * torch.rand(24, 3, 1, 1, generator=seeded())
    with torch.no_grad():
        network[-1].bias -= network(images).mean(0)
        labels = network(images).argmax(1)
    labels[:3] = (labels[:3] + 1) % 5
    data = {"images": images, "labels": labels.tolist()}
    changes = ["fog", "rotation", ["night", "jpeg"]]
    result, folder = sweep(network, data, changes=changes, levels=2, draws=2, keep_images=True)
    assert [curve.change for curve in result.curves] == ["fog", "rotation", "night+jpeg"]
    for curve in result.curves:
        for point in curve.points:
            plain = []
            for draw in (f"{point.level}", f"{point.level}-2"):
                place = folder / "images/check" / curve.change / draw
                with torch.no_grad():
                    said = [
                        int(network(read_png(place / f"{k}.png")[None]).argmax()) for k in range(24)
                    ]
                options = {"labels": labels.unique(), "average": "macro", "zero_division": 0}
                scores = [one(labels, said, **options) for one in (recall_score, precision_score)]
                plain.append([np.mean(labels.numpy() == said), *scores])
            assert list(point.scores.values()) == pytest.approx(np.mean(plain, 0), abs=1e-6)
    assert result.curves[0].points[-1].drop > 0.1


def seeded():
    return torch.Generator().manual_seed(1)


def test_draws_go_both_ways_in_pairs_and_the_worst_case_takes_the_bad_one():
    both = {**DARKER, "direction": "both"}
    result, _ = sweep(Bright(), FLAT, changes=[both], levels=2, draws=2)
    last = result.curves[0].points[-1]
    assert last.text == "exposure ±3 stops"
    assert last.scores["accuracy"] == pytest.approx((accuracy_at(-3) + accuracy_at(3)) / 2)

    fields = {"changes": [both], "levels": 2, "worst_case": True, "allow_drop": 0.45}
    searched, _ = sweep(Bright(), FLAT, **fields, fail_on="worst_case")
    (curve,) = searched.curves
    for point, stops in zip(curve.points, (1.5, 3), strict=True):
        lowest = accuracy_at(-stops) + accuracy_at(stops) - 1
        assert point.worst.scores["accuracy"] == pytest.approx(lowest)
        assert point.scores["accuracy"] >= lowest
    assert curve.search == {"kind": "gradient", "steps": 16}
    assert (searched.status, curve.crossing, curve.worst_crossing.level) == ("failed", None, 2)
    assert sweep(Bright(), FLAT, **fields)[0].status == "passed"


@pytest.mark.parametrize(
    ("stated", "text"),
    [
        ("fog", "density 25%"),
        ("blur", "sigma 0.35%"),
        ("noise", "sigma 10/255"),
        ("night", "darkness 2 stops"),
        ("jpeg", "quality 60"),
        ("rotation", "angle ±7.5°"),
        ("scale", "zoom 0.917× or 1.1×"),
        ("shift", "distance 5%"),
        ("lighting", "strength 50%"),
        ({"kind": "pixels", "epsilon": "8/255"}, "epsilon 4/255"),
        ({"kind": "overlay", "text": "a", "opacity": 0.6}, "opacity 30%"),
    ],
)
def test_half_the_bound_is_told_in_the_changes_own_units(stated, text):
    shown = Scene.of(samples_of(noise_images(1)), [0])
    assert Axis.of(Swept(change=Change.parse(stated)), shown).at(0.5)[1] == text


def test_every_kind_of_change_can_be_swept_and_grows_with_its_level():
    needs_files = {"compose", "overlay", "simulator", "texture", "tone", "transplant"}
    kinds = [k for k, one in Change.members.items() if one.is_built_in() and k not in needs_files]
    rows, columns = torch.meshgrid(torch.arange(40), torch.arange(56), indexing="ij")
    image = torch.stack([(rows / 4 + k).sin() * (columns / 5).cos() for k in range(3)]) * 0.4 + 0.5
    region = {"kind": "box", "box": [6, 4, 50, 36]}
    fields = {"changes": kinds, "levels": 4, "keep_images": True, "region": region}
    result, folder = sweep(StrongestChannel(), {"images": image[None]}, **fields)
    for kind in kinds:
        first, last = (read_png(folder / f"images/check/{kind}/{k}/0.png") for k in (1, 4))
        assert (first - image).norm() < (last - image).norm(), kind
        assert (last - image)[:, :3].abs().max() < 0.5001 / 255, kind
    assert result.status == "measured"


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ({}, "measured"),
        ({"allow_drop": 0.35}, "passed"),
        ({"allow_drop": 0.34}, "failed"),
        ({"minimum": 0.65}, "passed"),
        ({"minimum": 0.66}, "failed"),
        ({"minimum": 0.66, "metric": "precision"}, "passed"),
        ({"allow_drop": 0.35, "beyond_chance": True}, "inconclusive"),
        ({"allow_drop": 0.6, "beyond_chance": True}, "passed"),
        ({"allow_drop": 0.1, "beyond_chance": True}, "failed"),
        ({"allow_drop": 0.1, "classes": [0]}, "passed"),
    ],
)
def test_the_pass_rule(rule, status):
    assert accuracy_at(-3) == pytest.approx(0.625)
    darker = {**DARKER, "change": {"kind": "lighting", "exposure": 2.9}}
    assert accuracy_at(-2.9) == pytest.approx(0.65)
    assert sweep(Bright(), FLAT, changes=[darker], levels=1, **rule)[0].status == status


class Constant(nn.Module):
    def forward(self, images):
        return torch.tensor([-2.0, 2.0]) + images.mean((1, 2, 3))[:, None] * torch.tensor([0, 0.1])


class NanInTheDark(Bright):
    def forward(self, images):
        return super().forward(images).where(images.amax((1, 2, 3))[:, None] > 0.02, torch.nan)


def bright_ones(count):
    return {"images": FLAT["images"][-count:], "labels": [1] * count}


@pytest.mark.parametrize(
    ("model", "data", "change", "words"),
    [
        (Constant(), FLAT, "noise", "as guessing would give"),
        (Bright(), {**FLAT, "labels": [0, 1] * 20}, "noise", "as guessing would give"),
        (Bright(), {**FLAT, "labels": FLAT["labels"][::-1]}, "noise", "accuracy is 0"),
        (Constant(), bright_ones(12), "noise", "could not be made to fall"),
        (Constant(), {"images": FLAT["images"]}, "noise", "could not be made to fall"),
        (Bright(), bright_ones(9), "noise", "at least 10 scored images"),
        (Bright(), FLAT, "hue", "No pixel was altered by hue"),
        (NanInTheDark(), FLAT, DARKER, "not finite"),
        (Bright(), {**FLAT, "labels": [0] * 6 + [None] * 28 + [1] * 6}, "noise", "Only 12 of 40"),
    ],
)
def test_a_sweep_that_cannot_measure_does_not_pass(model, data, change, words):
    result, _ = sweep(model, data, changes=[change], levels=1, allow_drop=0.9)
    assert result.status == "inconclusive"
    assert words in result.summary


def test_a_pass_takes_enough_images_that_one_is_less_than_the_allowed_drop():
    statuses = [
        sweep(Bright(), bright_ones(12), changes="noise", levels=1, allow_drop=drop)[0].status
        for drop in (0.1, 0.05)
    ]
    assert statuses == ["passed", "inconclusive"]


def test_without_labels_it_measures_agreement_and_says_so():
    result, _ = sweep(Bright(), {"images": FLAT["images"]}, changes=[DARKER], levels=1)
    assert (result.against, result.clean) == ("clean", {"agreement": 1})
    assert result.curves[0].points[0].scores == {"agreement": pytest.approx(accuracy_at(-3))}
    assert "agreement with the model's clean answers" in result.summary


@pytest.mark.parametrize(("shortcut", "agreement"), [(False, 1), (True, 0)])
def test_a_regressor_agrees_while_it_stays_within_its_tolerance(shortcut, agreement):
    road = scene(((22, 16, 26, 32), (1, 1, 1)), ((0, 0, 48, 16), (0.8, 0.8, 0.8)))
    model = gs.load_model(Steering(shortcut), task="regression")
    expect = {"kind": "stays_within", "tolerance": 2}
    result, _ = sweep(model, {"images": road[None]}, changes=[DARKER], levels=1, expect=expect)
    assert result.curves[0].points[0].scores == {"agreement": agreement}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "needs `changes`"),
        ({"changes": "fog", "metric": "map"}, "Use accuracy, recall, precision"),
        ({"changes": {"change": "lighting", "vary": "exposur"}}, "Did you mean 'exposure'"),
        ({"changes": {"change": "fog", "direction": "down"}}, "cannot go down"),
        ({"changes": "background"}, "Give the check a `region`"),
        ({"changes": "fog", "fail_on": "worst_case"}, "worst_case: true"),
        ({"corruptions": "imagenet-d"}, "Did you mean 'imagenet-c'"),
        ({"corruptions": "fog", "changes": "fog"}, "a check of its own"),
    ],
)
def test_bad_settings_are_refused_before_any_work(fields, words):
    with pytest.raises(ValueError, match=words):
        sweep(Bright(), FLAT, **fields)


MODEL = """
import pathlib, torch

class Bright(torch.nn.Module):
    def forward(self, images):
        lead = (images.mean((1, 2, 3)) - 0.3) * 20
        return torch.stack([-lead, lead], 1)
"""
SUITE = """
model: {source: "model.py:Bright", labels: ["<dark>", "=bright"]}
data: {images: images.npy, labels: labels.npy}
checks:
  - {kind: sweep, name: dusk, changes: [night, fog], levels: 2, allow_drop: ALLOWED}
"""


def test_a_suite_file_is_reported_stored_and_resumed(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    np.save(tmp_path / "images.npy", FLAT["images"].numpy())
    np.save(tmp_path / "labels.npy", np.array(FLAT["labels"]))
    suite, out = tmp_path / "suite.yaml", tmp_path / "out"
    suite.write_text(SUITE.replace("ALLOWED", "10%"))
    results = gs.run(suite, out)
    (stored,) = json.loads((out / "results.json").read_text())["checks"]
    assert (stored["status"], stored["clean"]["accuracy"]) == ("failed", 1)
    assert [point["level"] for point in stored["curves"][0]["points"]] == [1, 2]
    loaded = gs.Results.load(out)["dusk"]
    assert loaded == results["dusk"]
    assert gs.Sweep.model_validate(loaded.settings) == gs.load_suite(suite).checks[0]
    last = loaded.curve("night").points[-1]
    assert loaded.outcomes(last).right.mean() == pytest.approx(last.scores["accuracy"])

    page = (out / "report.html").read_text()
    assert "<dark>" not in page
    assert "The image file is missing" not in page
    assert all(words in page for words in ("Lost first", "night, darkness 4 stops"))
    assert "night: " in ElementTree.parse(out / "junit.xml").find(".//failure").text
    assert "has lost 10% under night" in (out / "summary.md").read_text()
    assert "'=bright" in (out / "findings.csv").read_text()
    with pytest.raises(AssertionError, match=r"night: .* \(down by 10% near darkness"):
        results.assert_passed()

    def stamps():
        return {file: file.stat().st_mtime_ns for file in out.glob("store/units/*/unit.json")}

    before = stamps()
    suite.write_text(SUITE.replace("ALLOWED", "90%"))
    again = gs.run(suite, out, batch_size=3)["dusk"]
    assert (again.status, stamps()) == ("passed", before), "a new bound redoes nothing"
    assert again.curves[0].points == loaded.curves[0].points
    assert (out / last.picture).is_file()
