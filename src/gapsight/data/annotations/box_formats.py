"""Decide once what the four numbers of a set's boxes mean."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from math import isclose

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.core.sample import Box
from gapsight.data.options import BoxFormat
from gapsight.data.reduction import Size

_MOST_TRIED = 500
_ENOUGH_OVERHANGS = 3  # A few boxes may well reach past the edge.
_SLACK = 0.02
_WORDS: dict[BoxFormat, str] = {
    "xywh": "left, top, width and height",
    "xyxy": "left, top, right and bottom",
    "cxcywh": "the centre, width and height",
}


@dataclass(frozen=True)
class StatedBox:
    """Four numbers, and what else their file says that they should agree with."""

    place: str
    values: Sequence[float]
    image: Size | None
    """In the units of `values`."""
    outline: Box | None = None
    area: object = None

    def fits(self, box_format: BoxFormat) -> bool:
        left, top, right, bottom = _sides(self.values, box_format)
        if self.image is None:
            return left < right and top < bottom
        height, width = self.image
        across = -_SLACK <= left / width < right / width <= 1 + _SLACK
        return across and -_SLACK <= top / height < bottom / height <= 1 + _SLACK

    def is_confirmed(self, box_format: BoxFormat) -> bool:
        box = left, top, right, bottom = _sides(self.values, box_format)
        if self.outline:
            slack = 1 + 0.05 * max(right - left, bottom - top)
            return all(abs(a - b) <= slack for a, b in zip(box, self.outline, strict=True))
        area = self.area if isinstance(self.area, int | float) and 0 < self.area < 1e15 else -1
        return isclose((right - left) * (bottom - top), area, rel_tol=1e-3)


@dataclass(frozen=True)
class BoxReading:
    format: BoxFormat
    reading: tuple[Decision, ...]
    notes: tuple[str, ...] = ()

    def box(self, values: Sequence[float]) -> Box:
        left, top, right, bottom = _sides(values, self.format)
        return min(left, right), min(top, bottom), max(left, right), max(top, bottom)


def decide_boxes(
    given: Iterable[StatedBox], usual: BoxFormat, stated: BoxFormat | None, standard: str
) -> BoxReading:
    """The stated format, or else the standard's own. Asks if the boxes fit only another."""
    boxes = list(islice(given, _MOST_TRIED))
    _require_pixels(boxes, standard)
    if stated:
        return BoxReading(
            stated, (Decision(about="boxes", value=stated, grounds="stated", field="box_format"),)
        )
    notes: tuple[str, ...] = ()
    doubtful = [box for box in boxes if not box.is_confirmed(usual)]
    overhanging = [box for box in doubtful if not box.fits(usual)]
    for other in _WORDS:
        confirmed = [box for box in doubtful if box.is_confirmed(other)]
        is_confirmed = len(confirmed) > len(boxes) / 2
        fits_better = len(overhanging) > len(boxes) / 4 and all(box.fits(other) for box in boxes)
        if not is_confirmed and not fits_better:
            continue
        question = (
            f"Its box fits as {_WORDS[other]}, and {standard} has {_WORDS[usual]}. Set "
            f"'box_format' in the data: '{other}' for the first, or '{usual}' for the second."
        )
        if is_confirmed or len(overhanging) >= _ENOUGH_OVERHANGS:
            raise InputError(f"{(confirmed if is_confirmed else overhanging)[0].place}: {question}")
        notes = notes or (f"A box reaches past its image, in {overhanging[0].place}. {question}",)
    because = f"as {standard} has them"
    decision = Decision(
        about="boxes", value=usual, grounds="declared", because=because, field="box_format"
    )
    return BoxReading(usual, (decision,) if boxes else (), notes)


def _require_pixels(boxes: list[StatedBox], standard: str) -> None:
    tiny = (
        max(box.values) <= 1 and any(value % 1 for value in box.values) and box.image != (1, 1)
        for box in boxes
    )
    if boxes and all(tiny):
        raise InputError(
            f"{boxes[0].place}: Every box lies within the first pixel, so they seem to be in "
            f"shares of the image. {standard} has pixels: multiply them by its width and height."
        )


def _sides(values: Sequence[float], box_format: BoxFormat) -> Box:
    x, y, width, height = values
    if box_format == "xyxy":
        return x, y, width, height
    if box_format == "xywh":
        return x, y, x + width, y + height
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
