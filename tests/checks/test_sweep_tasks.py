"""Sweeps of detectors and segmenters, against pycocotools and scikit-learn."""

import json

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import jaccard_score

import gapsight as gs
from gapsight.checks.sweep.estimates import Estimator
from gapsight.checks.sweep.outcomes import BOX_COLUMNS, Outcomes
from gapsight.data.png import read_png, write_png
from support.annotating import in_each_format, kitti_line, save, voc_text, write
from support.sweeps import DARKER, sweep
from support.tasks import GREEN, RED, BlobDetector, Segmenter, box_mask, scene

NAMES = ["nothing", "red", "green"]
DUSK = {**DARKER, "change": {"kind": "lighting", "exposure": 1.5}}
SLOTS = [(4, 4, 24), (40, 4, 28), (4, 50, 60), (90, 4, 104)]


class Coloured(BlobDetector):
    def forward(self, images):
        found = super().forward(images)
        for image, one in zip(images, found, strict=True):
            middles = ((one["boxes"][:, :2] + one["boxes"][:, 2:]) / 2).long()
            one["labels"] = image[:2, middles[:, 1], middles[:, 0]].argmax(0) + 1
            one["scores"] = (one["scores"] - 0.55) / 0.45
        return found


def detector(labels=NAMES):
    return gs.load_model(Coloured(gain=3.0), labels=labels)


def lay_out(folder, count=12, exact=False):
    """Blobs of three sizes. Unless `exact`, annotations are loose, missing, wrong or crowds."""
    random, images, annotations = np.random.default_rng(0), [], []
    for number in range(count):
        blobs = []
        for left, top, side in SLOTS:
            light, kind = random.uniform(0.75 if exact else 0.55, 1), int(random.integers(2))
            noise = np.zeros(4) if exact else random.uniform(0, 0.15, 4) * side
            blobs.append(((left, top, left + side, top + side), np.roll([light, 0.1, 0.1], kind)))
            fate = "plain" if exact else random.choice(["plain"] * 7 + ["none", "wrong", "crowd"])
            box = (np.array([left, top, side, side]) + noise * [1, 1, -1, -1]).round(1).tolist()
            entry = {"bbox": box, "area": box[2] * box[3], "iscrowd": int(fate == "crowd")}
            entry |= {"category_id": 1 + (kind ^ (fate == "wrong")), "image_id": number}
            annotations += [{**entry, "id": len(annotations) + 1}] * (fate != "none")
        shapes = [(box, colour.tolist()) for box, colour in blobs]
        write_png(folder / f"photos/{number:02}.png", scene(*shapes, height=120, width=200))
        images.append({"id": number, "file_name": f"{number:02}.png", "height": 120, "width": 200})
    categories = [{"id": k, "name": NAMES[k]} for k in (1, 2)]
    content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (folder / "coco.json").write_text(json.dumps(content))
    return {"images": folder / "photos", "coco": folder / "coco.json"}


def coco_evaluation(annotations, pictures, rows):
    """pycocotools on the detector's own boxes, for images that may repeat."""
    content, found = json.loads(annotations.read_text()), []
    truth = COCO()
    truth.dataset = {**content, "images": [{"id": k} for k in range(len(rows))], "annotations": []}
    for number, row in enumerate(rows):
        for one in (one for one in content["annotations"] if one["image_id"] == row):
            entries = truth.dataset["annotations"]
            entries.append({**one, "image_id": number, "id": len(entries) + 1})
        with torch.no_grad():
            (said,) = Coloured(gain=3.0)(read_png(pictures / f"{row:02}.png")[None])
        for (x, y, right, bottom), score, label in zip(
            *(v.tolist() for v in said.values()), strict=True
        ):
            box = [x, y, right - x, bottom - y]
            found.append({"image_id": number, "category_id": label, "bbox": box, "score": score})
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boxes")
    data = lay_out(folder)
    result, out = sweep(detector(), data, folder / "out", changes=DUSK, levels=2, keep_images=True)
    levels = [out / f"images/check/exposure down/{level}" for level in (1, 2)]
    measured = [result.unchanged, *result.curves[0].points]
    return result, data["coco"], list(zip(measured, [data["images"], *levels], strict=True))


