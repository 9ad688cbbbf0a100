"""Decide once whether a set's long YOLO lines are polygons, or boxes with key points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision, Grounds
from gapsight.data.options import YoloLayout
from gapsight.data.reduction import Array

_BOX_AND_SCORE = 5
_OVERHANG = 0.5  # Boxes may reach past the edge a little, and pixel coordinates reach far past it.
_MOST_CORNERS_CROSSED = 200
_MOST_TRIED = 500
_ASK = "Set 'yolo_layout' in the data to 'pose' or 'polygons'."


@dataclass(frozen=True, slots=True)
class Line:
    place: str
    number: int
    """Of its class."""
    values: list[float]


@dataclass(frozen=True)
class Layout:
    decision: Decision
    length: int | None = None
    """How many numbers a declared line has, less its class and score."""
    notes: tuple[str, ...] = ()

    def is_box(self, line: Line) -> bool:
        return len(line.values) <= _BOX_AND_SCORE or self.decision.value != "polygons"

    def require_fit(self, line: Line) -> None:
        count = len(line.values)
        if self.length and count > _BOX_AND_SCORE and count - self.length not in (0, 1):
            raise InputError(
                f"It has {count} numbers after the class, and a box with key points has "
                f"{self.length} ({self.decision.because}). Correct the line. Or: {_ASK}"
            )


def in_shares(values: Sequence[float]) -> bool:
    return all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values)


def decide_layout(
    lines: Sequence[Line], stated: YoloLayout | None, declared: tuple[Path, int, int] | None
) -> Layout:
    """What is stated, or else what `kpt_shape` declares, or else what the lines fit."""
    if stated:
        return Layout(_decision(stated, "stated"))
    if declared:
        file, points, each = declared
        because = f"{file.name} has kpt_shape: [{points}, {each}]"
        return Layout(_decision("pose", "declared", because), 4 + points * each)
    long = [line for line in lines if len(line.values) > _BOX_AND_SCORE]
    if not long:
        return Layout(_decision("boxes", "tried", "no line has over five numbers after its class"))
    length = len(long[0].values)
    if any(len(line.values) != length for line in long):
        return Layout(_decision("polygons", "tried", "the lines differ in length"))
    long = long[:_MOST_TRIED]
    if not all(np.isfinite(line.values).all() for line in long):
        return Layout(_decision("polygons", "assumed"))  # Reading that line refuses it.

    def mostly(test: Callable[[Array], bool]) -> bool:
        return sum(test(np.array(line.values)) for line in long) >= 0.8 * len(long)

    if mostly(_has_visibility_flags):
        return Layout(_decision("pose", "tried", "every third number is 0, 1 or 2"), length)
    could_be_pose = mostly(_has_points_in_its_box)
    if not could_be_pose and not mostly(_crosses_itself):
        return Layout(_decision("polygons", "tried", "key points would lie outside their box"))
    if not mostly(_is_plain_outline):
        raise InputError(
            f"{long[0].place}: It could be a box with key points, or a polygon. {_ASK} "
            "Or add 'kpt_shape' to data.yaml."
        )
    note = "The YOLO lines are read as polygons. If they hold key points, set 'yolo_layout: pose'."
    return Layout(_decision("polygons", "tried", "their corners run round an area"), notes=(note,))


def _decision(value: YoloLayout, grounds: Grounds, because: str = "") -> Decision:
    return Decision(
        about="YOLO lines", value=value, grounds=grounds, because=because, field="yolo_layout"
    )


def _key_points(values: Array, each: int) -> Array | None:
    """What follows the box in rows of `each`, less a score. None if it does not divide."""
    count, rest = divmod(len(values) - 4, each)
    return values[4 : 4 + count * each].reshape(count, each) if count and rest <= 1 else None


def _has_visibility_flags(values: Array) -> bool:
    points = _key_points(values, 3)
    if points is None or not np.isin(points[:, 2], (0, 1, 2)).all():
        return False
    # A polygon along the image's edge has its share of 0 and 1 too, but never a 2.
    return bool((points[:, 2] == 2).any() or (len(points) > 2 and (points[:, :2] % 1).any()))


def _has_points_in_its_box(values: Array) -> bool:
    centre, size = values[:2], values[2:4]
    if (size <= 0).any() or (np.abs(centre - 0.5) + size / 2 > 0.55).any():
        return False
    for each in (2, 3):
        if (points := _key_points(values, each)) is not None:
            seen = points[points[:, :2].any(1), :2]  # One that is not labelled is at 0, 0.
            inside = (np.abs(seen - centre) <= 0.6 * size).all(1)
            if inside.sum() >= 0.75 * len(seen):
                return True
    return False


def _corners(values: Array) -> Array:
    return values[: len(values) // 2 * 2].reshape(-1, 2)


def _cross(first: Array, second: Array) -> Array:
    product: Array = first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
    return product


def _crosses_itself(values: Array) -> bool:
    starts = _corners(values)
    if len(starts) > _MOST_CORNERS_CROSSED:
        return False
    ends = np.roll(starts, -1, 0)
    edges, origins = (ends - starts)[:, None], starts[:, None]
    parted = _cross(edges, starts - origins) * _cross(edges, ends - origins) < -1e-15
    return bool((parted & parted.T).any())


def _is_plain_outline(values: Array) -> bool:
    """As a corner, a box's width and height stand apart, and its centre lies inside the rest."""
    corners = _corners(values)
    others = np.delete(corners, 1, 0)
    apart = corners[1] - corners[1].clip(others.min(0), others.max(0))
    if np.hypot(*apart) > np.hypot(*np.ptp(others, 0)) / 2 or _crosses_itself(values):
        return False
    edges = np.roll(corners, -1, 0) - corners
    turns = _cross(edges, np.roll(edges, -1, 0))
    return len(corners) > 5 or bool((turns >= -1e-9).all() or (turns <= 1e-9).all())
