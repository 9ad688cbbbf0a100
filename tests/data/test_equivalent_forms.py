"""One data set in many encodings. None may give another region, label or verdict in silence."""

import csv
import io
import json
import random

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_masks
from scipy import ndimage
from torchvision.datasets import CocoDetection

import gapsight as gs
from gapsight.regions import Mask, Objects

HEIGHT, WIDTH, COUNT = 40, 64, 3
TEXT_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
CLASSES = ["café", "NA", "007", "tench, Tinca tinca", 'the "other"', "a;b"]


class Scene:
    """Grey photos with one red block each, and random ways to say where it is."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.boxes, self.planes = [], []
        for name in ("images", "labels"):
            (folder / name).mkdir(parents=True)
        for row in range(COUNT):
            left, top = self.random.randint(2, 40), self.random.randint(2, 20)
            right, bottom = left + self.random.randint(9, 20), top + self.random.randint(9, 17)
            inside = np.zeros((HEIGHT, WIDTH), bool)
            inside[top:bottom, left:right] = True
            self.boxes.append((left, top, right, bottom))
            self.planes.append(inside)
            painted(inside, (51, 51, 51), (255, 51, 51)).save(folder / f"images/{row}.png")

    def write(self, name, text):
        ends = self.random.choice(["\n", "\r\n", "\r"])
        content = text.replace("\n", ends).encode(self.random.choice(TEXT_ENCODINGS))
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def load(self, **options):
        return gs.load_data(self.folder / "images", **options)

    def masks(self, encode, suffix="png", **options):
        for row, inside in enumerate(self.planes):
            encode(inside).save(self.folder / f"labels/{row}.{suffix}", lossless=True)
        return self.load(masks={"m": self.folder / "labels"}, **options)

    def yolo(self, encode, declared="", place="labels", **options):
        for row, box in enumerate(self.boxes):
            values = encode(np.divide(box, (WIDTH, HEIGHT) * 2))
            self.write(f"labels/{row}.txt", f"0 {' '.join(f'{v:.6f}' for v in values)}\n")
        self.write("data.yaml", f"names: [café]\n{declared}\n")
        return self.load(yolo=self.folder / place, **options)

    def pose(self, count, each, **options):
        def encode(box):
            values = centred(box)
            for _ in range(count):
                values += [self.random.uniform(*box[::2]), self.random.uniform(*box[1::2])]
                values += [self.random.randint(0, 2)] * (each - 2)
            return values

        return self.yolo(encode, **options)

    def coco_file(self, encode):
        size = {"width": WIDTH, "height": HEIGHT}
        content = {
            "images": [{"id": k, "file_name": f"{k}.png", **size} for k in range(COUNT)],
            "categories": [{"id": 1, "name": "café"}],
            "annotations": [
                {"id": k, "image_id": k, "category_id": 1, "area": int(plane.sum())}
                | encode(box, plane)
                for k, (box, plane) in enumerate(zip(self.boxes, self.planes, strict=True))
            ],
        }
        return json.dumps(content)

    def coco(self, encode, **options):
        return self.load(coco=self.write("coco.json", self.coco_file(encode)), **options)

    def coco_detection(self):
        (self.folder / "coco.json").write_text(self.coco_file(lambda b, _: {"bbox": sized(b)}))
        return gs.load_data(CocoDetection(self.folder / "images", self.folder / "coco.json"))

    def labelme(self):
        for row, box in enumerate(self.boxes):
            shape = {"label": "café", "shape_type": "rectangle", "points": [box[2:], box[:2]]}
            self.write(f"labels/{row}.json", json.dumps({"shapes": [shape]}))
        return self.load(labelme=self.folder / "labels")

    def number(self):
        return self.random.randint(1, 254)


def painted(inside, *values, dtype=np.uint8):
    return Image.fromarray(np.array(values, dtype)[inside.astype(int)])


def layered(inside, depth):
    """1 along the block's edge, and 2 deeper in."""
    return inside + 1 * ndimage.binary_erosion(inside, iterations=depth)


def void(inside):
    """The block, and a strip to ignore."""
    return inside + 2 * (np.arange(HEIGHT) == 0)[:, None]


def with_palette(image, colours):
    image.putpalette(colours)
    return image


def centred(box):
    return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0], box[3] - box[1]]


