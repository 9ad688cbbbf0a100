"""A baseline knows a detector's object by its place, whatever its rank by score."""

import html
import json
import re
import shlex

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import gapsight as gs
from gapsight.checks.invariance.subjects import Subject, pair_up
from gapsight.cli import app
from gapsight.workflows.export.choosing import choose
from support.project import TURN, write_suite

LEFT, RIGHT = [4, 6, 20, 18], [28, 6, 44, 18]
DETECTOR = """
import torch

def predict(images):
    found = []
    for image in images:
        red = torch.sigmoid(20 * (image[0] - image[1] - 0.1).mean())
        scores = torch.tensor({scores}) * torch.where(torch.tensor({weak}), red, 1)
        boxes = torch.tensor({boxes}).float()
        found.append(dict(boxes=boxes, scores=scores, labels=torch.zeros(2).long()))
    return found
"""


class Street:
    """Two red cars. A weak one is lost when the colour changes."""

    def __init__(self, folder):
        self.folder, self.out, self.models = folder, folder / "out", 0
        (folder / "photos").mkdir()
        Image.fromarray(np.full((24, 48, 3), (200, 30, 30), np.uint8)).save(folder / "photos/s.png")

    def run(self, weak, surest, shift=0, scale=1):
        self.models += 1
        text = DETECTOR.format(
            scores=[0.95 if car == surest else 0.8 for car in (LEFT, RIGHT)],
            weak=[car in weak for car in (LEFT, RIGHT)],
            boxes=[[(edge + shift) * scale for edge in car] for car in (LEFT, RIGHT)],
        )
        (self.folder / f"net{self.models}.py").write_text(text)
        model = {"source": f"net{self.models}.py:predict", "labels": ["car"], "task": "detection"}
        model["resize"] = 24 * scale
        return gs.run(write_suite(self.folder, TURN, model=model, baseline="b.json"), self.out)

    def accept(self, *options, status=0):
        ended = CliRunner().invoke(app, ["accept", str(self.out), *options])
        assert ended.exit_code == status, ended.output
        return ended.output

    def entries(self):
        blocks = json.loads((self.folder / "b.json").read_bytes())["checks"]
        return [
            (e["object"], np.multiply(e["box"], [48, 24] * 2).round().tolist(), e["review"])
            for one in blocks
            for e in one["findings"]
        ]


@pytest.fixture
def street(tmp_path):
    return Street(tmp_path)


def reviews(run):
    return {one.object: one.review for one in run["turn"].findings}


def test_a_new_gap_does_not_hide_behind_the_rank_of_an_accepted_one(street):
    street.run(weak=[LEFT], surest=LEFT)
    street.accept()
    run = street.run(weak=[RIGHT], surest=RIGHT)
    assert (run.exit_status, gs.replay(run).exit_status) == (1, 1)
    assert run["turn"].baseline.fixed == (("s.png", "car 2"),)
    street.accept()
    assert street.entries() == [("car", LEFT, "accepted"), ("car", RIGHT, "accepted")]
    street.accept("--prune")
    assert street.entries() == [("car", RIGHT, "accepted")]


def test_an_accepted_object_stays_so_when_its_rank_changes_and_its_box_moves_a_little(street):
    street.run(weak=[LEFT], surest=LEFT)
    street.accept()
    run = street.run(weak=[LEFT], surest=RIGHT, shift=1)
    assert (run.exit_status, reviews(run)) == (0, {"car 1": None, "car 2": "accepted"})
    assert "nothing to change" in street.accept()
    assert "nothing to change" in street.accept("--prune")
    assert "1 updated" in street.accept("--sample", "s.png", "--note", "Known.")
    assert street.entries() == [("car", [5, 7, 21, 19], "accepted")]


def test_an_accepted_object_stays_so_when_its_photo_is_reduced_to_another_size(street):
    Image.new("RGB", (960, 480), (200, 30, 30)).save(street.folder / "photos/s.png")
    before = street.run(weak=[LEFT], surest=LEFT)["turn"].findings[0].size
    street.accept()
    run = street.run(weak=[LEFT], surest=LEFT, scale=2)
    assert (before, run["turn"].findings[0].size) == ((48, 96), (96, 192))
    assert (run.exit_status, reviews(run)) == (0, {"car 1": "accepted", "car 2": None})


def test_an_entry_goes_to_the_closest_object_of_its_class_and_to_no_other():
    listed = {0: Subject("s.png", "car", (0, 0, 10, 10))}
    found = [
        Subject("s.png", "car", (2, 0, 12, 10)),
        Subject("s.png", "bus", (0, 0, 10, 10)),
        Subject("t.png", "car", (0, 0, 10, 10)),
        Subject("s.png", "car", (1, 0, 11, 10)),
    ]
    assert pair_up(dict(enumerate(found)), listed) == {3: 0}
    assert pair_up({0: Subject("s.png", "car", (4, 0, 14, 10))}, listed) == {}


def test_an_export_leaves_out_the_invalid_object_of_a_run_that_ranks_it_otherwise(street):
    street.run(weak=[LEFT], surest=LEFT)
    street.accept()
    run = street.run(weak=[LEFT, RIGHT], surest=RIGHT)
    file = street.folder / "b.json"
    file.write_text(file.read_text().replace("accepted", "invalid"))
    assert [one.finding.object for one in choose(run, (), "fragile")[0]] == ["car 1"]


def test_one_object_can_be_marked_invalid(street):
    run = street.run(weak=[LEFT, RIGHT], surest=LEFT)
    assert "no object 'car 3'" in street.accept("--object", "car 3", status=2)
    assert "--object" in street.accept("--object", "car 1", "--prune", status=2)
    page = html.unescape((run.folder / "report.html").read_text())
    command = shlex.split(re.findall("<pre>(gapsight accept .*'car 2' --invalid.*)</pre>", page)[0])
    assert "1 marked invalid" in CliRunner().invoke(app, command[1:]).output
    assert street.entries() == [("car", RIGHT, "invalid")]
    run = street.run(weak=[LEFT, RIGHT], surest=RIGHT)
    assert (run.exit_status, reviews(run)) == (1, {"car 1": "invalid", "car 2": None})
