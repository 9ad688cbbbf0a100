"""What to outline: the foreground, objects of a class, or what boxes and points mark."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gapsight.core.errors import InputError
from gapsight.core.sample import Box
from gapsight.data.reduction import Size, in_words

_Place = tuple[tuple[float, bool], ...]
"""Coordinates, across and down in turn, each with whether it is a percentage of its side."""


@dataclass(frozen=True)
class Prompt:
    """One object, in the pixels of the picture that the models see."""

    box: Box | None = None
    points: tuple[tuple[float, ...], ...] = ()
    caption: str = ""


@dataclass(frozen=True)
class Request:
    classes: tuple[str, ...]
    boxes: tuple[_Place, ...]
    points: tuple[_Place, ...]
    score: float

    @classmethod
    def parse(
        cls,
        classes: Sequence[str],
        boxes: Sequence[str],
        points: Sequence[str],
        score: float,
        foreground: bool = False,
    ) -> "Request":
        if bool(classes) + bool(boxes or points) + foreground != 1:
            raise InputError(
                "Say what to outline: either --class or --foreground, or else --box and --point."
            )
        if points and len(boxes) > 1:
            raise InputError("The points mark one object. Give at most one --box with them.")
        names = {name.strip() for given in classes for name in given.split(",")}
        return cls(
            tuple(sorted(names)),
            tuple(_place(box, "--box", "LEFT,TOP,RIGHT,BOTTOM") for box in boxes),
            tuple(_place(point, "--point", "X,Y") for point in points),
            score,
        )

    @property
    def foreground(self) -> bool:
        return not (self.classes or self.boxes or self.points)

    def marked(self, full_size: Size, size: Size) -> list[Prompt]:
        """The boxes and points, on a picture of `size` that stands for a photo of `full_size`."""
        if not (self.boxes or self.points):
            return []
        boxes = [_in_pixels(box, full_size, size) for box in self.boxes]
        points = tuple(_in_pixels(point, full_size, size) for point in self.points)
        if any(x >= size[1] or y >= size[0] for x, y, *_ in (*boxes, *points)):
            raise InputError(f"A box or point lies outside its {in_words(full_size)} pixels.")
        if any(left >= right or top >= bottom for left, top, right, bottom in boxes):
            raise InputError("A box is empty. Write it as LEFT,TOP,RIGHT,BOTTOM.")
        inside = [(a, b, min(c, size[1]), min(d, size[0])) for a, b, c, d in boxes]
        return [Prompt(box, points) for box in inside] or [Prompt(points=points)]


def _place(text: str, option: str, form: str) -> _Place:
    words = text.strip("[]() ").replace(",", " ").replace(";", " ").split()
    try:
        place = tuple((float(word.removesuffix("%")), word.endswith("%")) for word in words)
    except ValueError:
        place = ()
    if len(place) != len(form.split(",")) or not all(0 <= v < math.inf for v, _ in place):
        raise InputError(f"Write {option} as {form}, in pixels or like 50%, and not as '{text}'.")
    if any(0 < v < 1 for v, _ in place) and all(v <= 1 and not percent for v, percent in place):
        raise InputError(f"{option} {text} is within one pixel. Write shares like 50%.")
    if any(a[1] == b[1] and a[0] >= b[0] for a, b in zip(place, place[2:], strict=False)):
        raise InputError(f"{option} {text} is empty. Write it as {form}.")
    return place


def _in_pixels(place: _Place, full_size: Size, size: Size) -> tuple[float, ...]:
    return tuple(
        value * size[1 - k % 2] / (100 if percent else full_size[1 - k % 2])
        for k, (value, percent) in enumerate(place)
    )
