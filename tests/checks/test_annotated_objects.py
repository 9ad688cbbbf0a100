"""A detector's findings against the data's annotations."""

import json

import pytest
import torch
from PIL import Image

import gapsight as gs
from gapsight.workflows.accept import accept

CAR, PERSON = 0, 1
LABELS = ["car", "person"]


def place(slot):
    return [2 + 12 * slot, 10, 12 + 12 * slot, 40]


def detector(steady=(), fading=(), appearing=(), **fields):
    """Objects are slots, or a slot and a class. Blur hides the fading, and shows the appearing."""

    def detect(images):
        found = []
        for image in images:
            objects = [*steady, *(fading if image.std() > 0.1 else appearing)]
            objects = [one if isinstance(one, tuple) else (one, CAR) for one in objects]
            found.append(
                {
                    "boxes": torch.tensor([place(slot) for slot, _ in objects]).view(-1, 4).float(),
                    "scores": torch.full((len(objects),), 0.9),
                    "labels": torch.tensor([label for _, label in objects], dtype=torch.long),
                }
            )
        return found

    return gs.load_model(detect, **{"task": "detection", "labels": LABELS} | fields)


def street(folder, slots, crowds=(), images=1, name="car"):
    (folder / "photos").mkdir()
    pixels = torch.full((64, 128, 3), 100, dtype=torch.uint8)
    pixels[::2, ::2] = 200
    for number in range(images):
        Image.fromarray(pixels.numpy()).save(folder / f"photos/{number}.png")
    boxes = [([*place(slot)[:2], 10, 30], 0) for slot in slots] + [(box, 1) for box in crowds]
    coco = {
        "images": [
            {"id": k, "file_name": f"{k}.png", "width": 128, "height": 64} for k in range(images)
        ],
        "categories": [{"id": 1, "name": name}],
        "annotations": [
            {"id": 100 * k + n, "image_id": k, "category_id": 1, "bbox": box, "iscrowd": crowd}
            for k in range(images)
            for n, (box, crowd) in enumerate(boxes)
        ],
    }
    (folder / "coco.json").write_text(json.dumps(coco))
    return gs.load_data(folder / "photos", coco=folder / "coco.json")


def run(model, data, out=None, baseline=None, **fields):
    check = gs.Invariance(
        name="blur",
        change={"kind": "blur", "sigma": "2%"},
        search={"kind": "grid", "steps": 3},
        evidence=False,
        health_check=False,
        **fields,
    )
    return gs.run(gs.Suite(model=model, data=data, checks=[check], baseline=baseline), out)


def told(result):
    return [(one.verdict, one.before.match) for one in result.findings]


def test_a_false_box_that_vanishes_is_no_gap(tmp_path):
    data, model = street(tmp_path, [0]), detector(steady=[0], fading=[5, 6])
    result = run(model, data)["blur"]
    assert (result.status, told(result)) == ("passed", [("no_gap_found", "found")])
    assert result.false_boxes == {"0.png": 2}
    partial = run(model, data, expect={"kind": "stays_detected", "annotated": False})["blur"]
    assert (partial.counts, partial.false_boxes) == ({"no_gap_found": 1, "gap": 2}, None)


def test_a_class_that_nobody_annotated_is_followed_and_told_apart(tmp_path):
    result = run(detector(fading=[0, (5, PERSON)]), street(tmp_path, [0]))["blur"]
    assert told(result) == [("gap", "found"), ("gap", None)]
    assert result.summary == "Gaps in 2 of 2 objects; 1 of these on annotated objects."


def test_missed_objects_count_against_allow_already_wrong(tmp_path):
    # The people would bring the missed cars below half of all findings.
    model = detector(steady=[0, *((slot, PERSON) for slot in range(4, 9))])
    data = street(tmp_path, [0, 1, 2])
    result = run(model, data)["blur"]
    assert (result.status, result.missed.count, result.missed.total) == ("inconclusive", 2, 3)
    assert [list(one.before.answer.missing) for one in result.findings[-2:]] == [place(1), place(2)]
    assert run(model, data, allow_already_wrong=0.7)["blur"].status == "passed"
    people = run(model, data, expect={"kind": "stays_detected", "classes": "person"})["blur"]
    assert (people.status, people.missed) == ("passed", None)


