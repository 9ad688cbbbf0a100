"""Fit the objects that were drawn on an image to the sample made from it."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.sample import Annotation, Box, Sample
from gapsight.data.annotations.outlines import draw, require_drawable
from gapsight.data.annotations.shapes import Drawing, Shape, box_around, corners
from gapsight.data.decode import AS_STORED, Turn, stored_turn, turned
from gapsight.data.faults import raise_if_passing
from gapsight.data.reduction import Size, by_area, in_words

_FINEST = 4  # A polygon on a reduced copy is drawn this many times as fine, and then averaged.


class _Outlined(Annotation):
    """Its mask is drawn at each use, since a crowded image's masks would fill the memory."""

    __slots__ = ("_draw",)
    _draw: Callable[[], Tensor]

    @classmethod
    def of(cls, plain: Annotation, draw_mask: Callable[[], Tensor]) -> Annotation:
        made = object.__new__(cls)
        object.__setattr__(made, "_draw", draw_mask)
        for name in {field.name for field in fields(plain)} - {"mask"}:
            object.__setattr__(made, name, getattr(plain, name))
        return made

    def __getattr__(self, name: str) -> Tensor:
        if name != "mask":
            raise AttributeError(name)
        return self._draw()


@dataclass(frozen=True)
class _Frame:
    """The image that the objects were drawn on, and the way from it to the sample."""

    drawn: Size
    turn: Turn
    size: Size
    in_shares: bool

    @property
    def unit(self) -> Size:
        return (1, 1) if self.in_shares else self.drawn

    def annotation(self, shape: Shape) -> Annotation | None:
        require_drawable(shape, self.drawn, np.divide(self.drawn, self.unit)[::-1])
        if (box := shape.box or self._box_of_outline(shape)) is None:
            return None
        shares = corners(box) / self.unit[::-1]
        transpose, down, across = self.turn
        shares = shares[:, ::-1] if transpose else shares
        shares = np.where(np.array([across, down]) < 0, 1 - shares, shares)
        box = box_around((shares.clip(0, 1) * self.size[::-1]).round(6))
        plain = Annotation(shape.label, box, ignore=shape.ignore, resembles=shape.resembles)
        return _Outlined.of(plain, partial(self._mask, shape)) if shape.has_outline else plain

    def _box_of_outline(self, shape: Shape) -> Box | None:
        if shape.runs is None and not shape.patches:
            return box_around(np.concatenate(shape.polygons))
        plane = draw(shape, self.drawn, np.ones(2))
        rows, columns = np.flatnonzero(plane.any(1)), np.flatnonzero(plane.any(0))
        return (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if len(rows) else None

    def _mask(self, shape: Shape) -> Tensor:
        canvas = self.drawn
        if shape.runs is None and not shape.patches:
            height, width = self.size[::-1] if self.turn[0] else self.size
            if not height <= canvas[0] <= _FINEST * height:
                fineness = 1 if canvas[0] < height else _FINEST
                canvas = fineness * height, fineness * width
        plane = turned(draw(shape, canvas, np.divide(canvas, self.unit)[::-1]), self.turn)
        plane = plane if plane.shape == self.size else by_area(plane, self.size)
        return torch.from_numpy(np.array(plane, np.float32, order="C")).clamp_(0, 1)


def with_objects(
    sample: Sample, drawing: Drawing | None, file: Path | Image.Image | None
) -> Sample:
    """`sample` with all of its objects, or with none and a note that says why.

    `file` holds the orientation tag, if there can be one.
    """
    if drawing is None:
        return replace(sample, notes=(*sample.notes, "There are no annotations for this image."))
    try:
        if drawing.fault:
            raise InputError(drawing.fault)
        frame, notes = _frame(drawing, sample, file)
        objects = tuple(filter(None, map(frame.annotation, drawing.shapes)))
    except InputError as error:
        raise_if_passing(error)
        left_out = f"The annotations were left out. {error}"
        return replace(sample, notes=(*sample.notes, *drawing.notes, left_out))
    notes = (*sample.notes, *drawing.notes, *notes)
    least = drawing.least_height * sample.size[0] / (sample.full_size or sample.size)[0]
    return replace(sample, objects=objects, negative=not objects, least_height=least, notes=notes)


def _frame(
    drawing: Drawing, sample: Sample, file: Path | Image.Image | None
) -> tuple[_Frame, tuple[str, ...]]:
    upright = sample.full_size or sample.size
    drawn = drawing.size or upright
    frame = _Frame(drawn, AS_STORED, sample.size, drawing.in_shares)
    if not drawing.shapes:
        return frame, ()
    if not (drawing.size or drawing.in_shares):
        _require_inside(drawing, upright)
    resized = f"The annotations are for {in_words(drawn)} pixels, and were scaled to the image."
    if _same_proportions(drawn, upright):
        notes: tuple[str, ...] = () if drawn == upright else (resized,)
        # Finding a PNG's tag means decoding it again, and cameras write no PNG files.
        is_png = isinstance(file, Path) and file.suffix.lower() == ".png"
        if file and not is_png and stored_turn(file) != AS_STORED:
            notes += ("The photo has an orientation tag. Its annotations are read as upright.",)
        return frame, notes
    turn = stored_turn(file) if file else AS_STORED
    if not turn[0] or not _same_proportions(drawn, upright[::-1]):
        raise InputError(
            f"They are for {in_words(drawn)} pixels, and the image has {in_words(upright)}. "
            "Check that it is the image that they were drawn on."
        )
    if _overhangs(drawing, drawn) and not _overhangs(drawing, drawn[::-1]):
        note = "The annotations state the stored size, but fit only the upright photo."
        if all(shape.runs is None for shape in drawing.shapes):
            return replace(frame, drawn=drawn[::-1]), (note,)
    note = "The annotations have the size of the photo as it is stored, and were turned with it."
    return replace(frame, turn=turn), (note,)


def _require_inside(drawing: Drawing, size: Size) -> None:
    """Where no size is stated, only this shows that the image was reduced since."""
    for shape in drawing.shapes:
        if shape.box and (shape.box[0] > size[1] or shape.box[1] > size[0]):
            raise InputError(
                f"A box of '{shape.label}' lies outside the image, which has {in_words(size)} "
                "pixels. Check that it is the image that they were drawn on."
            )


def _same_proportions(first: Size, second: Size) -> bool:
    """Within the rounding of one side."""
    return abs(first[0] * second[1] - first[1] * second[0]) <= max(*first, *second)


def _overhangs(drawing: Drawing, size: Size) -> bool:
    points = [corners(shape.box) for shape in drawing.shapes if shape.box]
    points += [outline for shape in drawing.shapes for outline in shape.polygons]
    return any((one > 1.02 * np.array(size[::-1])).any() for one in points)
