import base64
import dataclasses
import io
import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import gapsight as gs

SQUARE = [10, 5, 30, 5, 30, 15, 10, 15]


def photo(file, size=(60, 40), orientation=None):
    file.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if orientation:
        exif[274] = orientation
    Image.linear_gradient("L").resize(size).save(file, exif=exif)


def coco(folder, *objects, size=(60, 40), name="a.jpg"):
    content = {
        "images": [{"id": 7, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": 3, "name": "car"}, {"id": 4, "name": "bus"}],
        "annotations": [{"image_id": 7, "category_id": 3, **one} for one in objects],
    }
    (folder / "coco.json").write_text(json.dumps(content))
    return gs.load_data(folder, coco=folder / "coco.json")


def first(data, input_side=None):
    return data.read(range(1), input_side)[0]


def filled(left, top, right, bottom, size=(40, 60)):
    plane = torch.zeros(size)
    plane[top:bottom, left:right] = 1
    return plane


@pytest.fixture
def folder(tmp_path):
    photo(tmp_path / "a.jpg")
    return tmp_path


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("name", "count"),
    [("instances_val2014_100.json", 839), ("panoptic_coco_detection_format.json", 50)],
)
def test_real_masks_equal_those_of_pycocotools(reference_data, tmp_path, name, count):
    file = reference_data / "formats/coco" / name
    peer = COCO(file)
    ids = {image["file_name"]: key for key, image in peer.imgs.items()}
    for image in peer.imgs.values():
        Image.new("L", (image["width"], image["height"])).save(tmp_path / image["file_name"])
    data, compared = gs.load_data(tmp_path, coco=file), 0
    for row in range(len(data)):
        (sample,) = data.read(range(row, row + 1))
        for ours, theirs in zip(sample.objects, peer.imgToAnns[ids[sample.id]], strict=True):
            left, top, width, height = theirs["bbox"]
            assert ours.label == peer.cats[theirs["category_id"]]["name"]
            assert ours.box == pytest.approx((left, top, left + width, top + height), abs=0.02)
            assert np.array_equal(ours.mask, peer.annToMask(theirs))
            compared += 1
    assert compared == count


def test_every_coco_form_gives_the_same_object(folder):
    want = filled(10, 5, 30, 15)
    packed = coco_masks.encode(np.asfortranarray(want.numpy().astype(np.uint8)))
    data = coco(
        folder,
        {"segmentation": [SQUARE]},
        {"segmentation": SQUARE, "image_id": "7", "category_id": 3.0},
        {"segmentation": {"size": [40, 60], "counts": packed["counts"].decode()}},
        {
            "segmentation": {"size": [40, 60], "counts": [405, *[10, 30] * 19, 10, 1225]},
            "iscrowd": 1,
        },
        {"bbox": [10, 5, 20, 10], "segmentation": []},
    )
    *outlined, boxed = objects = first(pickle.loads(pickle.dumps(data))).objects
    assert [(one.label, one.box) for one in objects] == [("car", (10, 5, 30, 15))] * 5
    assert all(torch.equal(one.mask, want) for one in outlined)
    assert boxed.mask is None
    assert (data.object_labels, data.notes) == (("car",), ())


def test_an_outlined_object_is_copied_like_any_other(folder):
    (one,) = first(coco(folder, {"segmentation": [SQUARE]})).objects
    for copy in (dataclasses.replace(one, label="bus"), pickle.loads(pickle.dumps(one))):
        assert torch.equal(copy.mask, filled(10, 5, 30, 15))


def test_degenerate_polygons_are_skipped_with_a_note(folder):
    data = coco(folder, {"segmentation": [[], [1, 2, 50, 30], SQUARE]}, {"segmentation": [[3, 4]]})
    (one,) = first(data).objects
    assert torch.equal(one.mask, filled(10, 5, 30, 15))
    assert first(data).notes == ("Polygons with fewer than three corners were skipped: 3.",)
    assert "a.jpg" in data.notes[0]


@pytest.mark.parametrize(
    "outline", [{"size": [40, 60], "counts": [5, 5]}, [[0, 0, 9e6, 0, 0, 9e6, 9e6, 9e6]]]
)
def test_one_impossible_outline_leaves_all_objects_out(folder, outline):
    sample = first(coco(folder, {"segmentation": [SQUARE]}, {"segmentation": outline}))
    assert not sample.objects
    assert "annotations were left out" in sample.notes[0]


@pytest.mark.parametrize("input_side", [4, 2])
def test_objects_follow_a_reduced_photo(tmp_path, input_side):
    photo(tmp_path / "a.jpg")
    sample = first(coco(tmp_path, {"segmentation": [[10, 10, 30, 10, 30, 20, 10, 20]]}), input_side)
    box = [side * input_side // 20 for side in (10, 10, 30, 20)]
    assert sample.objects[0].box == tuple(box)
    assert torch.equal(sample.objects[0].mask, filled(*box, sample.size))


@pytest.mark.parametrize("size", [(120, 80), (30, 20)])
def test_a_resized_image_scales_its_objects(folder, size):
    outline = [value * size[0] / 60 for value in SQUARE]
    sample = first(coco(folder, {"segmentation": [outline]}, size=size))
    assert torch.equal(sample.objects[0].mask, filled(10, 5, 30, 15))
    assert "were scaled" in sample.notes[0]


@pytest.mark.parametrize("size", [(40, 60), (60, 60)])
def test_objects_are_never_stretched_to_another_shape(folder, size):
    sample = first(coco(folder, {"segmentation": [SQUARE]}, size=size))
    assert not sample.objects
    assert "the image has 60×40" in sample.notes[0]


@pytest.mark.parametrize(
    ("tag", "turn"), [(5, "TRANSPOSE"), (6, "ROTATE_270"), (7, "TRANSVERSE"), (8, "ROTATE_90")]
)
def test_objects_drawn_on_the_stored_pixels_turn_with_them(tmp_path, tag, turn):
    photo(tmp_path / "a.jpg", orientation=tag)
    want = Image.fromarray(filled(10, 5, 30, 15).byte().numpy()).transpose(Image.Transpose[turn])
    (one,) = first(coco(tmp_path, {"segmentation": [SQUARE]})).objects
    assert np.array_equal(one.mask, want)
    assert one.box == want.getbbox()


@pytest.mark.parametrize("size", [(40, 60), (60, 40)])
def test_objects_drawn_upright_stay_so(tmp_path, size):
    photo(tmp_path / "a.jpg", orientation=6)
    assert first(coco(tmp_path, {"bbox": [5, 40, 10, 15]}, size=size)).objects[0].box == (
        5,
        40,
        15,
        55,
    )


def test_a_fingerprint_follows_the_objects(folder):
    prints = [coco(folder, {"bbox": [1, 2, 3, h]}).fingerprint(range(1)) for h in (4, 4, 5)]
    assert prints[0] == prints[1] != prints[2] != gs.load_data(folder).fingerprint(range(1))


def test_coco_mistakes_name_their_place(folder):
    with pytest.raises(gs.InputError, match=r"coco\.json: entry 1 of 'annotations'.*id 9"):
        coco(folder, {"bbox": [1, 2, 3, 4], "category_id": 9})
    with pytest.raises(gs.InputError, match=r"It has b\.jpg, and .* has a\.jpg"):
        coco(folder, name="b.jpg")


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("labels/val/classes.txt", "no\r\n001\r\n"),
        ("data.yaml", "names: [no, 001]"),
        ("data.yaml", "names:\n  1: 001\n  0: no"),
        (None, ["no", "001"]),
    ],
)
def test_yolo_boxes_and_polygons(tmp_path, file, content):
    for name in "ab":
        photo(tmp_path / f"images/val/{name}.jpg")
    (tmp_path / "labels/val").mkdir(parents=True)
    lines = "0 0.5 0.25 0.2 0.1\n\n0 0,5 0,25 0,2 0,1 0,9\n1 0.1 0.2 0.5 0.2 0.5 0.7 0.1 0.7\n"
    (tmp_path / "labels/val/a.txt").write_text(lines, "utf-16")
    if file:
        (tmp_path / file).write_text(content)
    names = None if file else content
    data = gs.load_data(tmp_path / "images/val", yolo=tmp_path / "labels/val", class_names=names)
    *boxes, outlined = first(data).objects
    assert [(one.label, one.box, one.mask) for one in boxes] == [("no", (24, 8, 36, 12), None)] * 2
    assert torch.equal(outlined.mask, filled(6, 8, 30, 28))
    assert data.object_labels == ("001", "no")
    assert data.notes == ("With no label file, these count as holding no object: b.jpg.",)
    assert data.read(range(1, 2))[0].annotated


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("0 30 10 12 4", "shares"),
        ("2 .5 .5 .1 .1", "count from 0"),
        ("car .5 .5 .1 .1", "a number"),
    ],
)
def test_yolo_mistakes_name_their_line(folder, line, said):
    (folder / "a.txt").write_text(f"0 .5 .5 .1 .1\n{line}")
    with pytest.raises(gs.InputError, match=rf"a\.txt, line 2: .*{said}"):
        gs.load_data(folder, yolo=folder, class_names=["car", "bus"])


