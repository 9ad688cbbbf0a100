import pytest
import torch

import gapsight as gs
from gapsight.core.sample import Sample
from gapsight.expectations import NoNewObjects, StaysDetected, StaysWithin
from gapsight.expectations.base import Unchanged

SAMPLE = Sample("s", torch.zeros(3, 50, 100), "s")
BOX, ELSEWHERE = (10, 10, 50, 30), (60, 20, 90, 40)
PERSON, CAR, TRUCK = 0, 2, 7


def margins(expect, before, after):
    """The margin of each claim. Rows are a box, a score and a class."""
    model = gs.load_model(len, task="detection", labels="coco")
    first, second = (
        model.head.read([torch.tensor(rows).view(-1, 6)], SAMPLE.image[None])
        for rows in (before, after)
    )
    claims = expect.claims(model, Unchanged(SAMPLE, None, first[0]))
    return expect.assess(second.expand(len(claims), -1, -1), claims, None).margin.tolist()


@pytest.mark.parametrize(
    ("fields", "after", "margin"),
    [
        ({}, [(*BOX, 0.7, CAR)], 0.2),
        ({}, [(*BOX, 0.4, CAR)], -0.1),
        ({"score": 0.3}, [(*BOX, 0.4, CAR)], 0.1),
        ({}, [], -0.5),
        ({}, [(*ELSEWHERE, 0.9, CAR)], -0.5),
        ({}, [(10, 10, 31, 30, 0.9, CAR)], 0.4),
        ({}, [(10, 10, 29, 30, 0.9, CAR)], -0.5),
        ({"overlap": 0.4}, [(10, 10, 29, 30, 0.9, CAR)], 0.4),
        ({}, [(*BOX, 0.9, TRUCK)], -0.5),
        ({"classes": "vehicle"}, [(*BOX, 0.9, TRUCK)], 0.4),
        ({"classes": ["car", "truck"]}, [(*BOX, 0.9, TRUCK)], -0.5),
        ({"classes": ["car", "truck"], "interchangeable": True}, [(*BOX, 0.9, TRUCK)], 0.4),
    ],
)
def test_an_object_is_followed_by_class_overlap_and_score(fields, after, margin):
    found = margins(StaysDetected(**fields), [(*BOX, 0.9, CAR)], after)
    assert found == pytest.approx([margin], abs=1e-6)


def test_a_second_box_of_one_object_is_not_followed():
    rows = [(*BOX, 0.9, CAR), (11, 10, 50, 30, 0.6, CAR)]
    assert margins(StaysDetected(), rows, rows) == pytest.approx([0.4])


def test_only_sure_objects_of_the_classes_are_followed():
    rows = [(*BOX, 0.9, CAR), (*ELSEWHERE, 0.6, CAR), (*BOX, 0.4, CAR), (*BOX, 0.8, PERSON)]
    assert margins(StaysDetected(), rows, rows) == pytest.approx([0.4, 0.3, 0.1])
    assert margins(StaysDetected(classes="car", follow_from=0.7), rows, rows) == pytest.approx(
        [0.4]
    )


@pytest.mark.parametrize(
    ("classes", "before", "after", "margin"),
    [
        (None, [], [(*BOX, 0.8, CAR)], -0.3),
        (None, [], [(*BOX, 0.4, CAR)], 0.1),
        (None, [(*BOX, 0.45, CAR)], [(*BOX, 0.55, CAR)], 0.5),
        (None, [(*BOX, 0.1, CAR)], [(*BOX, 0.6, CAR)], -0.1),
        (None, [(*BOX, 0.9, CAR)], [(*BOX, 0.9, TRUCK)], -0.4),
        (None, [(*BOX, 0.9, CAR)], [(*BOX, 0.9, CAR), (10, 10, 28, 30, 0.99, PERSON)], -0.49),
        (None, [(*BOX, 0.9, CAR), (*BOX, 0.3, TRUCK)], [(*BOX, 0.9, TRUCK)], 0.5),
        ("vehicle", [(*BOX, 0.9, CAR)], [(*BOX, 0.9, TRUCK)], 0.5),
        ("person", [(*BOX, 0.9, CAR)], [(*BOX, 0.9, PERSON)], -0.4),
        ("person", [], [(*BOX, 0.9, CAR)], 0.5),
    ],
)
def test_a_new_object_is_one_that_the_model_had_not_half_seen(classes, before, after, margin):
    found = margins(NoNewObjects(classes=classes), before, after)
    assert found == pytest.approx([margin], abs=1e-6)


@pytest.mark.parametrize(
    ("fields", "margin"),
    [
        ({"tolerance": 2}, -0.5),
        ({"tolerance": 2, "direction": "up"}, 0.5),
        ({"tolerance": 2, "values": "angle"}, 0.5),
        ({"tolerance": 2, "relative": 0.06}, 0.5),
    ],
)
def test_values_stay_within_the_wider_tolerance(fields, margin):
    model = gs.load_model(len, task="regression", labels=["angle", "speed"])
    expect = StaysWithin(**fields)
    claims = expect.claims(model, Unchanged(SAMPLE, None, torch.tensor([0.0, 100])))
    found = expect.assess(torch.tensor([[1.0, 97]]), claims, None)
    assert found.margin.item() == pytest.approx(margin)
