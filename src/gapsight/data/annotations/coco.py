"""Read a COCO file: boxes, polygons and both forms of run lengths."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gapsight.core.errors import InputError
from gapsight.core.sample import Box, Ignore
from gapsight.data.annotations.box_formats import BoxReading, StatedBox, decide_boxes
from gapsight.data.annotations.json_files import at_place, entries, read_json, stated_size, text_of
from gapsight.data.annotations.shapes import (
    Drawing,
    Drawings,
    Shape,
    box_around,
    coordinates,
    degenerate_notes,
    flag,
    or_damaged,
    polygon,
)
from gapsight.data.listing import Listing, name_of, some_of
from gapsight.data.names import ImageNames
from gapsight.data.options import BoxFormat, Options
from gapsight.data.reduction import Array, Size, in_words

_Entry = dict[str, Any]
_Numbered = list[tuple[int, _Entry]]


class Coco:
    """The content of a COCO file, by image id."""

    def __init__(self, content: Any, box_format: BoxFormat | None) -> None:
        self._images, self.file_names = _by_id(content, "images", "file_name")
        _, self.classes = _by_id(content, "categories", "name")
        self._objects = _by_image(entries(content, "annotations"), self._images)
        self.boxes = decide_boxes(self._stated_boxes(), "xywh", box_format, "COCO")

    def drawing(self, key: str) -> Drawing:
        return _drawing(self._images[key], self._objects[key], self.classes, self.boxes)

    def _stated_boxes(self) -> Iterator[StatedBox]:
        for key, image in self._images.items():
            with suppress(InputError):  # A mistake is named if its image is used.
                size = stated_size(image.get("height"), image.get("width"))
                for number, entry in self._objects[key]:
                    if values := _box_values(entry):
                        place = f"entry {number} of 'annotations'"
                        yield StatedBox(place, values, size, _extent(entry), entry.get("area"))


def read_coco(file: Path, images: Listing, options: Options) -> Drawings:
    content = read_json(file)
    with at_place(file):
        coco = Coco(content, options.box_format)
        ids, names = list(coco.file_names), list(coco.file_names.values())
        rows = ImageNames(images.images, images.root).match(names, [f"image {i}" for i in ids])
        if all(row is None for row in rows):
            raise InputError(
                f"It names none of the images. It has {some_of(names[:3]) or 'none'}, and "
                f"{images.root} has {name_of(images.images[0])}. Check both paths."
            )
        owners: dict[int, str] = {}
        for key, row in zip(ids, rows, strict=True):
            if row is not None and owners.setdefault(row, key) != key:
                raise InputError(
                    f"The images {owners[row]} and {key} both name "
                    f"{name_of(images.images[row])}. Remove one."
                )
    drawings = [
        or_damaged(at_place(file)(coco.drawing), owners[row]) if row in owners else None
        for row in range(len(images.images[: options.limit]))
    ]
    unmatched = (name for name, row in zip(names, rows, strict=True) if row is None)
    absent = [] if images.is_part else list(unmatched)
    notes = (f"{file.name} names images that are not there: {some_of(absent)}.",) if absent else ()
    declared = tuple(coco.classes.values())
    return Drawings(drawings, [file], (*notes, *coco.boxes.notes), coco.boxes.reading, declared)


def _by_id(content: Any, key: str, field: str) -> tuple[dict[str, _Entry], dict[str, str]]:
    found: dict[str, _Entry] = {}
    names: dict[str, str] = {}
    for number, entry in enumerate(entries(content, key), 1):
        with at_place(f"entry {number} of '{key}'"):
            own, name = text_of(entry, "id"), text_of(entry, field)
            if names.setdefault(own, name) != name:
                raise InputError(f"The id {own} is that of '{names[own]}' too. Give each its own.")
            found[own] = entry
    return found, names


def _by_image(annotations: list[_Entry], images: dict[str, _Entry]) -> dict[str, _Numbered]:
    objects: dict[str, _Numbered] = {key: [] for key in images}
    for number, entry in enumerate(annotations, 1):
        with at_place(f"entry {number} of 'annotations'"):
            # A file that was cut down to a few images often keeps all of its annotations.
            objects.get(text_of(entry, "image_id"), []).append((number, entry))
    return objects


def _drawing(
    image: _Entry, objects: _Numbered, classes: dict[str, str], boxes: BoxReading
) -> Drawing:
    with at_place(f"image {text_of(image, 'id')}"):
        size = stated_size(image.get("height"), image.get("width"))
    shapes, skipped = [], 0
    for number, entry in objects:
        with at_place(f"entry {number} of 'annotations'"):
            if "segments_info" in entry:
                raise InputError("It is in the panoptic format. Export it as instances.")
            if (category := text_of(entry, "category_id")) not in classes:
                raise InputError(f"No category has the id {category}. Add it to 'categories'.")
            label, outline = classes[category], entry.get("segmentation") or []
            box = boxes.box(values) if (values := _box_values(entry)) else None
            ignore = _ignore(entry)
            if isinstance(outline, dict):
                runs, size = _runs(outline, size)
                shapes.append(Shape(label, box, runs=runs, ignore=ignore))
                continue
            if not isinstance(outline, list):
                raise InputError("Its 'segmentation' must hold polygons or run lengths.")
            nested = not outline or isinstance(outline[0], list)
            found = [polygon(one) for one in (outline if nested else [outline])]
            polygons = tuple(one for one in found if one is not None)
            skipped += len(found) - len(polygons)
            if box or polygons:
                shapes.append(Shape(label, box, polygons, ignore=ignore))
            elif not found:
                raise InputError("It has neither a 'bbox' nor a 'segmentation'. Add one.")
    return Drawing(tuple(shapes), size, notes=degenerate_notes(skipped))


def _ignore(entry: _Entry) -> Ignore | None:
    """Sets that were converted from Pascal VOC carry its flag as `difficult`."""
    if flag(entry.get("iscrowd"), "iscrowd"):
        return "crowd"
    return "difficult" if flag(entry.get("difficult"), "difficult") else None


def _box_values(entry: _Entry) -> list[float]:
    values: list[float] = coordinates(entry.get("bbox") or [], "'bbox'").tolist()
    if len(values) not in (0, 4):
        raise InputError("Write its 'bbox' as [left, top, width, height].")
    return values


def _extent(entry: _Entry) -> Box | None:
    """The box around an object's only polygon."""
    outline = entry.get("segmentation")
    points = polygon(outline[0]) if isinstance(outline, list) and len(outline) == 1 else None
    return None if points is None else box_around(points)


def _runs(outline: _Entry, image_size: Size | None) -> tuple[str | Array, Size]:
    counts, stated = outline.get("counts"), outline.get("size")
    size = stated_size(*stated) if isinstance(stated, list) and len(stated) == 2 else image_size
    if size is None or not isinstance(counts, str | list):
        raise InputError("Its run lengths need 'counts' and 'size'. Export it again.")
    if image_size not in (None, size):
        raise InputError(
            f"Its run lengths are for {in_words(size)} pixels, and its image is stated otherwise. "
            "Write 'size' as the image's [height, width]."
        )
    try:
        return counts if isinstance(counts, str) else np.array(counts, np.int64).ravel(), size
    except (TypeError, ValueError, OverflowError):
        raise InputError("Its 'counts' must be whole numbers. Export it again.") from None
