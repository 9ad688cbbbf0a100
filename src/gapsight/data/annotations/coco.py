"""Read a COCO file: boxes, polygons and both forms of run lengths."""

from pathlib import Path
from typing import Any

import numpy as np

from gapsight.core.errors import InputError
from gapsight.core.sample import Box
from gapsight.data.annotations.json_files import at_place, entries, read_json, stated_size, text_of
from gapsight.data.annotations.shapes import (
    Drawing,
    Drawings,
    Shape,
    coordinates,
    degenerate_notes,
    polygon,
)
from gapsight.data.listing import Listing, name_of, some_of
from gapsight.data.names import ImageNames
from gapsight.data.reduction import Array, Size, in_words

_Entry = dict[str, Any]
_Numbered = list[tuple[int, _Entry]]


def read_coco(file: Path, images: Listing, limit: int | None) -> Drawings:
    content = read_json(file)
    with at_place(file):
        listed, file_names = _by_id(content, "images", "file_name")
        _, classes = _by_id(content, "categories", "name")
        objects = _by_image(entries(content, "annotations"), listed)
        ids, names = list(file_names), list(file_names.values())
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
            _drawing(listed[owners[row]], objects[owners[row]], classes) if row in owners else None
            for row in range(len(images.images[:limit]))
        ]
    absent = [name for name, row in zip(names, rows, strict=True) if row is None]
    notes = (f"{file.name} names images that are not there: {some_of(absent)}.",) if absent else ()
    return Drawings(drawings, [file], notes)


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


def _drawing(image: _Entry, objects: _Numbered, classes: dict[str, str]) -> Drawing:
    with at_place(f"image {text_of(image, 'id')}"):
        size = stated_size(image.get("height"), image.get("width"))
    shapes, skipped = [], 0
    for number, entry in objects:
        with at_place(f"entry {number} of 'annotations'"):
            if "segments_info" in entry:
                raise InputError("It is in the panoptic format. Export it as instances.")
            if (category := text_of(entry, "category_id")) not in classes:
                raise InputError(f"No category has the id {category}. Add it to 'categories'.")
            label, box, outline = classes[category], _box(entry), entry.get("segmentation") or []
            if isinstance(outline, dict):
                runs, size = _runs(outline, size)
                shapes.append(Shape(label, box, runs=runs))
                continue
            if not isinstance(outline, list):
                raise InputError("Its 'segmentation' must hold polygons or run lengths.")
            nested = not outline or isinstance(outline[0], list)
            found = [polygon(one) for one in (outline if nested else [outline])]
            polygons = tuple(one for one in found if one is not None)
            skipped += len(found) - len(polygons)
            if box or polygons:
                shapes.append(Shape(label, box, polygons))
            elif not found:
                raise InputError("It has neither a 'bbox' nor a 'segmentation'. Add one.")
    return Drawing(tuple(shapes), size, notes=degenerate_notes(skipped))


def _box(entry: _Entry) -> Box | None:
    values = coordinates(entry.get("bbox") or [], "'bbox'").tolist()
    if not values:
        return None
    if len(values) != 4:
        raise InputError("Write its 'bbox' as [left, top, width, height].")
    left, top, width, height = values
    across, down = sorted((left, left + width)), sorted((top, top + height))
    return across[0], down[0], across[1], down[1]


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
