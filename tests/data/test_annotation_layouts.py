"""A set of annotations has one layout: stated, declared, or the one that fits them all."""

import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset
from torchvision.datasets import CocoDetection, wrap_dataset_for_transforms_v2
from torchvision.transforms import v2

import gapsight as gs

BOX, SIDES = "0 .75 .5 .3 .5", (36, 10, 54, 30)
TWO_POINTS = f"{BOX} .65 .4 .85 .4"
FLAGGED = f"{BOX} .65 .4 2 0 0 0 .85 .6 1"


def yolo(folder, text, declared="", place="labels/val", **options):
    for name in ("images/val", "labels/val"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    Image.linear_gradient("L").resize((60, 40)).save(folder / "images/val/a.png")
    (folder / "labels/val/a.txt").write_text(text)
    (folder / "data.yaml").write_text(f"names: [car]\n{declared}")
    return gs.load_data(folder / "images/val", yolo=folder / place, **options)


def objects(data):
    return [(o.label, o.box, o.mask is not None) for o in data.read(range(1))[0].objects]


@pytest.mark.parametrize(
    ("text", "declared", "options", "grounds"),
    [
        (TWO_POINTS, "kpt_shape: [2, 2]", {}, "declared"),
        (TWO_POINTS + " .9", "kpt_shape: [2, 2]", {"class_names": ["car"]}, "declared"),
        (FLAGGED, "kpt_shape:\n- 3\n- 3", {"place": "data.yaml"}, "declared"),
        (TWO_POINTS, "kpt_shape: [17, 3]", {"yolo_layout": "pose"}, "stated"),
        (FLAGGED, "", {}, "tried"),
    ],
)
def test_a_pose_line_is_its_box(tmp_path, text, declared, options, grounds):
    data = yolo(tmp_path, text, declared, **options)
    assert objects(data) == [("car", SIDES, False)]
    assert (data.reading[0].value, data.reading[0].grounds) == ("pose", grounds)


@pytest.mark.parametrize("declared", ["", "kpt_shape: [17, 3]"])
def test_where_a_line_could_be_either_the_field_settles_it(tmp_path, declared):
    with pytest.raises(gs.InputError, match=r"a\.txt, line 1: .*'yolo_layout'"):
        yolo(tmp_path, TWO_POINTS, declared)
    pose, outline = (
        yolo(tmp_path, TWO_POINTS, declared, yolo_layout=k) for k in ("pose", "polygons")
    )
    assert objects(outline) == [("car", (18, 16, 51, 20), True)]
    assert pose.fingerprint(range(1)) != outline.fingerprint(range(1))


@pytest.mark.parametrize(
    "text",
    [
        "0 .4 .4 .6 .4 .6 .6 .4 .6",
        "0 .4 .4 .6 .4 .5 .6",
        "0 .4 .4 .6 .4 .6 .5 .5 .5 .5 .6 .4 .6",
        "0 0 0 1 0 1 1 0 1",
        f"{TWO_POINTS}\n0 .1 .1 .2 .1 .2 .3",
    ],
)
def test_polygons_stay_polygons_though_key_points_would_fit(tmp_path, text):
    assert all(outlined for *_, outlined in objects(yolo(tmp_path, text)))


def test_a_data_yaml_without_labels_gets_its_true_cause(tmp_path):
    yolo(tmp_path, BOX)
    (tmp_path / "labels").rename(tmp_path / "other")
    with pytest.raises(gs.InputError, match=r"describes a data set.* no \.txt labels in .*val"):
        gs.load_data(tmp_path / "images/val", yolo=tmp_path / "data.yaml")


def test_yolo_boxes_of_corners_are_asked_about(tmp_path):
    text = "0 .6 .25 .9 .75\n" * 3
    with pytest.raises(gs.InputError, match=r"line 1: .*'box_format'.*'xyxy'"):
        yolo(tmp_path, text)
    assert objects(yolo(tmp_path, text, box_format="xyxy"))[0] == ("car", SIDES, False)
    assert objects(yolo(tmp_path, text, box_format="cxcywh"))[0][1] == (9, 0, 60, 25)


def coco_file(folder, *entries, orientation=None):
    (folder / "photos").mkdir(exist_ok=True)
    pixels, exif = np.zeros((40, 60, 3), np.uint8), Image.Exif()
    pixels[10:30, 36:54] = 255
    if orientation:
        exif[274] = orientation
    for name in "ab":
        Image.fromarray(pixels).save(folder / f"photos/{name}.jpg", exif=exif, quality=95)
    content = {
        "images": [
            {"id": key, "file_name": f"{name}.jpg", "width": 60, "height": 40}
            for key, name in ((7, "a"), (9, "b"))
        ],
        "categories": [{"id": 3, "name": "car"}],
        "annotations": [
            {"id": k, "image_id": 7, "category_id": 3, **one} for k, one in enumerate(entries)
        ],
    }
    (folder / "coco.json").write_text(json.dumps(content))
    return folder / "photos", folder / "coco.json"


@pytest.mark.parametrize(
    "entries",
    [
        [{"bbox": SIDES}] * 3,
        [{"bbox": SIDES, "area": 360}],
        [{"bbox": SIDES, "segmentation": [[36, 10, 54, 10, 54, 30]]}],
    ],
)
def test_coco_boxes_of_corners_are_asked_about(tmp_path, entries):
    photos, file = coco_file(tmp_path, *entries)
    with pytest.raises(gs.InputError, match=r"entry 1 of 'annotations'.*'box_format'.*'xyxy'"):
        gs.load_data(photos, coco=file)
    data = gs.load_data(photos, coco=file, box_format="xyxy")
    assert (objects(data)[0][1], data.reading[0].grounds) == (SIDES, "stated")


def test_one_box_past_the_edge_is_clipped_with_a_note(tmp_path):
    photos, file = coco_file(tmp_path, {"bbox": SIDES})
    data = gs.load_data(photos, coco=file)
    assert objects(data)[0][1] == (36, 10, 60, 40)
    assert "'box_format'" in data.notes[0]


def test_coco_boxes_in_shares_are_refused(tmp_path):
    photos, file = coco_file(tmp_path, {"bbox": [0.6, 0.25, 0.3, 0.5]})
    with pytest.raises(gs.InputError, match="shares of the image"):
        gs.load_data(photos, coco=file)


CAR = {"bbox": [36, 10, 18, 20]}
WRAPPED = {
    "plain": lambda *paths: CocoDetection(*paths),
    "tensors": lambda *paths: CocoDetection(*paths, transform=v2.PILToTensor()),
    "stretched": lambda *paths: CocoDetection(*paths, transform=v2.Resize((80, 60))),
    "for v2": lambda *paths: wrap_dataset_for_transforms_v2(CocoDetection(*paths)),
    "a loader": lambda *paths: DataLoader(Subset(Subset(CocoDetection(*paths), [1, 0]), [1, 0])),
}


@pytest.mark.parametrize("orientation", [None, 6])
@pytest.mark.parametrize("form", WRAPPED)
def test_coco_detection_keeps_its_boxes(tmp_path, form, orientation):
    data = gs.load_data(WRAPPED[form](*coco_file(tmp_path, CAR, orientation=orientation)))
    first, second = pickle.loads(pickle.dumps(data)).read(range(2))
    bright = Image.fromarray((first.image[0] > 0.5).numpy()).getbbox()
    assert [(one.label, one.box) for one in first.objects] == [("car", bright)]
    assert (second.objects, data.object_labels, data.notes) == ((), ("car",), ())


def test_boxes_never_stay_behind_when_a_transform_moves_the_image(tmp_path):
    flipped = CocoDetection(*coco_file(tmp_path, CAR), transform=v2.RandomHorizontalFlip(1))
    (sample,) = gs.load_data(flipped).read(range(1))
    assert not sample.objects
    assert "flips" in sample.notes[0]


@pytest.mark.parametrize("target", [{"boxes": torch.ones(1, 4)}, [{"bbox": [1, 2, 3, 4]}]])
def test_other_boxes_are_not_lost_in_silence(target):
    assert (
        "boxes, which are not read" in gs.load_data(iter([(torch.rand(3, 4, 6), target)])).notes[0]
    )