def test_a_detectors_scores_are_those_of_pycocotools(swept):
    result, annotations, levels = swept
    for measured, pictures in levels:
        coco = coco_evaluation(annotations, pictures, range(12))
        sizes = [measured.by_size[name].scores["map"] for name in ("small", "medium", "large")]
        ours = [*(measured.scores[name] for name in ("map", "map50", "mar")), *sizes]
        assert ours == pytest.approx(coco.stats[[0, 1, 8, 3, 4, 5]], abs=1e-6)
        green = coco.eval["precision"][:, :, 1, 0, 2].mean()
        assert measured.by_class["green"].scores["map"] == pytest.approx(green, abs=1e-6)

        images = [one for one in coco.evalImgs if one and one["aRng"] == coco.params.areaRng[0]]
        said = [(np.array(one["dtScores"]) >= 0.5) & ~one["dtIgnore"][0] for one in images]
        right = sum(
            (one["dtMatches"][0][sure] > 0).sum() for one, sure in zip(images, said, strict=True)
        )
        assert measured.count == sum((one["gtIgnore"] == 0).sum() for one in images)
        assert measured.scores["recall"] == pytest.approx(right / measured.count, abs=1e-6)
        assert measured.scores["precision"] == pytest.approx(
            right / max(1, sum(map(sum, said))), abs=1e-6
        )
    assert 0.2 < result.curves[0].points[-1].drop < 1
    assert result.curves[0].first_lost[0].level == 1


def test_a_resample_scores_as_pycocotools_does_on_those_images(swept):
    result, annotations, levels = swept
    measured, pictures = levels[1]
    for rows in np.sort(np.random.default_rng(1).integers(12, size=(3, 12))):
        scores = result.outcomes(measured).scores(np.bincount(rows, minlength=12)[None])
        expected = coco_evaluation(annotations, pictures, rows).stats[[0, 1, 8]]
        assert [scores[name][0, -1] for name in ("map", "map50", "mar")] == pytest.approx(expected)


def test_intervals_hold_the_truth_although_an_images_objects_fall_together():
    random, held = np.random.default_rng(0), []

    def outcomes(found):
        rows = [(image, 0, 0, 0, right, 8, 8, 0) for image, right in enumerate(found)]
        samples = tuple(map(str, range(len(found))))
        return Outcomes("answers", samples, ("a",), np.array(rows), np.empty((0, BOX_COLUMNS)))

    for _ in range(150):
        clean = random.binomial(8, random.beta(1.6, 0.4, 60))
        changed = random.binomial(clean, random.beta(0.75, 0.25, 60))
        found = Estimator(outcomes(clean), "agreement").measure(outcomes(changed))
        (low, high), (least, most) = found.intervals["agreement"], found.drop_interval
        held.append([low <= 0.6 <= high, least <= 0.25 <= most])
    assert np.mean(held, 0) == pytest.approx([0.95, 0.95], abs=0.045)


def test_a_detector_that_follows_moved_objects_loses_nothing(tmp_path):
    changes = [{"kind": "shift", "distance": 0.2}, {"kind": "rotation", "degrees": 8}, "scale"]
    data = lay_out(tmp_path, exact=True)
    result, _ = sweep(detector(), data, changes=changes, levels=1, score=0.3)
    assert result.clean["map"] == 1
    for curve in result.curves:
        assert curve.points[0].scores["map50"] > 0.97, curve.change
        assert curve.points[0].scores["map"] > 0.85, curve.change


def test_the_worst_case_of_a_detector_is_below_its_mean(tmp_path):
    both = {**DUSK, "direction": "both"}
    fields = {"levels": 1, "metric": "recall", "score": 0.3}
    data = lay_out(tmp_path, 6, exact=True)
    darker, _ = sweep(detector(), data, changes=DUSK, **fields)
    searched, _ = sweep(detector(), data, changes=both, worst_case=True, **fields)
    (point,) = searched.curves[0].points
    lowest = darker.curves[0].points[0].scores["recall"]
    assert point.worst.scores["recall"] == lowest < point.scores["recall"]


def test_without_annotations_a_detector_is_held_to_its_own_boxes(tmp_path):
    data = lay_out(tmp_path, 4, exact=True)
    annotated, _ = sweep(detector(), data, changes=DUSK, levels=1, score=0.3)
    bare, _ = sweep(detector(), {"images": data["images"]}, changes=DUSK, levels=1, score=0.3)
    assert (annotated.against, bare.against) == ("labels", "clean")
    assert bare.curves[0].points[0].scores == annotated.curves[0].points[0].scores


def test_what_a_detector_cannot_be_scored_on_is_named(tmp_path):
    data, fields = lay_out(tmp_path, exact=True), {"changes": "fog", "levels": 1, "allow_drop": 1}
    renamed = detector(labels=["nothing", "red", "verdant"])
    partly, _ = sweep(renamed, data, **fields)
    assert partly.status == "inconclusive"
    assert "that the model lacks were not scored: green" in partly.summary
    with pytest.raises(gs.InputError, match="none of the annotated classes"):
        sweep(detector(labels=["nothing", "rouge", "vert"]), data, **fields)
    write_png(tmp_path / "photos/new.png", scene(((4, 4, 20, 20), RED)))
    result, _ = sweep(renamed, data, **fields, except_classes="green")
    assert (list(result.unchanged.by_class), result.images, result.clean["map"]) == (["red"], 12, 1)
    assert "Left out, 1 of the images: There are no usable annotations." in result.notes

    swapped, _ = sweep(detector(labels=["nothing", "green", "red"]), data, **fields)
    assert swapped.status == "inconclusive"
    assert "The model may be misread" in swapped.summary


