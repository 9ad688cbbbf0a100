"""Objects as an annotation file states them, before they are fitted to an image."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar

import numpy as np

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.core.sample import Box, Ignore
from gapsight.data.listing import folded
from gapsight.data.reduction import Array, Size

P = ParamSpec("P")
T = TypeVar("T")

_FARTHEST = 1e7
_YES = ("1", "1.0", "true", "yes")
_NO = ("0", "0.0", "false", "no", "none", "unspecified", "")


@dataclass(frozen=True, slots=True)
class Shape:
    """An object. Its outline, if it has one, is the union of its polygons, runs and patches."""

    label: str
    box: Box | None = None
    """Without one, the box is that of the outline."""
    polygons: tuple[Array, ...] = ()
    """Each is (N, 2): across and down."""
    runs: str | Array | None = None
    """The lengths of alternate runs outside and inside, column by column, as COCO has them."""
    patches: tuple[tuple[int, int, bytes], ...] = ()
    """The left, the top and the PNG file of small masks."""
    ignore: Ignore | None = None
    resembles: str | None = None

    @property
    def has_outline(self) -> bool:
        return bool(self.polygons or self.patches) or self.runs is not None

    def content(self) -> object:
        runs = self.runs.tolist() if isinstance(self.runs, np.ndarray) else self.runs
        outline = [p.tolist() for p in self.polygons], runs, self.patches
        marks = (self.ignore, self.resembles) if self.ignore or self.resembles else ()
        return self.label, self.box, *outline, *marks


@dataclass(frozen=True, slots=True)
class Drawing:
    """The objects of one image."""

    shapes: tuple[Shape, ...] = ()
    size: Size | None = None
    """The size of the image that they were drawn on, where it is stated."""
    in_shares: bool = False
    """Whether coordinates run from 0 to 1."""
    notes: tuple[str, ...] = ()
    least_height: float = 0
    """Of a detection that counts, in the pixels of the full image."""
    fault: str | None = None
    """Where and how its file is damaged. Nothing is then known of the image."""

    def content(self) -> object:
        """All that it states, for a fingerprint."""
        shapes = [shape.content() for shape in self.shapes]
        # Only where set, so that stored runs still have the fingerprint of their data.
        more = (self.least_height, self.fault) if self.least_height or self.fault else ()
        return self.size, self.in_shares, self.notes, shapes, *more


@dataclass(frozen=True)
class Drawings:
    """A drawing, or None, for each image."""

    of_images: Sequence[Drawing | None]
    files: Sequence[Path]
    notes: tuple[str, ...] = ()
    reading: tuple[Decision, ...] = ()
    declared: tuple[str, ...] = ()
    """The classes that the files list, whether or not any object has them."""

    def labels(self) -> tuple[str, ...]:
        drawn = (shape for one in self.of_images if one for shape in one.shapes)
        return tuple(sorted({shape.label for shape in drawn if shape.ignore != "dont_care"}))

    def with_only(self, drawings: Sequence[Drawing | None]) -> Self:
        return replace(self, of_images=drawings)

    def renamed(self, names: Mapping[str, str]) -> Self:
        new = {folded(old): name for old, name in names.items()}

        def shape(one: Shape) -> Shape:
            resembles = one.resembles and new.get(folded(one.resembles), one.resembles)
            return replace(one, label=new.get(folded(one.label), one.label), resembles=resembles)

        declared = tuple(new.get(folded(name), name) for name in self.declared)
        return replace(self, declared=declared).with_only(
            [one and replace(one, shapes=tuple(map(shape, one.shapes))) for one in self.of_images]
        )


def or_damaged(read: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | Drawing:
    """What `read` makes of one image's annotations, or a drawing that holds their fault."""
    try:
        return read(*args, **kwargs)
    except InputError as error:
        return Drawing(fault=str(error))


def number(text: str, name: str) -> float:
    """A decimal comma will do: no image is wide enough for commas between thousands."""
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = np.nan
    if not abs(value) < _FARTHEST:
        raise InputError(f"Its '{name}' is '{text:.20}'. Write a number.")
    return value


def coordinates(given: Any, what: str) -> Array:
    """The numbers in `given`, in one row."""
    try:
        values = np.asarray(given, np.float64).ravel()
    except (TypeError, ValueError, OverflowError):
        values = np.array([np.nan])
    if not (np.abs(values) < _FARTHEST).all():
        raise InputError(f"Its {what} must be a list of pixel coordinates. Export it again.")
    return values


def flag(given: object, name: str) -> bool:
    """A yes or no, however it is spelt. Left out, it is no."""
    word = str(given).strip().lower()
    if word not in _YES + _NO:
        raise InputError(f"Its '{name}' is '{word[:20]}'. Write 0 or 1.")
    return word in _YES


def polygon(given: Any) -> Array | None:
    """The corners, or None if they are too few to enclose anything."""
    values = coordinates(given, "polygon")
    if len(values) >= 6 and len(values) % 2:
        raise InputError("Its polygon has an odd count of numbers. Give x and y for each corner.")
    return values.reshape(-1, 2) if len(values) >= 6 else None


def box_around(points: Array) -> Box:
    (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
    return left, top, right, bottom


def corners(box: Box) -> Array:
    left, top, right, bottom = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def degenerate_notes(count: int) -> tuple[str, ...]:
    return (f"Polygons with fewer than three corners were skipped: {count}.",) if count else ()
