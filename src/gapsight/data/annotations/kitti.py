"""Read KITTI's object labels: a text file for each image, and a line for each object."""

import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.core.sample import Ignore
from gapsight.core.text import read_text
from gapsight.data.annotations.box_formats import BoxReading, StatedBox, decide_boxes
from gapsight.data.annotations.json_files import at_place
from gapsight.data.annotations.shapes import Drawing, Drawings, Shape, number, or_damaged
from gapsight.data.annotations.sidecars import find_sidecars, line_fields
from gapsight.data.listing import Listing
from gapsight.data.options import Difficulty, Options

MOST_KITTI_BYTES = 5 * 10**6

_NUMBERS = ("truncated", "occluded", "alpha", "left", "top", "right", "bottom")
# The 2D part alone; with the 3D box; and with a score.
_COUNTS = (len(_NUMBERS), 14, 15)
_NUMBER = re.compile(r"[-+−]?\.?\d[\d.]*(e[-+]?\d+)?|nan", re.IGNORECASE)
_NEIGHBOURS = {"van": "Car", "person_sitting": "Pedestrian"}


class _Level(NamedTuple):
    least_height: float
    most_occluded: int
    most_truncated: float


_LEVELS: dict[Difficulty, _Level] = {
    "easy": _Level(40, 0, 0.15),
    "moderate": _Level(25, 1, 0.3),
    "hard": _Level(25, 2, 0.5),
}


@dataclass(frozen=True, slots=True)
class _Line:
    label: str
    truncated: float
    occluded: float
    box: StatedBox


def read_kitti(place: Path, images: Listing, options: Options) -> Drawings:
    files, notes = find_sidecars(place, ".txt", images)
    read = [or_damaged(_lines, file) if file else None for file in files[: options.limit]]
    lines = chain.from_iterable(own for own in read if isinstance(own, list))
    boxes = decide_boxes((line.box for line in lines), "xyxy", options.box_format, "KITTI")
    level = _LEVELS[options.difficulty] if options.difficulty else None
    drawings = [_drawing(own, boxes, level) if isinstance(own, list) else own for own in read]
    difficulty = Decision(
        about="difficulty",
        value=options.difficulty or "all objects",
        grounds="stated" if level else "assumed",
        field="difficulty",
    )
    used = [file for file in files if file]
    return Drawings(drawings, used, notes + boxes.notes, (*boxes.reading, difficulty))


def _lines(file: Path) -> list[_Line]:
    lines = []
    for count, text in enumerate(read_text(file, MOST_KITTI_BYTES).split("\n"), 1):
        if fields := line_fields(text):
            with at_place(place := f"{file}, line {count}"):
                lines.append(_line(place, fields))
    return lines


def _line(place: str, fields: list[str]) -> _Line:
    """Other sets in this format have classes of several words."""
    words = next((at for at in range(1, len(fields)) if _NUMBER.fullmatch(fields[at])), 1)
    values = fields[words:]
    if len(values) not in _COUNTS or not all(map(_NUMBER.fullmatch, values)):
        raise InputError(
            f"Write the class and 14 numbers, beginning with {', '.join(_NUMBERS)}, as KITTI's "
            "object labels do."
        )
    truncated, occluded, _, *box = map(number, values, _NUMBERS)
    if not -1 <= truncated <= 2:  # As where a class ends with a number, and shifts the rest.
        raise InputError(
            f"Its 'truncated' is {truncated:g}. Write a share, and no spaces in the class's name."
        )
    return _Line(" ".join(fields[:words]), truncated, occluded, StatedBox(place, box, None))


def _drawing(lines: list[_Line], boxes: BoxReading, level: _Level | None) -> Drawing:
    shapes = []
    for line in lines:
        box, kind = boxes.box(line.box.values), line.label.lower()
        ignore: Ignore | None = "dont_care" if kind == "dontcare" else None
        if level and not ignore and not _is_within(level, line, box[3] - box[1]):
            ignore = "excluded"
        shapes.append(Shape(line.label, box, ignore=ignore, resembles=_NEIGHBOURS.get(kind)))
    return Drawing(tuple(shapes), least_height=level.least_height if level else 0)


def _is_within(level: _Level, line: _Line, height: float) -> bool:
    in_sight = line.occluded <= level.most_occluded and line.truncated <= level.most_truncated
    return in_sight and height > level.least_height
