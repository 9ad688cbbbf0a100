"""Read YOLO text files: a line for each box or polygon, in shares of the image's sides."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gapsight.core.errors import InputError, at_field
from gapsight.core.text import read_text
from gapsight.data.annotations import yolo_metadata as metadata
from gapsight.data.annotations.box_formats import BoxReading, StatedBox, decide_boxes
from gapsight.data.annotations.json_files import at_place
from gapsight.data.annotations.shapes import Drawing, Drawings, Shape, or_damaged
from gapsight.data.annotations.sidecars import find_sidecars, line_fields
from gapsight.data.annotations.yolo_layout import Layout, Line, decide_layout, in_shares
from gapsight.data.listing import Listing, some_of
from gapsight.data.options import Options

_MOST_BYTES = 100 * 10**6
_MOST_LINES_BEYOND = 500


def read_yolo(place: Path, images: Listing, options: Options) -> Drawings:
    """An image without a file holds no object, as in YOLO's own training and validation."""
    names, described = options.class_names, place if metadata.is_yaml(place) else None
    field = "yolo" if options.yolo else "images"
    with at_field(field):
        if not options.yolo:
            files, notes = _files_of_split(place, images), tuple[str, ...]()
        else:
            place = metadata.labels_folder(place, images.root) if described else place
            files, notes = find_sidecars(place, ".txt", images, metadata.NAME_FILES)
    stated = names or described or images.described_by or metadata.near(place)
    with at_field("class_names" if names else field):
        classes = metadata.classes_of(stated)
    described = described or (stated if metadata.is_yaml(stated) else None)
    if not classes:
        notes += ("The objects' classes go by their numbers. Give 'class_names' to name them.",)
    chosen = files[: options.limit]
    if bare := [image for image, file in zip(images.images, chosen, strict=False) if not file]:
        notes += (f"With no label file, these count as holding no object: {some_of(bare)}.",)
    with at_field(field):
        read = [or_damaged(_lines, file) if file else [] for file in chosen]
        # The files past `limit` have a say too, so that a small limit does not alter the reading.
        later = (or_damaged(_lines, file) for file in files[len(read) :] if file)
        tried = [*_sound(read), *islice(_sound(later), _MOST_LINES_BEYOND)]
        declared = None if options.yolo_layout else metadata.key_points(described, place)
        layout = decide_layout(tried, options.yolo_layout, declared)
        boxes = decide_boxes(
            (StatedBox(one.place, one.values[:4], (1, 1)) for one in tried if layout.is_box(one)),
            "cxcywh",
            options.box_format,
            "YOLO",
        )
    drawings = [
        or_damaged(_drawing, own, classes, layout, boxes) if isinstance(own, list) else own
        for own in read
    ]
    used = [file for file in (*files, stated, described) if isinstance(file, Path)]
    notes += layout.notes + boxes.notes
    return Drawings(
        drawings, used, notes, (layout.decision, *boxes.reading), tuple(classes.values())
    )


def _files_of_split(described: Path, images: Listing) -> list[Path | None]:
    files = [metadata.label_file(images.root / image) for image in images.images]
    if not any(files):
        raise InputError(
            f"{described}: No image of this split has a label file. That of images/a.jpg is "
            f"labels/a.txt. Choose another 'split', or name {images.root} alone."
        )
    return files


def _drawing(
    lines: list[Line], classes: metadata.Classes, layout: Layout, boxes: BoxReading
) -> Drawing:
    shapes = []
    for line in lines:
        with at_place(line.place):
            shapes.append(_shape(line, classes, layout, boxes))
    return Drawing(tuple(shapes), in_shares=True)


def _sound(read: Iterable[list[Line] | Drawing]) -> Iterator[Line]:
    return chain.from_iterable(own for own in read if isinstance(own, list))


def _lines(file: Path) -> list[Line]:
    lines = []
    for count, text in enumerate(read_text(file, _MOST_BYTES).split("\n"), 1):
        if not (fields := line_fields(text.partition("#")[0])):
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
        lines.append(Line(f"{file}, line {count}", int(number), values))
    return lines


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
