"""Detections are matched to annotations as each data set's own evaluator does it."""

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from gapsight.core.sample import Annotation, Sample
from gapsight.expectations.truth import NONE, Truth
from gapsight.models.labels import Labels

LABELS = Labels(["car", "person", "van"])


def truth_of(*objects, **more):
    return Truth.of(Sample("a", torch.zeros(3, 2, 3), "a", objects=objects, **more), LABELS)


def scene(seed):
    """Overlapping objects, and detections near them."""
    random = np.random.default_rng(seed)
    starts = random.integers(0, 50, (12, 2))
    boxes = np.hstack([starts, starts + random.integers(20, 120, (12, 2))]).astype(float)
    found = boxes[random.integers(0, 12, 40)] + random.integers(-8, 9, (40, 4))
    classes, found_classes = random.integers(0, 2, 12), random.integers(0, 2, 40)
    return boxes, classes, random.random(12) < 0.3, found, found_classes


def flagged(boxes, classes, flags, ignore):
    rows = zip(boxes, classes, flags, strict=True)
    return truth_of(
        *(Annotation(LABELS.name(c), tuple(b), ignore=ignore if f else None) for b, c, f in rows)
    )


def as_coco(boxes, classes, **columns):
    coco = COCO()
    sizes = boxes[:, 2:] - boxes[:, :2]
    entries = [
        {"id": row + 1, "image_id": 1, "category_id": classes[row], "area": sizes[row].prod()}
        | {"bbox": [*boxes[row, :2], *sizes[row]]}
        | {name: column[row] for name, column in columns.items()}
        for row in range(len(boxes))
    ]
    categories = [{"id": 0}, {"id": 1}]
    coco.dataset = {"images": [{"id": 1}], "categories": categories, "annotations": entries}
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(8))
def test_crowds_and_sizes_match_as_in_pycocotools(seed):
    boxes, classes, crowds, found, found_classes = scene(seed)
    detections = as_coco(found, found_classes, score=np.linspace(1, 0.1, len(found)))
    peer = COCOeval(as_coco(boxes, classes, iscrowd=crowds), detections, "bbox")
    peer.evaluate()
    truth = flagged(boxes, classes, crowds, "crowd")
    for one in filter(None, peer.evalImgs):
        ours = truth.match(found, found_classes, peer.params.iouThrs, tuple(one["aRng"]))
        rows, ignored = np.array(one["dtIds"]) - 1, one["dtIgnore"].astype(bool)
        assert (ours.ignored[:, rows] == ignored).all()
        assert (ours.objects[:, rows] == np.where(ignored, NONE, one["dtMatches"] - 1)).all()
        assert (ours.counted[np.array(one["gtIds"]) - 1] == (one["gtIgnore"] == 0)).all()


def test_a_detection_is_ignored_if_its_nearest_object_is_difficult():
    easy = Annotation("car", (0, 0, 100, 100))
    truth = truth_of(easy, Annotation("car", (20, 0, 120, 100), ignore="difficult"))
    on_hard, on_easy, inside = (18, 0, 118, 100), (2, 0, 102, 100), (100, 0, 120, 20)
    matches = truth.match([on_hard, on_hard, on_easy, on_easy, inside], [0] * 5)
    assert matches.ignored.tolist() == [[True, True, False, False, False]]
    assert matches.false.tolist() == [[False, False, False, True, True]]
    assert matches.found.tolist() == [[True, False]]
    assert matches.counted.tolist() == [True, False]


def test_kitti_forgives_areas_neighbours_and_low_boxes():
    van, hidden = (200, 0, 260, 40), (300, 0, 360, 40)
    truth = truth_of(
        Annotation("DontCare", (0, 0, 100, 100), ignore="dont_care"),
        Annotation("Van", van, resembles="Car"),
        Annotation("Car", hidden, ignore="excluded"),
        Annotation("Tram", (400, 0, 460, 40)),
        least_height=25,
    )
    cases = [
        ((10, 10, 40, 40), 0, "ignored"),
        ((10, 10, 40, 40), 1, "ignored"),
        ((90, 10, 120, 40), 1, "false"),
        (van, 0, "ignored"),
        (van, 1, "false"),
        (van, 2, "right"),
        (hidden, 0, "ignored"),
        (hidden, 0, "false"),
        ((500, 0, 560, 24), 0, "ignored"),
    ]
    boxes, classes, expected = zip(*cases, strict=True)
    matches = truth.match(boxes, classes)
    outcomes = np.select([matches.ignored[0], matches.false[0]], ["ignored", "false"], "right")
    assert tuple(outcomes) == expected
    assert matches.counted.tolist() == [False, True, False, False]


def test_nothing_on_either_side():
    assert truth_of().match([(0, 0, 5, 5)], [0]).false.tolist() == [[True]]
    assert truth_of(Annotation("car", (0, 0, 5, 5))).match([], []).found.tolist() == [[False]]
