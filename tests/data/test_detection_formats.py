"""Pascal VOC, KITTI, a YOLO data.yaml, and boxes in memory."""

import json
import pickle

import pytest
import torch
from torch.utils.data import DataLoader, SubsetRandomSampler
from torchvision import tv_tensors

import gapsight as gs
from gapsight.data.annotations import voc
from gapsight.regions import Objects
from support.annotating import in_each_format, kitti_line, save, voc_text, write

CAR = ("car", (4, 6, 20, 30))


def samples(data, side=None):
    return data.read(range(len(data)), side)


def boxes(sample):
    return [(one.label, one.box) for one in sample.objects]


def loaded(folder, field, *texts, encoding="utf-8", **options):
    suffix = {"voc": "xml", "labelme": "json"}.get(field, "txt")
    for name, text in zip("abcd", texts, strict=False):
        save(folder / f"images/{name}.png")
        write(folder / f"labels/{name}.{suffix}", text, encoding)
    return gs.load_data(folder / "images", **{field: folder / "labels"}, **options)


def test_every_format_gives_the_same_objects(tmp_path):
    objects = [[CAR, ("traffic light", (0, 0, 48, 32))], [], [("car", (47, 31, 48, 32))]]
    names = ["traffic light", "car", "bus"]
    for name, data in in_each_format(tmp_path, torch.rand(3, 3, 32, 48), objects, names).items():
        read = samples(data if name == "dataset" else pickle.loads(pickle.dumps(data)))
        assert [boxes(one) for one in read] == objects, name
        assert all(one.annotated for one in read)
        assert data.object_labels == ("car", "traffic light")
        assert ("bus" in data.declared_labels) == (name in ("coco", "yolo"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_voc_reads_flags_and_leaves_out_parts(tmp_path, encoding):
    text = voc_text([("vélo", CAR[1], True), CAR], 0, 0)
    hand = "<part><name>hand</name><bndbox><xmin>9</xmin></bndbox></part>"
    text = '\n<?xml version="1.0" encoding="utf-8"?>' + text.replace("<name>", hand + "<name>")
    (sample,) = samples(loaded(tmp_path, "voc", text, encoding=encoding))
    assert boxes(sample) == [("vélo", CAR[1]), CAR]
    assert [one.ignore for one in sample.objects] == ["difficult", None]


def test_a_voc_set_that_counts_from_zero_can_say_so(tmp_path):
    text = voc_text([("car", (-1, 4, 20, 30))])
    assert "box_format: xyxy" in loaded(tmp_path, "voc", text).notes[0]
    data = loaded(tmp_path, "voc", text, box_format="xyxy")
    assert (boxes(samples(data)[0]), data.notes) == ([("car", (0, 5, 20, 30))], ())


BOMB = '<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><annotation>&y;</annotation>'
SOUND = {
    "voc": voc_text([CAR]),
    "kitti": kitti_line(*CAR),
    "yolo": "0 .25 .5 .25 .5",
    "labelme": json.dumps({"shapes": [{"label": "car", "points": [[1, 1], [9, 1], [5, 8]]}]}),
}


@pytest.mark.parametrize(
    ("field", "text", "said"),
    [
        ("voc", "\n" + SOUND["voc"][:-30], r"b.xml, line 7: This is not XML"),
        ("voc", SOUND["voc"].replace(">5<", ">five<"), "b.xml: object 1: Its 'xmin' is 'five'"),
        ("voc", SOUND["voc"].replace("bndbox", "polygon"), "b.xml: object 1: It has no <bndbox>"),
        ("voc", voc_text([("car", (-0.9, -0.9, 0.5, 0.5))]), "shares of the image"),
        ("voc", "<annotations/>", "holds <annotations>"),
        ("voc", BOMB, "b.xml declares XML entities"),
        ("voc", SOUND["voc"] + " " * 1000, "b.xml is over the limit"),
        ("kitti", SOUND["kitti"] + "Car 0 0 0 4 6 20", "b.txt, line 2: Write the class and 14"),
        ("kitti", "0 1 " + SOUND["kitti"], "b.txt, line 1"),
        ("kitti", SOUND["kitti"].replace("4.00", "nan"), "b.txt, line 1: Its 'left'"),
        ("kitti", kitti_line("limit 30", CAR[1]), "line 1: Its 'truncated' is 30"),
        ("yolo", "0 .5 .5", "b.txt, line 1"),
        ("labelme", "{", "b.json, line 1"),
    ],
    ids=range(13),
)
def test_a_damaged_file_is_named_and_the_rest_goes_on(tmp_path, monkeypatch, field, text, said):
    monkeypatch.setattr(voc, "MOST_XML_BYTES", 1000)
    data = loaded(tmp_path, field, SOUND[field], text)
    sound, damaged = samples(data)
    assert (sound.annotated, damaged.annotated) == (True, False)
    assert said in damaged.notes[-1]
    assert said in data.notes[-1]
    with pytest.raises(gs.InputError, match=r"a\.\w+\b"):
        loaded(tmp_path, field, text, text)


def test_a_damaged_coco_entry_costs_only_its_image(tmp_path):
    in_each_format(tmp_path, torch.rand(2, 3, 32, 48), [[CAR], [CAR]], ["car"])
    content = json.loads((file := tmp_path / "coco.json").read_text())
    content["annotations"][0]["iscrowd"], content["annotations"][1]["bbox"] = 1, [1, 2]
    file.write_text(json.dumps(content))
    crowd, damaged = samples(gs.load_data(tmp_path / "images", coco=file))
    assert (crowd.objects[0].ignore, damaged.annotated) == ("crowd", False)
    assert "coco.json: entry 2 of 'annotations'" in damaged.notes[0]


@pytest.mark.parametrize(
    ("difficulty", "counted", "least"),
    [(None, "abcdef", 0), ("hard", "abcd", 25), ("moderate", "abc", 25), ("easy", "a", 40)],
)
def test_kittis_levels_of_difficulty(tmp_path, difficulty, counted, least):
    cases = {"a": (41, 0.15, 0), "b": (40, 0, 0), "c": (41, 0.3, 1), "d": (41, 0.5, 2)}
    cases |= {"e": (25, 0, 0), "f": (41, 0, 3)}
    lines = (kitti_line(name, (0, 0, 9, tall), *rest) for name, (tall, *rest) in cases.items())
    data = loaded(tmp_path, "kitti", "".join(lines), difficulty=difficulty)
    (sample,), (reduced,) = samples(data), samples(data, 4)
    assert "".join(one.label for one in sample.objects if not one.ignore) == counted
    assert (sample.least_height, reduced.least_height) == (least, least / 4)


def test_kittis_areas_are_no_objects_and_its_neighbours_follow_a_rename(tmp_path):
    text = kitti_line("Person_sitting", CAR[1]) + kitti_line("DontCare", (30, 0, 48, 32), -1, -1)
    data = loaded(tmp_path, "kitti", text, rename={"pedestrian": "person"})
    (sample,) = samples(data)
    sitting, area = sample.objects
    assert (sitting.resembles, area.ignore) == ("person", "dont_care")
    assert data.object_labels == ("Person_sitting",)
    assert Objects().mask(sample).sum() == 16 * 24


def test_boxes_of_a_larger_image_are_left_out(tmp_path):
    (sample,) = samples(loaded(tmp_path, "kitti", kitti_line("Car", (500, 6, 620, 30))))
    assert not sample.annotated
    assert "outside the image" in sample.notes[-1]


def test_a_split_is_found_in_image_sets_or_named_by_its_file(tmp_path):
    write(tmp_path / "ImageSets/Main/val.txt", "c\r\na\r\n\r\nz\r\n")
    for split in ("val", tmp_path / "ImageSets/Main/val.txt"):
        data = loaded(tmp_path, "voc", *[SOUND["voc"]] * 3, split=split)
        assert [one.id for one in samples(data)] == ["a.png", "c.png"]
        assert data.notes == ("val.txt names images that are not there: z.",)
    with pytest.raises(gs.InputError, match="Did you mean 'val'"):
        loaded(tmp_path, "voc", split="valid")


@pytest.mark.parametrize(
    ("text", "split", "ids"),
    [
        ("val: ../valid/images", None, ["a.png"]),
        ("path: /of/another/machine\nval: valid\\images", None, ["a.png"]),
        ("path: set\nval: valid/images\ntest: [more/images]\ndownload: exit 1", "test", ["b.png"]),
        ("val: list.txt\ntest:", None, ["b.png"]),
        ("val: [valid/images, list.txt]", None, ["more/images/b.png", "valid/images/a.png"]),
    ],
)
def test_the_splits_of_a_data_yaml(tmp_path, text, split, ids):
    for folder, name in (("valid", "a"), ("more", "b")):
        save(tmp_path / f"set/{folder}/images/{name}.png")
        write(tmp_path / f"set/{folder}/labels/{name}.txt", "1 .25 .5625 .333333333333 .75")
    write(tmp_path / "set/list.txt", "./more/images/b.png\n")
    write(file := tmp_path / "set/data.yaml", f"{text}\nnames: [bus, auto]")
    read = samples(gs.load_data(file, split=split, rename={"auto": "car"}))
    assert [(one.id, one.label, boxes(one)) for one in read] == [(k, None, [CAR]) for k in ids]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("train: images", "no split 'val'.*train"),
        ("val: pictures", "should be at .*pictures"),
        ("val: images", "No image of this split has a label file"),
        ("model: timm:resnet18", "is no YOLO data.yaml"),
    ],
)
def test_a_data_yaml_that_leads_nowhere_says_why(tmp_path, text, said):
    save(tmp_path / "images/a.png")
    write(tmp_path / "data.yaml", f"{text}\nnames: [car]")
    with pytest.raises(gs.InputError, match=said):
        gs.load_data(tmp_path / "data.yaml")


