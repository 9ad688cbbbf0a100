"""Boxes in memory: a detector's targets, as torchvision and Hugging Face spell them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from gapsight.core.errors import InputError, at_field
from gapsight.core.sample import Ignore
from gapsight.data.annotations.box_formats import StatedBox, decide_boxes
from gapsight.data.annotations.json_files import at_place
from gapsight.data.annotations.shapes import Drawing, Drawings, Shape, coordinates, flag
from gapsight.data.annotations.yolo_metadata import Classes, classes_of
from gapsight.data.labels import as_label
from gapsight.data.listing import Listing, name_of, some_of
from gapsight.data.names import ImageNames
from gapsight.data.options import BoxFormat, Options
from gapsight.data.reduction import Size

_BOX_KEYS = ("boxes", "bboxes", "bbox", "box")
_LABEL_KEYS = ("labels", "label", "category", "categories", "category_id", "classes", "class")
_FLAGS: dict[str, Ignore] = {"iscrowd": "crowd", "difficult": "difficult"}
_FORMATS: dict[str, BoxFormat] = {"XYXY": "xyxy", "XYWH": "xywh", "CXCYWH": "cxcywh"}
_FORM = "Give {'boxes': an (N, 4) array, 'labels': N names or numbers}."


@dataclass(frozen=True)
class _Target:
    objects: list[tuple[str, StatedBox, Ignore | None]]
    format: BoxFormat | None = None
    """As the target declares it."""
    size: Size | None = None


def read_targets(given: Any, count: int, options: Options) -> Drawings:
    """The drawings of `count` images, from a target or None for each."""
    with at_field("class_names"):
        classes = classes_of(options.class_names)
    with at_field("boxes"):
        if isinstance(given, str | Mapping) or not hasattr(given, "__len__"):
            raise InputError(f"Give a list with an entry for each image. {_FORM}")
        if len(given) != count:
            raise InputError(f"There are {len(given)} entries for {count} images. Give one each.")
        targets = [_target(one, f"image {row}", classes) for row, one in enumerate(given)]
        filled = [one for one in targets if one and one.objects]
        formats = {options.box_format or one.format for one in filled} or {"xyxy"}
        if len(formats) > 1 or not (usual := formats.pop()):
            raise InputError(
                "It is unclear what the four numbers of a box are. Set 'box_format' to 'xywh', "
                "'xyxy' or 'cxcywh'."
            )
        stated = (box for _, box, _ in chain.from_iterable(one.objects for one in filled))
        boxes = decide_boxes(stated, usual, options.box_format, "torchvision")

    def drawing(target: _Target) -> Drawing:
        shapes = (Shape(name, boxes.box(b.values), ignore=why) for name, b, why in target.objects)
        return Drawing(tuple(shapes), target.size)

    drawings = [drawing(one) if one else None for one in targets]
    return Drawings(drawings, [], boxes.notes, boxes.reading, tuple(classes.values()))


def in_order_of(images: Listing, given: Any) -> Any:
    """Targets by the names of their files, as a list."""
    if not isinstance(given, Mapping):
        return given
    names = list(map(str, given))
    rows = ImageNames(images.images, images.root).match(names, ["boxes"] * len(names))
    if spare := [name for name, row in zip(names, rows, strict=True) if row is None]:
        raise InputError(
            f"There is no image {some_of(spare)}. They have names like "
            f"{name_of(images.images[0])}.",
            ("boxes",),
        )
    by_row = dict(zip(rows, given.values(), strict=True))
    return [by_row.get(row) for row in range(len(images.images))]


def target_in(item: Any) -> Any:
    """The part of a dataset's item that holds its boxes."""
    if isinstance(item, Mapping):
        return item.get("objects", item.get("target", item))
    return item[1] if isinstance(item, tuple | list) and len(item) > 1 else None


def _target(given: Any, place: str, classes: Classes) -> _Target | None:
    if given is None:
        return None
    with at_place(place):
        columns = _columns(given)
        key = next((key for key in _BOX_KEYS if key in columns), None)
        if key is None:
            raise InputError(f"It has no 'boxes'. {_FORM}")
        boxes = columns[key]
        values = coordinates(_plain(boxes), f"'{key}'")
        if not len(values):
            return _Target([])
        if len(values) != 4 * len(boxes):
            raise InputError(f"Each box has four numbers. {_FORM}")
        labels = _column(columns, _LABEL_KEYS, len(boxes))
        if labels is None:
            raise InputError(f"Its boxes have no 'labels'. {_FORM}")
        ignored: list[Ignore | None] = [None] * len(boxes)
        for name, why in _FLAGS.items():
            for row, value in enumerate(_column(columns, (name,), len(boxes)) or ()):
                ignored[row] = ignored[row] or (why if flag(_plain(value), name) else None)
        size = getattr(boxes, "canvas_size", None)
        stated = [StatedBox(place, box, size) for box in values.reshape(-1, 4).tolist()]
        objects = list(zip((_name(one, classes) for one in labels), stated, ignored, strict=True))
    # Under any other key, sets differ.
    declared = getattr(getattr(boxes, "format", None), "name", "XYXY" if key == "boxes" else "")
    return _Target(objects, _FORMATS.get(declared), size)


def _columns(given: Any) -> Mapping[str, Any]:
    """A list of objects, as a list for each of their keys."""
    if isinstance(given, Mapping):
        return given
    if not isinstance(given, list | tuple) or not all(isinstance(one, Mapping) for one in given):
        raise InputError(f"It is a {type(given).__name__}. {_FORM}")
    keys = {key for one in given for key in one} or {"boxes"}
    return {key: [one.get(key) for one in given] for key in keys}


def _column(columns: Mapping[str, Any], keys: Sequence[str], count: int) -> list[Any] | None:
    if (key := next((key for key in keys if key in columns), None)) is None:
        return None
    if not isinstance(values := _plain(columns[key]), list) or len(values) != count:
        raise InputError(f"It has {count} boxes. Give one entry of '{key}' for each.")
    return values


def _plain(given: Any) -> Any:
    """Without tensors, which may be on a GPU or need gradients."""
    if isinstance(given, list | tuple):
        return [_plain(one) for one in given]
    return given.tolist() if hasattr(given, "tolist") else given


def _name(given: Any, classes: Classes) -> str:
    if (label := as_label(given)) is None:
        raise InputError("One of its labels is None. Give class names or whole numbers.")
    if classes and isinstance(label, int):
        if label not in classes:
            raise InputError(
                f"The class {label} is not among the {len(classes)} names, which count from 0. "
                "Check 'class_names'."
            )
        return classes[label]
    return str(label)
