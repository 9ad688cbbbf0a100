"""Read YOLO text files: a line for each box or polygon, in shares of the image's sides."""

import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from gapsight.core.errors import InputError, at_field, one_line
from gapsight.core.text import read_text, tidied
from gapsight.data.annotations.json_files import at_place
from gapsight.data.annotations.shapes import Drawing, Drawings, Shape
from gapsight.data.annotations.sidecars import find_sidecars
from gapsight.data.listing import Listing

_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "data.yaml", "data.yml", "dataset.yaml")
_MOST_BYTES, _MOST_NAME_BYTES = 100 * 10**6, 10**6
_DEEPEST = 50
_OVERHANG = 0.5  # Boxes may reach past the edge a little, and pixel coordinates reach far past it.

_Classes = dict[int, str]


def read_yolo(
    place: Path, images: Listing, class_names: Path | Sequence[str] | None, limit: int | None
) -> Drawings:
    with at_field("yolo"):
        files, notes = find_sidecars(place, ".txt", images, _NAME_FILES)
    stated = class_names or _names_near(place)
    with at_field("class_names" if class_names else "yolo"):
        classes = _read_names(stated) if isinstance(stated, Path) else dict(enumerate(stated or ()))
    if not classes:
        notes += ("The objects' classes go by their numbers. Give 'class_names' to name them.",)
    with at_field("yolo"):
        drawings = [_drawing(file, classes) if file else None for file in files[:limit]]
    used = [file for file in (*files, stated) if isinstance(file, Path)]
    return Drawings(drawings, used, notes)


def _names_near(place: Path) -> Path | None:
    for folder in (place, *place.parents[:2]):
        there = {file.name.lower(): file for file in folder.glob("*")}
        if found := next((there[name] for name in _NAME_FILES if name in there), None):
            return found
    return None


def _read_names(file: Path) -> _Classes:
    text = read_text(file, _MOST_NAME_BYTES)
    if file.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(tidied(line) for line in text.split("\n") if line.strip()))
    if max(accumulate((c in "[{") - (c in "]}") for c in text), default=0) > _DEEPEST:
        raise InputError(f"{file} nests lists over {_DEEPEST} deep. Check its brackets.")
    try:  # This loader leaves every value as text, so a class called "no" keeps its name.
        content: Any = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{file}, line {mark.line + 1}" if mark else file
        raise InputError(f"{place}: This is not YAML ({one_line(error)}). Correct it.") from None
    names = content.get("names") if isinstance(content, dict) else None
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        re.fullmatch("[0-9]{1,9}", number) and isinstance(name, str)
        for number, name in names.items()
    ):
        raise InputError(f"{file} lists no class names. Write them as 'names: [person, car]'.")
    return {int(number): tidied(name) for number, name in names.items()}


def _drawing(file: Path, classes: _Classes) -> Drawing:
    shapes = []
    for number, line in enumerate(read_text(file, _MOST_BYTES).split("\n"), 1):
        if fields := _fields(line.partition("#")[0]):
            with at_place(f"{file}, line {number}"):
                shapes.append(_shape(fields, classes))
    return Drawing(tuple(shapes), in_shares=True)


def _fields(line: str) -> list[str]:
    """Commas are decimal marks where something else parts the numbers."""
    fields = [field.strip(',"') for field in line.replace(";", " ").split()]
    if len(fields) < 5:
        fields = [field.strip('"') for field in line.replace(";", " ").replace(",", " ").split()]
    return [field.replace(",", ".") for field in fields if field]


def _shape(fields: list[str], classes: _Classes) -> Shape:
    try:
        number, *values = map(float, fields)
    except ValueError:
        number, values = -1.0, []
    if len(values) < 4 or number < 0 or not number.is_integer():
        raise InputError(
            "Write 'class x y width height' for a box, or 'class x1 y1 x2 y2 x3 y3 ...' for a "
            "polygon, with the class as a number."
        )
    if classes and number not in classes:
        raise InputError(
            f"The class {number:g} is not among the {len(classes)} names, which count from 0. "
            "Check 'class_names'."
        )
    if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
        raise InputError(
            "Coordinates must be shares of the image's width and height, from 0 to 1. "
            "Divide pixels by those, and leave out key points."
        )
    label = classes.get(int(number)) or str(int(number))
    points = np.reshape(values[: len(values) // 2 * 2], (-1, 2))  # A last, odd one is a score.
    if len(points) > 2:
        return Shape(label, polygons=(points,))
    x, y, width, height = values[0], values[1], abs(values[2]), abs(values[3])
    return Shape(label, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
