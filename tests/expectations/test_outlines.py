"""The boxes that count for a moved object, against outlines that are moved point by point."""

import itertools

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torchvision.ops import box_area, box_iou
from torchvision.transforms.functional import to_tensor

import gapsight as gs
from gapsight.expectations.objects import BoxClaim
from support.small import run_check, verdicts
from support.tasks import BlobDetector

SEEN = torch.tensor([0.0, 0, 1, 1])


def random_motion(rng, shift=0.05):
    angle, (lean, slope) = rng.uniform(-0.8, 0.8), rng.uniform(-0.2, 0.2, 2)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = np.diag([0.6, 1]) @ turn @ [[1, lean], [slope, 1]] @ np.diag([1 / 0.6, 1])
    motion = np.eye(3)
    motion[:2] = np.c_[linear, 0.5 - linear @ [0.5, 0.5] + rng.uniform(-shift, shift, 2)]
    return motion


def moved(points, motion):
    return points @ motion[:2, :2].T + motion[:2, 2]


def box_around(points):
    return np.concatenate([points.min(-2), points.max(-2)], -1)


def overlaps(boxes, earlier, motion):
    boxes, earlier, motion = (torch.tensor(np.array(x)).float() for x in (boxes, earlier, motion))
    claim = BoxClaim("", reference=earlier.view(-1, 4), accepted=None, seen=SEEN, motion=motion)
    return claim.overlaps(boxes.view(-1, 4))


@pytest.mark.parametrize("corners", [2, 3, 6])
def test_the_true_box_of_any_shape_counts_in_full(corners):
    rng = np.random.default_rng(corners)
    for _ in range(100):
        shape, motion = rng.uniform(0.35, 0.65, (corners, 2)), random_motion(rng)
        assert overlaps(box_around(moved(shape, motion)), box_around(shape), motion) > 0.99


def test_the_visible_part_of_a_bent_bar_counts():
    rng, tried = np.random.default_rng(0), 0
    for _ in range(300):
        ends = rng.uniform([0.7, 0.3], [0.97, 0.7], (3, 2))
        bar = np.concatenate([np.linspace(a, b, 200) for a, b in itertools.pairwise(ends)])
        shape = np.concatenate([bar + step for step in itertools.product([-0.01, 0.01], repeat=2)])
        motion = random_motion(rng, shift=0.2)
        points = moved(shape, motion)
        shown = ((points > 0) & (points < 1)).all(1)
        if 0.3 < shown.mean() < 1:
            tried += 1
            assert overlaps(box_around(points[shown]), box_around(shape), motion) > 0.8
    assert tried > 40


def test_a_box_counts_as_far_as_some_shape_could_have_it():
    rng = np.random.default_rng(0)
    for _ in range(30):
        earlier, motion = box_around(rng.uniform(0.35, 0.65, (4, 2))), random_motion(rng)
        corners = moved(earlier[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2), motion)
        sides = [np.linspace(corners[k - 1], corners[k], 11) for k in range(4)]
        least = box_around(np.array(list(itertools.product(*sides))))
        widest = box_around(corners)
        boxes = box_around(rng.uniform(widest[:2] - 0.05, widest[2:] + 0.05, (20, 3, 2)))
        for box, found in zip(boxes, overlaps(boxes, earlier, motion), strict=True):
            # Every shape through a point of each side, grown toward the box where it has room.
            grown = np.clip(
                box,
                np.c_[0 * least[:, :2] + widest[:2], least[:, 2:]],
                np.c_[least[:, :2], 0 * least[:, 2:] + widest[2:]],
            )
            best = box_iou(torch.tensor(box[None]), torch.tensor(grown)).max()
            assert found == pytest.approx(float(best), abs=0.06)


@pytest.mark.parametrize(
    "box",
    [(0.47, 0.47, 0.53, 0.53), (0.5, 0.45, 0.56, 0.55), (0.6, 0.6, 0.8, 0.8), (0.2, 0.2, 0.8, 0.8)],
    ids=["shrunk", "a part", "misplaced", "swollen"],
)
@pytest.mark.parametrize("degrees", [0, 10, 45])
def test_a_wrong_box_does_not_count(box, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    motion = [[cos, -sin, (1 - cos + sin) / 2], [sin, cos, (1 - sin - cos) / 2], [0, 0, 1]]
    assert overlaps(box, (0.4, 0.4, 0.6, 0.6), motion) < 0.5


def sure_detector(images):
    """Sure of every blob but the single pixels that resampling splits off."""
    return [
        {**one, "scores": torch.where(box_area(one["boxes"]) > 4, 0.99, 0.0)}
        for one in BlobDetector()(images)
    ]


def picture(draw):
    image = Image.new("RGB", (200, 120))
    draw(ImageDraw.Draw(image))
    return to_tensor(image)[None]


@pytest.mark.parametrize("expect", ["stays_detected", "no_new_objects"])
@pytest.mark.parametrize("change", ["rotation", {"kind": "shear", "degrees": 15}])
def test_a_sound_detector_keeps_a_thin_tilted_bar(tmp_path, change, expect):
    images = picture(lambda pen: pen.line((55, 48, 145, 72), "red", 7))
    search = {"kind": "random", "steps": 30}
    result, _ = run_check(
        sure_detector, images, tmp_path, change=change, search=search, expect=expect
    )
    assert verdicts(result) == ["no_gap_found"]


def test_an_object_at_the_edge_may_join_its_mirror_image(tmp_path):
    images = picture(lambda pen: pen.rectangle((0, 62, 5, 85), "red"))
    check = {"change": "rotation", "expect": {"kind": "stays_detected", "overlap": 0.7}}
    search = {"kind": "random", "steps": 40}
    result, _ = run_check(sure_detector, images, tmp_path, search=search, **check)
    assert verdicts(result) == ["no_gap_found"]


def test_an_object_that_the_crop_cuts_may_turn_out_larger(tmp_path):
    images = picture(lambda pen: pen.polygon([(145, 90), (190, 90), (190, 30)], "red"))
    model, search = gs.load_model(sure_detector, crop=120), {"kind": "random", "steps": 40}
    result, _ = run_check(model, images, tmp_path, change="shift", search=search)
    assert verdicts(result) == ["no_gap_found"]
