"""Each task end to end: a planted shortcut is found, and a model without it passes."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import to_tensor

import gapsight as gs
from support.small import StrongestChannel, flat_images, run_check, verdicts
from support.tasks import GREEN, RED, BlobDetector, Segmenter, Steering, box_mask, scene

LEFT, RIGHT = (6, 8, 20, 22), (30, 10, 42, 20)
SKY = (0, 0, 48, 16)


def data_of(image, box):
    return gs.load_data(image[None], masks={"part": box_mask(box)[None]})


def saved(folder, finding):
    return to_tensor(Image.open(folder / finding.image))[None]


@pytest.mark.parametrize("gain", [20.0, 40.0])
@pytest.mark.parametrize("fields", [{}, {"letterbox": 96, "fill": 0}, {"crop": (28, 44)}])
def test_a_detector_that_needs_red_loses_the_object_in_the_region(tmp_path, fields, gain):
    model = gs.load_model(BlobDetector(True, gain), labels=["none", "car"], **fields)
    data = data_of(scene((LEFT, RED), (RIGHT, RED)), RIGHT)
    expect = {"kind": "stays_detected", "classes": "car"}
    result, folder = run_check(model, data, tmp_path, region="part", change="hue", expect=expect)
    (finding,) = result.findings
    assert (finding.verdict, finding.object[:3]) == ("gap", "car")
    (followed,) = (box for box in finding.before.answer.boxes if box.followed)
    np.testing.assert_allclose(followed.box, RIGHT, atol=0.6)
    np.testing.assert_allclose(finding.after.answer.missing, RIGHT, atol=0.6)
    left, right = BlobDetector(shortcut=True)(saved(folder, finding))[0]["scores"]
    assert right < 0.5 < left


@pytest.mark.parametrize("expect", [None, "no_new_objects"])
@pytest.mark.parametrize("fields", [{}, {"letterbox": 96, "fill": 0}, {"crop": (28, 30)}])
@pytest.mark.parametrize(
    "change", ["hue", {"kind": "shift", "distance": 0.4}, {"kind": "rotation", "degrees": 45}]
)
def test_a_sound_detector_passes_wherever_the_objects_move(tmp_path, change, fields, expect):
    model = gs.load_model(BlobDetector(), **fields)
    images = scene(((14, 11, 22, 21), RED), ((27, 12, 35, 20), GREEN))[None]
    search = {"kind": "random", "steps": 30}
    result, _ = run_check(model, images, tmp_path, change=change, search=search, expect=expect)
    assert verdicts(result) == ["no_gap_found"] * (1 if expect else 2)


def test_a_detector_that_ignores_the_image_fails_a_shift(tmp_path):
    def fixed(images):
        return [{"boxes": [RIGHT], "scores": [0.9], "labels": [0]}] * len(images)

    change = {"kind": "shift", "distance": 0.2}
    result, _ = run_check(fixed, scene((RIGHT, RED))[None], tmp_path, change=change)
    assert verdicts(result) == ["gap"]


def test_a_ghost_appears_when_something_turns_red(tmp_path):
    images = scene((LEFT, RED), (RIGHT, GREEN))[None]
    model = BlobDetector(shortcut=True)
    result, _ = run_check(model, images, tmp_path, change="hue", expect="no_new_objects")
    assert verdicts(result) == ["gap"]
    assert [b.box for b in result.findings[0].after.answer.boxes if b.followed] == [RIGHT]


def test_nothing_to_follow_proves_nothing(tmp_path):
    data = data_of(scene((LEFT, RED)), RIGHT)
    result, _ = run_check(BlobDetector(), data, tmp_path, region="part", change="pixels")
    assert (result.status, verdicts(result)) == ("inconclusive", ["already_wrong"])
    assert "touches the region" in result.findings[0].reason


@pytest.mark.parametrize("task", ["detection", "segmentation", "regression", "multilabel"])
def test_nan_is_no_gap(tmp_path, task):
    image = scene((LEFT, RED))

    def fragile(images):
        poison = torch.where((images == image).flatten(1).all(1), 1, torch.nan)
        if task == "detection":
            return poison.view(-1, 1, 1) * torch.tensor([[*LEFT, 0.9, 0]])
        return poison.view(-1, 1, 1, 1) * (images if task == "segmentation" else 2)

    model = gs.load_model(fragile, task=task, outputs="logits")
    result, _ = run_check(model, image[None], tmp_path, change="hue")
    assert verdicts(result) == ["inconclusive"]


@pytest.mark.parametrize("gain", [20.0, 2000.0])
@pytest.mark.parametrize("change", ["hue", {"kind": "pixels", "epsilon": 0.2}])
def test_a_segmenter_that_needs_red_loses_its_mask(tmp_path, change, gain):
    data, found = data_of(scene((LEFT, RED)), LEFT), {}
    for shortcut in (False, True):
        model = gs.load_model(Segmenter(shortcut, gain), task="segmentation", labels=["bg", "car"])
        expect = {"kind": "keeps_mask", "classes": "car"}
        result, folder = run_check(
            model, data, tmp_path, region="part", change=change, expect=expect
        )
        (found[shortcut],) = result.findings
    assert (found[False].verdict, found[True].verdict) == ("no_gap_found", "gap")
    predicted = Segmenter(True)(saved(folder, found[True]))["out"][0].argmax(0)
    assert found[True].after.score == pytest.approx(predicted.sum() / box_mask(LEFT).sum())
    runs = found[True].before.answer.mask.runs
    assert np.array_equal(np.repeat(np.arange(len(runs)) % 2, runs), box_mask(LEFT).flatten())


@pytest.mark.parametrize("fields", [{}, {"letterbox": 96, "fill": 0}, {"crop": (28, 30)}])
@pytest.mark.parametrize(
    "change", [{"kind": "shift", "distance": 0.5}, {"kind": "rotation", "degrees": 90}, "scale"]
)
def test_a_sound_segmenters_mask_moves_with_the_image(tmp_path, change, fields):
    model = gs.load_model(Segmenter(), task="segmentation", **fields)
    expect, search = {"kind": "keeps_mask", "overlap": 0.65}, {"kind": "random", "steps": 30}
    images = scene((LEFT, RED))[None]
    result, _ = run_check(model, images, tmp_path, change=change, search=search, expect=expect)
    assert verdicts(result) == ["no_gap_found"]


@pytest.mark.parametrize("sky", [0.0, 0.5, 1.0])
def test_steering_that_reads_the_sky_is_found_whichever_way_it_can_move(tmp_path, sky):
    data = data_of(scene(((30, 16, 33, 32), (1, 1, 1)), (SKY, (sky,) * 3)), SKY)
    check = {
        "region": "part",
        "change": {"kind": "pixels", "epsilon": 0.2},
        "expect": {"kind": "stays_within", "tolerance": 3},
    }
    sound, _ = run_check(gs.load_model(Steering(), task="regression"), data, tmp_path, **check)
    assert verdicts(sound) == ["no_gap_found"]
    model = gs.load_model(Steering(shortcut=True), task="regression", labels=["angle"])
    (finding,) = run_check(model, data, tmp_path, **check)[0].findings
    (before,), (after,) = finding.before.answer.values, finding.after.answer.values
    assert finding.verdict == "gap"
    assert abs(after - before) == pytest.approx(20 * 0.2, abs=0.1)
    assert after == pytest.approx(Steering(True)(saved(tmp_path, finding)).item(), abs=1e-4)


@pytest.mark.parametrize(
    ("classes", "verdict", "text"),
    [(None, "gap", "loses r"), ("g", "no_gap_found", "r"), ("b", "no_gap_found", "r")],
)
def test_a_multi_label_classifier_keeps_each_decision(tmp_path, classes, verdict, text):
    network = StrongestChannel(gain=500.0, before=lambda images: images - 0.5)
    model = gs.load_model(network, task="multilabel", labels=["r", "g", "b"])
    change, expect = {"kind": "pixels", "epsilon": 0.15}, {"kind": "same_labels"}
    images = flat_images((0.6, 0.3, 0.1), count=1)
    result, _ = run_check(
        model, images, tmp_path, change=change, expect={**expect, "classes": classes}
    )
    assert (verdicts(result), result.findings[0].after.answer.text) == ([verdict], text)


def test_an_expectation_of_another_task_is_refused_with_those_that_fit(tmp_path):
    with pytest.raises(gs.InputError, match=r"Use .*stays_detected"):
        run_check(BlobDetector(), scene()[None], tmp_path, change="hue", expect="keeps_label")