def declared(values, form, size=(32, 48)):
    return tv_tensors.BoundingBoxes([values], format=form, canvas_size=size)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ({"boxes": [CAR[1]], "labels": torch.tensor([1])}, {"class_names": ["bus", "car"]}),
        ({"boxes": declared([4, 6, 16, 24], "XYWH"), "labels": ["car"]}, {}),
        ({"boxes": declared([24, 36, 32, 48], "CXCYWH", (64, 96)), "labels": ["car"]}, {}),
        ({"bbox": [[4, 6, 16, 24]], "category": ["car"]}, {"box_format": "xywh"}),
        ([{"bbox": CAR[1], "category_id": 3}], {"box_format": "xyxy", "rename": {3: "car"}}),
    ],
)
def test_forms_of_boxes_in_memory(target, options):
    data = gs.load_data(torch.rand(3, 3, 32, 48), boxes=[target, [], None], **options)
    assert [(boxes(one), one.annotated) for one in samples(data)] == [
        ([CAR], True),
        ([], True),
        ([], False),
    ]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ([{"bbox": [CAR[1]], "labels": [1]}], "Set 'box_format'"),
        ([{"boxes": [[20, 20, 5, 5]] * 3, "labels": [1] * 3}], "Set 'box_format'"),
        ([{"boxes": [[0.1, 0.1, 0.5, 0.5]], "labels": [1]}], "shares of the image"),
        ([{"boxes": [CAR[1]], "labels": [1, 2]}], "image 0: It has 1 boxes"),
        ([{"boxes": [CAR[1]]}], "no 'labels'"),
        ([torch.ones(1, 5)], "It is a Tensor"),
        ([[], []], "2 entries for 1 images"),
    ],
)
def test_boxes_in_memory_are_never_guessed(given, said):
    with pytest.raises(gs.InputError, match=said):
        gs.load_data(torch.rand(1, 3, 32, 48), boxes=given)