def test_labelme_shapes(folder):
    png = io.BytesIO()
    Image.new("L", (4, 3), 1).save(png, "PNG")
    shapes = [
        {"label": "car", "points": np.reshape(SQUARE, (4, 2)).tolist(), "group_id": 1},
        {"label": "car", "points": [[40, 5], [50, 15]], "shape_type": "rectangle", "group_id": 1},
        {"label": "bus", "points": [[9, 8], [2, 1]], "shape_type": "rectangle"},
        {"label": "ball", "points": [[30, 20], [39, 32]], "shape_type": "circle"},
        {"label": "leaf", "points": [[58, 7], [61, 9]], "shape_type": "mask"},
        {"label": "wire", "points": [[1, 1], [9, 9]], "shape_type": "line"},
    ]
    shapes[4]["mask"] = base64.b64encode(png.getvalue()).decode()
    (folder / "a.json").write_text(
        json.dumps({"shapes": shapes, "imageWidth": 60, "imageHeight": 40})
    )
    sample = first(gs.load_data(folder, labelme=folder))
    car, bus, ball, leaf = sample.objects
    assert torch.equal(car.mask, filled(10, 5, 30, 15) + filled(40, 5, 50, 15))
    assert (bus.box, bus.mask) == ((2, 1, 9, 8), None)
    assert ball.box == (15, 5, 45, 35)
    assert ball.mask.sum() == pytest.approx(np.pi * 15**2, rel=0.02)
    assert torch.equal(leaf.mask, filled(58, 7, 60, 10))
    assert leaf.box == (58, 7, 60, 10)
    assert "Points and lines" in sample.notes[0]


def test_annotations_need_image_files_and_one_format(folder):
    with pytest.raises(gs.InputError, match="by file name"):
        gs.load_data(torch.rand(1, 3, 4, 6), coco="coco.json")
    with pytest.raises(gs.InputError, match="either 'coco' or 'yolo'"):
        gs.load_data(folder, coco="coco.json", yolo=folder)
