"""DETR on a street photo. A pass takes seconds, so the budget is tiny."""

import torch
from torchvision.ops import box_iou
from transformers import pipeline

import gapsight as gs

DETR = "facebook/detr-resnet-50"
ANNOTATED_CAR = (4.5, 198.2, 134.3, 276.1)


def test_detrs_own_pipeline_confirms_that_the_car_is_hidden(reference_data, tmp_path):
    street = reference_data / "street"
    check = gs.Invariance(
        name="paint",
        statement="Paint does not make a car.",
        region={"kind": "objects", "classes": ["car"]},
        change="pixels",
        expect={"kind": "stays_detected", "classes": "car"},
        search={"kind": "gradient", "steps": 4, "until": "broken"},
        evidence=False,
    )
    data = gs.load_data(street, coco=street / "instances.json")
    results = gs.run(gs.Suite(model=f"hf:{DETR}", data=data, checks=[check]), tmp_path)
    findings = results.checks[0].findings
    (finding,) = (one for one in findings if one.before.match == "found")
    others = {(one.verdict, one.before.match) for one in findings if one != finding}
    assert others == {("already_wrong", "missed")}
    assert (finding.verdict, finding.object) == ("gap", "car 1")
    (followed,) = (box for box in finding.before.answer.boxes if box.followed)
    assert overlap(followed.box, ANNOTATED_CAR) > 0.9
    assert followed.score > 0.99

    found = pipeline("object-detection", DETR)(str(tmp_path / finding.image), threshold=0.5)
    cars = [tuple(one["box"].values()) for one in found if one["label"] == "car"]
    assert all(overlap(car, followed.box) < 0.5 for car in cars)
    theirs = sorted((one["score"] for one in found), reverse=True)
    ours = [box.score for box in finding.after.answer.boxes]
    torch.testing.assert_close(ours, theirs[: len(ours)], atol=0.01, rtol=0)
    assert len(ours) == min(len(theirs), 50) > 0


def overlap(box, other):
    return box_iou(torch.tensor([box]).float(), torch.tensor([other]).float()).item()