def test_only_objects_in_the_region_and_in_view_are_missed(tmp_path):
    data = street(tmp_path, [0, 4, 5, 9])
    left = {"kind": "box", "box": [0, 0, 60, 64]}
    assert run(detector([0]), data, region=left)["blur"].missed.total == 2
    cropped = detector(resize=64, crop=64)
    assert run(cropped, data)["blur"].missed.total == 2


def test_a_crowd_is_neither_missed_nor_false(tmp_path):
    data = street(tmp_path, [0], crowds=[[58, 5, 40, 40], [100, 5, 25, 40]])
    result = run(detector(steady=[0], fading=[5, 6]), data)["blur"]
    assert (told(result), result.false_boxes) == ([("no_gap_found", "found")], {})


def test_annotations_that_fit_no_class_are_named(tmp_path):
    result = run(detector([0]), street(tmp_path, [0, 1], name="automobile"))["blur"]
    assert result.missed is None
    assert "no class for the annotated automobile" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("appearing", "status"), [(1, "passed"), (6, "passed"), (3, "failed"), ((1, PERSON), "failed")]
)
def test_an_annotated_object_is_not_new(tmp_path, appearing, status):
    model = detector(steady=[0], appearing=[appearing])
    data = street(tmp_path, [0, 1], crowds=[[58, 5, 40, 40]])
    results = run(model, data, tmp_path / "out", expect="no_new_objects")
    assert results["blur"].status == status
    (again,) = gs.replay(tmp_path / "out", model=model).findings
    assert again.state == ("still_holding" if status == "passed" else "still_failing")


def test_a_detector_that_lost_its_recall_does_not_pass_on_a_baseline(tmp_path):
    data, baseline = street(tmp_path, range(10)), tmp_path / "baseline.json"
    run(detector(range(7), fading=[7, 8, 9]), data, tmp_path / "v1", baseline)
    accept(tmp_path / "v1")
    results = run(detector([0]), data, tmp_path / "v2", baseline)
    result, notes = results["blur"], " ".join(results["blur"].notes)
    assert results.exit_status == 3
    assert "it misses 9 of 10 annotated objects" in result.summary
    assert result.baseline.unjudged == tuple(("0.png", f"car {k}") for k in (8, 9, 10))
    assert "missed already in the unchanged image: 0.png (car 2)" in notes
    assert "not judged, and so not fixed: 0.png (car 8), already wrong" in notes


def test_a_regressors_text_names_one_value_on_both_sides():
    def regress(images):
        values = torch.full((len(images), 384), 4.0)
        values[:, 295] = (images.flatten(1).std(1) > 0.1) + 1.0
        return values

    image = torch.full((1, 3, 64, 128), 0.4)
    image[..., ::2, ::2] = 0.8
    (gap,) = run(gs.load_model(regress, task="regression"), gs.load_data(image))["blur"].findings
    assert (gap.before.answer.text, gap.after.answer.text) == ("value 295: 2", "value 295: 1")


def test_detectors_are_compared_by_their_annotations(tmp_path):
    data, baseline = street(tmp_path, [0, 1, 2], images=7), tmp_path / "baseline.json"
    good = run(detector([0, 1], fading=[2]), data, tmp_path / "good")
    accept(tmp_path / "good", baseline)
    blind, wild = (run(detector(x), data, baseline=baseline) for x in ([0], range(6)))
    comparison = gs.compare(good, blind)
    recall = comparison.checks[0].differences[0]
    assert (comparison.verdict, len(comparison.newly_wrong)) == ("worse", 14)
    # Seven images lose objects, and it does not matter that each loses two.
    assert (recall.title, recall.b, recall.p_worse) == ("recall", pytest.approx(1 / 3), 0.5**7)
    assert "The baselines differ" in comparison.checks[0].notes[0]
    (reason,) = gs.compare(good, wild).reasons
    assert reason.startswith("blur: precision on clean images 100% → 50%")