def test_the_same_boxes_score_alike_in_every_format(tmp_path):
    boxes = [(4 + k, 4, 50, 60 + k) for k in range(3)]
    blobs = [
        [(box, (0.6 + k / 6, 0.1, 0.1)), ((60, 8, 90, 58), GREEN)] for k, box in enumerate(boxes)
    ]
    images = [scene(*own, height=70, width=100) for own in blobs]
    objects = [[("red", (4, 4, 50, 60)), ("green", (62, 8, 90, 55))]] * 3
    found = {}
    for name, data in in_each_format(tmp_path, images, objects, NAMES[1:]).items():
        check = gs.Sweep(name="a", changes=DUSK, levels=1, score=0.3)
        result = gs.run(gs.Suite(model=detector(), data=data, checks=[check]))["a"]
        found[name] = result.clean, result.curves[0].points[0].scores
    assert all(one == found["coco"] for one in found.values()), found
    assert 1 > found["coco"][0]["map"] > found["coco"][1]["map"] > 0


@pytest.mark.parametrize("form", ["voc", "kitti"])
def test_what_the_annotations_excuse_is_neither_missed_nor_false(tmp_path, form):
    real, excused, unseen = (4, 4, 30, 60), (40, 4, 66, 60), (70, 4, 96, 60)
    save(tmp_path / "photos/a.png", scene((real, RED), (excused, (1, 0, 0)), height=70, width=100))
    if form == "voc":
        text = voc_text([("red", real), ("red", excused, 1), ("red", unseen, 1)], 70, 100)
    else:
        text = kitti_line("red", real) + kitti_line("DontCare", (36, 0, 100, 70))
    write(tmp_path / form / ("a.xml" if form == "voc" else "a.txt"), text)
    data = {"images": tmp_path / "photos", form: tmp_path / form}
    result, _ = sweep(detector(), data, changes="fog", levels=1, score=0.3)
    assert (result.unchanged.count, set(result.clean.values())) == (1, {1})


def test_an_embedding_is_scored_by_its_similarity_to_the_clean_one():
    def embed(images):
        return images.mean((2, 3)) - 0.2

    image = scene(((0, 0, 48, 32), (0.8, 0.4, 0.2)))
    fields = {
        "changes": DUSK,
        "levels": 1,
        "expect": {"kind": "stays_similar", "min_similarity": 0.99},
    }
    model = gs.load_model(embed, task="embedding")
    result, out = sweep(model, {"images": image[None]}, **fields, keep_images=True)
    darker = read_png(out / "images/check/exposure down/1/0.png")
    similarity = float(torch.cosine_similarity(embed(image[None]), embed(darker[None])))
    assert similarity < 0.99
    expected = {"agreement": 0, "similarity": pytest.approx(similarity, abs=1e-5)}
    assert result.curves[0].points[0].scores == expected


def segmenter():
    labels = ["background", "blob"]
    return gs.load_model(Segmenter(), task="segmentation", labels=labels)


def test_miou_is_that_of_scikit_learn():
    boxes = [(4 + k, 4, 20 + 2 * k, 24) for k in range(10)]
    images = [scene((box, (0.35 + k / 20, 0.2, 0.2))) for k, box in enumerate(boxes)]
    masks = torch.stack([box_mask(box).roll(k % 3, 0) for k, box in enumerate(boxes)])
    data = {"images": torch.stack(images), "masks": {"blob": masks}}
    result, out = sweep(segmenter(), data, changes=DUSK, levels=1, keep_images=True, allow_drop=0.1)
    changed = [read_png(out / f"images/check/exposure down/1/{k}.png") for k in range(10)]
    for measured, pictures in ((result.unchanged, images), (result.curves[0].points[0], changed)):
        said = Segmenter()(torch.stack(pictures))["out"].argmax(1).flatten()
        expected = jaccard_score(masks.flatten().long(), said, average=None)
        assert measured.scores["miou"] == pytest.approx(expected.mean(), abs=1e-6)
        assert measured.by_class["blob"].scores["miou"] == pytest.approx(expected[1], abs=1e-6)
    assert (result.metric, result.status) == ("miou", "failed")


def test_a_segmenter_that_follows_a_turn_keeps_its_masks():
    data = {"images": scene(((10, 6, 36, 26), GREEN))[None]}
    result, _ = sweep(segmenter(), data, changes=["rotation", "shift"], levels=1)
    assert (result.against, result.clean["miou"]) == ("clean", 1)
    assert all(curve.points[0].scores["miou"] > 0.93 for curve in result.curves)