def sized(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def outline(box):
    return [box[k] for k in (0, 1, 2, 1, 2, 3, 0, 3)]


def run_lengths(plane):
    counts = coco_masks.encode(np.asfortranarray(plane, np.uint8))["counts"].decode()
    return {"size": plane.shape, "counts": counts}


MUST_READ = {
    "plain": lambda s: s.masks(lambda m: painted(m, 0, 255)),
    "one bit": lambda s: s.masks(Image.fromarray, "tif"),
    "a class": lambda s: s.masks(lambda m: painted(m, 0, s.number())),
    "a class in lossless WebP": lambda s: s.masks(lambda m: painted(m, 0, s.number()), "webp"),
    "a class with an outline": lambda s: s.masks(
        lambda m: painted(layered(m, 1), 0, 255, s.number())
    ),
    "16 bits": lambda s: s.masks(lambda m: painted(m, 0, s.number() * 257, dtype=np.uint16)),
    "floats": lambda s: s.masks(lambda m: painted(m, 0, 1, dtype=np.float32), "tif"),
    "a colour": lambda s: s.masks(lambda m: painted(m, (0, 0, 0), (s.number(), 0, s.number()))),
    "a palette": lambda s: s.masks(
        lambda m: with_palette(painted(m, 0, 1), [s.number() for _ in "rgbrgb"])
    ),
    "paint": lambda s: s.masks(lambda m: painted(m, (0, 0, 0, 0), (s.number(), 0, 0, s.number()))),
    "stated alpha": lambda s: s.masks(
        lambda m: painted(m, (9, 0), (0, s.number())), mask_encoding="alpha"
    ),
    "stated classes": lambda s: s.masks(
        lambda m: painted(layered(m, 1), 0, s.number(), 255), mask_encoding="classes"
    ),
    "stated void": lambda s: s.masks(
        lambda m: painted(void(m), 0, s.number(), 255), mask_background=[0, 255]
    ),
    "stated white": lambda s: s.masks(lambda m: painted(m, 255, 0), mask_background=255),
    "YOLO": lambda s: s.yolo(centred),
    "YOLO by data.yaml": lambda s: s.yolo(centred, place="data.yaml"),
    "YOLO with scores": lambda s: s.yolo(lambda b: [*centred(b), 0.9]),
    "YOLO polygons": lambda s: s.yolo(outline),
    "stated YOLO corners": lambda s: s.yolo(list, box_format="xyxy"),
    "declared pose": lambda s: s.pose(2, 2, declared="kpt_shape: [2, 2]"),
    "declared pose with flags": lambda s: s.pose(17, 3, declared="kpt_shape: [17, 3]"),
    "stated pose": lambda s: s.pose(s.random.randint(1, 9), 2, yolo_layout="pose"),
    "COCO": lambda s: s.coco(lambda b, _: {"bbox": sized(b)}),
    "COCO polygons": lambda s: s.coco(lambda b, _: {"segmentation": [outline(b)]}),
    "COCO run lengths": lambda s: s.coco(lambda _, m: {"segmentation": run_lengths(m)}),
    "stated COCO corners": lambda s: s.coco(lambda b, _: {"bbox": b}, box_format="xyxy"),
    "stated COCO centres": lambda s: s.coco(lambda b, _: {"bbox": centred(b)}, box_format="cxcywh"),
    "CocoDetection": Scene.coco_detection,
    "LabelMe": Scene.labelme,
}
MAY_ASK = {  # With the words that a refusal must hold.
    "nested classes": (
        lambda s: s.masks(lambda m: painted(layered(m, 3), 0, s.number(), 255)),
        "mask_encoding",
    ),
    "pose": (lambda s: s.pose(s.random.randint(1, 9), 2), "yolo_layout"),
    "pose with flags": (lambda s: s.pose(s.random.randint(1, 9), 3), "yolo_layout"),
    "YOLO in pixels": (lambda s: s.yolo(lambda b: centred(b * 50)), "shares"),
    "COCO corners": (lambda s: s.coco(lambda b, _: {"bbox": b}), "box_format"),
    "COCO in shares": (
        lambda s: s.coco(lambda b, _: {"bbox": [v / 64 for v in sized(b)]}),
        "shares",
    ),
}
SEEDS = range(5)


def region_of(data):
    return Mask(name="m") if data.mask_names else Objects()


def assert_same_regions(scene, data):
    for sample, inside in zip(data.read(range(COUNT)), scene.planes, strict=True):
        assert np.array_equal(region_of(data).mask(sample), inside)


@pytest.mark.parametrize("form", MUST_READ)
def test_a_stated_or_self_describing_form_gives_the_plain_regions(tmp_path, form):
    for seed in SEEDS:
        scene = Scene(tmp_path / str(seed), f"{form}{seed}")
        assert_same_regions(scene, MUST_READ[form](scene))


@pytest.mark.parametrize("form", MAY_ASK)
def test_any_other_form_gives_them_too_or_names_the_cause(tmp_path, form):
    load, cause = MAY_ASK[form]
    for seed in SEEDS:
        scene, refusal = Scene(tmp_path / str(seed), f"{form}{seed}"), cause
        try:
            assert_same_regions(scene, load(scene))
        except gs.InputError as error:
            refusal = str(error)
        assert cause in refusal


def test_a_table_gives_its_labels_however_it_was_written(tmp_path):
    scene = Scene(tmp_path, 0)
    choose = scene.random.choice
    for _ in range(150):
        labels = [choose(CLASSES) for _ in range(COUNT)]
        name = choose(["{}.png", "images/{}.png", "C:\\data\\images\\{}.PNG"])
        rows = [[name.format(row), label] for row, label in enumerate(labels)]
        scene.random.shuffle(rows)
        rows = choose([[], [["image", "label"]], [["Export"], [], ["File name", "Class"]]]) + rows
        order, text = choose([1, -1]), io.StringIO()
        quoting = choose([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(text, delimiter=choose(",;\t|"), quoting=quoting, lineterminator="\n")
        writer.writerows(row[::order] for row in rows)
        assert scene.load(labels=scene.write("y.csv", text.getvalue())).row_labels() == labels


class NeedsRed(torch.nn.Module):
    def forward(self, images):
        margin = ((images[:, 0] - images[:, 1]).amax((1, 2)) - 0.4) * 20
        return torch.stack([-margin, margin], 1)


@pytest.mark.parametrize("form", ["plain", "a class with an outline", "declared pose"])
def test_a_model_that_needs_the_blocks_colour_has_a_gap_in_every_form(tmp_path, form):
    data = MUST_READ[form](Scene(tmp_path / "data", 0))
    check = gs.Invariance(name="c", change="repaint", region=region_of(data), evidence=False)
    suite = gs.Suite(model=gs.load_model(NeedsRed()), data=data, checks=[check])
    assert [one.verdict for one in gs.run(suite, tmp_path / "out")["c"].findings] == ["gap"] * COUNT
