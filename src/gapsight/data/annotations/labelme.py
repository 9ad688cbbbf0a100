"""Read LabelMe files: polygons, rectangles, circles and masks."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from gapsight.core.errors import InputError, suggest
from gapsight.data.annotations.json_files import at_place, entries, read_json, stated_size, text_of
from gapsight.data.annotations.shapes import (
    Drawing,
    Drawings,
    Shape,
    box_around,
    coordinates,
    corners,
    degenerate_notes,
    or_damaged,
    polygon,
)
from gapsight.data.annotations.sidecars import find_sidecars
from gapsight.data.listing import Listing
from gapsight.data.options import Options

_AREAS = ("polygon", "oriented_rectangle", "rotation", "rectangle", "circle", "mask")
_STROKES = ("point", "points", "line", "linestrip")
_TURN = np.linspace(0, 2 * np.pi, 128, endpoint=False)


def read_labelme(place: Path, images: Listing, options: Options) -> Drawings:
    files, notes = find_sidecars(place, ".json", images)
    drawings = [or_damaged(_drawing, file) if file else None for file in files[: options.limit]]
    return Drawings(drawings, [file for file in files if file], notes)


def _drawing(file: Path) -> Drawing:
    content = read_json(file)
    groups: dict[tuple[str, str], list[Shape]] = {}
    degenerate = strokes = 0
    with at_place(file):
        for number, entry in enumerate(entries(content, "shapes"), 1):
            with at_place(f"shape {number}"):
                kind = str(entry.get("shape_type") or "polygon").strip().lower()
                if kind in _STROKES:
                    strokes += 1
                elif shape := _shape(kind, entry):
                    group = entry.get("group_id")
                    key = f"alone {number}" if group is None else str(group)
                    groups.setdefault((shape.label, key), []).append(shape)
                else:
                    degenerate += 1
        size = stated_size(content.get("imageHeight"), content.get("imageWidth"))
    notes = degenerate_notes(degenerate)
    if strokes:
        notes += (f"Points and lines enclose nothing, and were skipped: {strokes}.",)
    return Drawing(tuple(map(_joined, groups.values())), size, notes=notes)


def _shape(kind: str, entry: dict[str, Any]) -> Shape | None:
    if kind not in _AREAS:
        raise InputError(f"There is no shape '{kind:.40}'. {suggest(kind, _AREAS)}")
    label, values = text_of(entry, "label"), coordinates(entry.get("points"), "'points'")
    if kind in _AREAS[:3]:
        outline = polygon(values)
        return None if outline is None else Shape(label, polygons=(outline,))
    if len(values) not in (4, 8):
        raise InputError(f"A {kind} has two points. Draw it again.")
    points = values.reshape(-1, 2)
    if kind == "rectangle":
        return Shape(label, box_around(points))
    if kind == "circle":
        rim = np.linalg.norm(points[1] - points[0]) * np.stack([np.cos(_TURN), np.sin(_TURN)], 1)
        return Shape(label, polygons=(points[0] + rim,))
    try:
        png = base64.b64decode(entry["mask"])
    except (KeyError, TypeError, ValueError):
        raise InputError("Its 'mask' must be a PNG file in base64. Draw it again.") from None
    left, top = points.min(0)
    return Shape(label, patches=((int(left), int(top), png),))


def _joined(parts: list[Shape]) -> Shape:
    """Shapes of one group and label are one object, such as a car behind a post."""
    if len(parts) == 1:
        return parts[0]
    polygons = [corners(part.box) for part in parts if part.box]
    polygons += [outline for part in parts for outline in part.polygons]
    patches = tuple(patch for part in parts for patch in part.patches)
    return Shape(parts[0].label, polygons=tuple(polygons), patches=patches)
