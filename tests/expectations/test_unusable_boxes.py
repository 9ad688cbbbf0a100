"""Misread boxes never pass, and the odd boxes of real detectors do no harm."""

import pytest
import torch

import gapsight as gs
from support.small import run_check, verdicts
from support.tasks import RED, scene

BOX = (6, 8, 20, 22)
IMAGE = scene((BOX, RED))
UNUSABLE = [((30, 20, 8, 8), "box_format"), ((300, 200, 380, 280), "box_units")]
EXPECTATIONS = ["no_new_objects", "stays_detected"]


def outcome(folder, expect, always=(), once_changed=(), **fields):
    """The result for a detector that gives these rows of a box and a score."""

    def detect(images):
        extras = [() if torch.equal(image, IMAGE) else once_changed for image in images]
        rows = [[(*BOX, 0.9), *always, *extra] for extra in extras]
        return [torch.tensor([(*row, 0) for row in one]) for one in rows]

    model = gs.load_model(detect, task="detection", **fields)
    search = {"kind": "random", "steps": 4}
    check = {"change": "hue", "search": search, "expect": expect, "health_check": False}
    return run_check(model, IMAGE[None], folder, **check)[0]


@pytest.mark.parametrize("expect", EXPECTATIONS)
@pytest.mark.parametrize(("box", "field"), UNUSABLE)
def test_an_unusable_box_in_the_unchanged_image_is_inconclusive(tmp_path, expect, box, field):
    result = outcome(tmp_path, expect, always=[(*box, 0.99)])
    assert (result.status, verdicts(result)) == ("inconclusive", ["inconclusive"])
    assert field in result.findings[0].reason


@pytest.mark.parametrize("expect", EXPECTATIONS)
@pytest.mark.parametrize(("box", "field"), UNUSABLE)
def test_an_unusable_box_in_a_changed_image_is_refused(tmp_path, expect, box, field):
    with pytest.raises(gs.InputError, match=field):
        outcome(tmp_path, expect, once_changed=[(*box, 0.99)])


def test_the_stated_format_reveals_the_new_object(tmp_path):
    ghost = [(30, 20, 8, 8, 0.99)]
    result = outcome(tmp_path, "no_new_objects", once_changed=ghost, box_format="xywh")
    assert verdicts(result) == ["gap"]


@pytest.mark.parametrize("expect", EXPECTATIONS)
def test_faint_overhanging_and_clipped_boxes_are_no_error(tmp_path, expect):
    faint = [(*box, 0.3) for box, _ in UNUSABLE]
    sure = [(40, -20, 70, 10, 0.9), (48, 5, 48, 9, 0.9), (48.5, 20, 50, 30, 0.9)]
    assert outcome(tmp_path, expect, always=faint + sure).status == "passed"
