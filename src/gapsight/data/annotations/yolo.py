"""Read YOLO text files: a line for each box or polygon, in shares of the image's sides."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gapsight.core.errors import InputError, at_field
from gapsight.core.text import read_text
from gapsight.data.annotations import yolo_metadata as metadata
from gapsight.data.annotations.box_formats import BoxReading, StatedBox, decide_boxes
from gapsight.data.annotations.json_files import at_place
from gapsight.data.annotations.shapes import Drawing, Drawings, Shape
from gapsight.data.annotations.sidecars import find_sidecars
from gapsight.data.annotations.yolo_layout import Layout, Line, decide_layout, in_shares
from gapsight.data.listing import Listing
from gapsight.data.options import Options

_MOST_BYTES = 100 * 10**6
_MOST_LINES_BEYOND = 500


def read_yolo(place: Path, images: Listing, options: Options) -> Drawings:
    names, described = options.class_names, None
    with at_field("yolo"):
        if metadata.is_yaml(place):
            described, place = place, metadata.labels_folder(place, images.root)
        files, notes = find_sidecars(place, ".txt", images, metadata.NAME_FILES)
    stated = names or described or metadata.near(place)
    with at_field("class_names" if names else "yolo"):
        if isinstance(stated, Path):
            classes = metadata.read_names(stated)
            described = described or (stated if metadata.is_yaml(stated) else None)
        else:
            classes = dict(enumerate(stated or ()))
    if not classes:
        notes += ("The objects' classes go by their numbers. Give 'class_names' to name them.",)
    with at_field("yolo"):
        lines = [list(_lines(file)) if file else None for file in files[: options.limit]]
        # The files past `limit` have a say too, so that a small limit does not alter the reading.
        beyond = islice(_readable_lines(files[len(lines) :]), _MOST_LINES_BEYOND)
        tried = [*chain.from_iterable(filter(None, lines)), *beyond]
        declared = None if options.yolo_layout else metadata.key_points(described, place)
        layout = decide_layout(tried, options.yolo_layout, declared)
        boxes = decide_boxes(
            (StatedBox(one.place, one.values[:4], (1, 1)) for one in tried if layout.is_box(one)),
            "cxcywh",
            options.box_format,
            "YOLO",
        )
        drawings = [None if own is None else _drawing(own, classes, layout, boxes) for own in lines]
    used = [file for file in (*files, stated, described) if isinstance(file, Path)]
    notes += layout.notes + boxes.notes
    return Drawings(drawings, used, notes, (layout.decision, *boxes.reading))


def _drawing(
    lines: list[Line], classes: metadata.Classes, layout: Layout, boxes: BoxReading
) -> Drawing:
    shapes = []
    for line in lines:
        with at_place(line.place):
            shapes.append(_shape(line, classes, layout, boxes))
    return Drawing(tuple(shapes), in_shares=True)


def _readable_lines(files: list[Path | None]) -> Iterator[Line]:
    for file in filter(None, files):
        with suppress(InputError):  # A mistake is named if its image is used.
            yield from _lines(file)


def _lines(file: Path) -> Iterator[Line]:
    for count, text in enumerate(read_text(file, _MOST_BYTES).split("\n"), 1):
        if not (fields := _fields(text.partition("#")[0])):
            continue
        try:
            number, *values = map(float, fields)
        except ValueError:
            number, values = -1.0, []
        if len(values) < 4 or number < 0 or not number.is_integer():
            raise InputError(
                f"{file}, line {count}: Write 'class x y width height' for a box, or "
                "'class x1 y1 x2 y2 x3 y3 ...' for a polygon, with the class as a number."
            )
        yield Line(f"{file}, line {count}", int(number), values)


def _fields(line: str) -> list[str]:
    """Commas are decimal marks where something else parts the numbers."""
    fields = [field.strip(',"') for field in line.replace(";", " ").split()]
    if len(fields) < 5:
        fields = [field.strip('"') for field in line.replace(";", " ").replace(",", " ").split()]
    return [field.replace(",", ".") for field in fields if field]


def _shape(line: Line, classes: metadata.Classes, layout: Layout, boxes: BoxReading) -> Shape:
    if classes and line.number not in classes:
        raise InputError(
            f"The class {line.number:g} is not among the {len(classes)} names, which count from 0. "
            "Check 'class_names'."
        )
    layout.require_fit(line)
    is_box = layout.is_box(line)
    # A polygon's last, odd number is a score.
    values = line.values[: 4 if is_box else len(line.values) // 2 * 2]
    if not in_shares(values):
        raise InputError(
            "Coordinates must be shares of the image's width and height, from 0 to 1. Divide "
            "pixels by those." + ("" if is_box else " For key points, set 'yolo_layout: pose'.")
        )
    label = classes.get(line.number) or str(line.number)
    if is_box:
        return Shape(label, boxes.box(values))
    return Shape(label, polygons=(np.reshape(values, (-1, 2)),))
