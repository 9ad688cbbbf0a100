"""A detector's scores do not depend on the format of its ground truth."""

import json

import pytest

import gapsight as gs
from support.annotating import in_each_format, kitti_line, voc_text, write
from support.sweeps import DARKER, sweep
from support.tasks import BlobDetector, scene

NAMES = ["bus", "car"]
BRIGHT, DIM, GHOST = (2, 2, 14, 12), (20, 4, 40, 20), (4, 20, 16, 30)
IMAGES = [
    scene((BRIGHT, (0.9,) * 3), (DIM, (0.6,) * 3)),
    scene((GHOST, (1.0,) * 3)),
    scene((BRIGHT, (0.8,) * 3)),
]
# One box is loose, one object is missed, and the second image holds nothing.
OBJECTS = [[("car", BRIGHT), ("car", (20, 4, 44, 21))], [], [("car", BRIGHT), ("car", DIM)]]


def scores(data):
    model = gs.load_model(BlobDetector(), labels=NAMES)
    result, _ = sweep(model, {"images": data}, changes=[DARKER], levels=3)
    assert result.against == "labels"
    return [result.clean, *(point.scores for point in result.curves[0].points)]


def test_the_same_boxes_give_the_same_scores(tmp_path):
    found = {k: scores(v) for k, v in in_each_format(tmp_path, IMAGES, OBJECTS, NAMES).items()}
    assert len(found) == 7
    assert all(own == found["coco"] for own in found.values())
    clean, *_, darkest = found["coco"]
    assert (clean["recall"], clean["precision"]) == (0.75, 0.75)
    assert darkest["map"] < clean["map"] < clean["map50"]


def test_each_formats_mark_forgives_a_detection_and_a_miss(tmp_path):
    in_each_format(tmp_path, IMAGES, OBJECTS, NAMES)
    write(tmp_path / "voc/1.xml", voc_text([("car", GHOST, True), ("car", DIM, True)]))
    write(tmp_path / "kitti/1.txt", kitti_line("DontCare", (0, 0, 48, 32)))
    coco = json.loads((tmp_path / "coco.json").read_text())
    crowd = {"image_id": 1, "category_id": 6, "bbox": [0, 0, 48, 32], "iscrowd": 1}
    write(tmp_path / "coco.json", json.dumps(coco | {"annotations": [*coco["annotations"], crowd]}))
    for field, place in (("voc", "voc"), ("kitti", "kitti"), ("coco", "coco.json")):
        clean = scores(gs.load_data(tmp_path / "images/val", **{field: tmp_path / place}))[0]
        assert (clean["recall"], clean["precision"]) == (0.75, 1)
        # Precision is 1 at 76 of COCO's 101 levels of recall.
        assert clean["map50"] == pytest.approx(76 / 101, abs=1e-4)