def test_boxes_follow_a_loaders_indices_and_file_names(tmp_path):
    targets = [
        {"boxes": [CAR[1]], "labels": [k], "iscrowd": torch.tensor([k == 2])} for k in range(3)
    ]
    items = [(torch.zeros(3, 32, 48), target) for target in targets]
    loader = DataLoader(items, sampler=SubsetRandomSampler([2, 1]))
    for given in (True, targets):
        read = samples(gs.load_data(loader, boxes=given))
        found = [(one.id, one.objects[0].label, one.objects[0].ignore) for one in read]
        assert found == [("1", "1", None), ("2", "2", "crowd")]
    save(tmp_path / "a.png"), save(tmp_path / "b.png")
    read = samples(gs.load_data(tmp_path, boxes={"b": targets[0]}))
    assert [boxes(one) for one in read] == [[], [("0", CAR[1])]]


def test_a_fingerprint_follows_what_is_ignored(tmp_path):
    images = torch.rand(1, 3, 32, 48)
    sets = [loaded(tmp_path, "voc", voc_text([(*CAR, hard)])) for hard in (0, 1)]
    sets += [loaded(tmp_path, "kitti", SOUND["kitti"], difficulty=d) for d in ("easy", "hard")]
    target = {"boxes": [CAR[1]], "labels": [1]}
    sets += [gs.load_data(images, boxes=[target | {"difficult": [hard]}]) for hard in (0, 1)]
    assert len({data.fingerprint(range(1)) for data in sets}) == len(sets)


@pytest.mark.parametrize("unused", [{"fps": 2}, {"difficulty": "hard"}, {"rename": {"a": "b"}}])
def test_a_setting_that_nothing_would_use_is_refused(tmp_path, unused):
    save(tmp_path / "a.png")
    with pytest.raises(gs.InputError, match="remove this") as refusal:
        gs.load_data(tmp_path, **unused)
    assert refusal.value.field == tuple(unused)
