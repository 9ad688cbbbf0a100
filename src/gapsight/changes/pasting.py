"""Where a picture with transparency goes in an image, and how it is laid there."""

from abc import abstractmethod
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from pydantic import AfterValidator, BeforeValidator, PlainSerializer, TypeAdapter, model_validator
from scipy import signal
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import like
from gapsight.changes.pictures import CutOut
from gapsight.changes.planes import region_boxes, resized, scaled
from gapsight.changes.words import place
from gapsight.core.errors import InputError
from gapsight.core.fields import Share
from gapsight.core.sample import Box
from gapsight.core.scene import Scene
from gapsight.core.space import Range
from gapsight.core.spec import refuse_field

_SEARCHED_SIZE = 0.1, 0.25
_SHARE = TypeAdapter(Share)
_FITTING_SIDE = 64
_FITS = 0.01
"""A place fits if it shows all but this much of what the best place shows."""


def _pair(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else (_SHARE.validate_python(given),) * 2


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise InputError("Give the lower end first.")
    return ends


def _spaced(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    return given.lower().replace("_", " ").replace("-", " ").replace("center", "centre")


Span = Annotated[
    tuple[Share, Share],
    BeforeValidator(_pair, json_schema_input_type=Share | tuple[Share, Share]),
    AfterValidator(_rising),
    PlainSerializer(lambda ends: ends[0] if ends[0] == ends[1] else ends),
]
"""One exact share, or the two ends of a range for the search."""

Place = Annotated[
    Literal[
        "top left", "top", "top right",
        "left", "centre", "right",
        "bottom left", "bottom", "bottom right",
        "original",
    ],
    BeforeValidator(_spaced),
]  # fmt: skip


class Placed(Change):
    """A change that happens where a picture lies. The search chooses what is not stated."""

    box: tuple[Share, Share, Share, Share] | None = None
    """Left, top, right and bottom. The whole picture is stretched over it."""
    place: Place | None = None
    """A corner or a side. `original` stretches the whole picture over the whole view."""
    size: Span | None = None
    """1 is as large as fits, with the picture's own proportions."""
    x: Span | None = None
    """From 0, at the left edge, to 1, at the right edge."""
    y: Span | None = None
    relative_to: Literal["view", "image", "pixels"] = "view"
    """What places and sizes are shares of: the part that the model sees, or the whole image.

    `pixels` places it in the whole image too, but at its own size, pixel for pixel.
    """

    @model_validator(mode="after")
    def _placed_once(self) -> Self:
        ruled_out = {"box": ("place", "size", "x", "y"), "place": ("x", "y")}
        if self.place == "original":
            ruled_out["place"] += ("size",)
        for name, others in ruled_out.items():
            for other in others:
                if getattr(self, name) and getattr(self, other):
                    refuse_field((other,), f"'{name}' says this already. Remove one of the two.")
        if self.relative_to == "pixels" and (self.size or self._fixed_box):
            refuse_field(("relative_to",), "With 'pixels' a picture keeps its size. State none.")
        if self.box and (self.box[0] >= self.box[2] or self.box[1] >= self.box[3]):
            refuse_field(("box",), "Give left, top, right and bottom, as in [0.7, 0.7, 1, 1].")
        if self.size and not self.size[0]:
            refuse_field(("size",), "At size 0 nothing would show. Give a share above 0.")
        return self

    @abstractmethod
    def _picture(self, values: Values) -> CutOut: ...

    @property
    def _searched_size(self) -> tuple[float, float]:
        return _SEARCHED_SIZE

    @property
    def _fixed_box(self) -> Box | None:
        return (0, 0, 1, 1) if self.place == "original" else self.box

    def _placing(self) -> dict[str, Range]:
        if self._fixed_box:
            return {}
        x, y = self.x or (0, 1), self.y or (0, 1)
        if self.place:
            across = 0 if "left" in self.place else 1 if "right" in self.place else 0.5
            down = 0 if "top" in self.place else 1 if "bottom" in self.place else 0.5
            x, y = (across, across), (down, down)
        ranges = {"x": Range.manner(*x), "y": Range.manner(*y)}
        if self.relative_to == "pixels":
            return ranges
        return {"size": Range.manner(*self.size or self._searched_size), **ranges}

    def _laid(self, single: Scene, values: Values) -> tuple[Tensor, Box]:
        """The picture for a scene of one image, and the box in pixels that it is to fill."""
        (picture, own_size), bounds = self._picture(values), self._bounds(single)
        start, end = np.array(bounds[:2]), np.array(bounds[2:])
        if box := self._fixed_box:
            return picture, _box(*(start + np.reshape(box, (2, 2)) * (end - start)))
        if self.relative_to == "pixels":
            reduction = np.divide(single.size, single.samples[0].full_size or single.size)
            sides = (np.array(own_size) * reduction)[::-1]
        else:
            picture = picture if self.size else _trimmed(picture)
            sides = np.array([picture.shape[2], picture.shape[1]])
            sides = sides * ((end - start) / sides).min() * float(values["size"])
        if not (single.whole or self.place or self.x or self.y):
            region = np.reshape(region_boxes(single)[0].tolist(), (2, 2))
            start, end = region.clip(start, end)
        corner = start + (end - start - sides) * [float(values["x"]), float(values["y"])]
        return picture, _box(corner, corner + sides)

    def _bounds(self, scene: Scene) -> Box:
        return scene.view if self.relative_to == "view" else (0, 0, scene.size[1], scene.size[0])

    def _where(self, values: Values) -> str:
        """` at the top left`, or nothing for a picture that spans it all."""
        if not (box := self._fixed_box):
            sides = np.array(self._picture(values).full_size[::-1])
            sides = sides / sides.max() * float(values.get("size", 0))
            middle = sides / 2 + (1 - sides) * [float(values["x"]), float(values["y"])]
            return f" at the {self.place or place(*middle)}"
        if box == (0, 0, 1, 1):
            return ""
        return f" at the {place((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)}"


def layer(picture: Tensor, box: Box, size: tuple[int, int]) -> Tensor:
    """(4, *size): an RGBA picture stretched over `box`, with its colours times its opacity."""
    left, top, right, bottom = (round(edge) for edge in box)
    # Multiplied first, or the colour under transparent pixels would bleed into the edges.
    weighted = torch.cat([picture[:3] * picture[3:], picture[3:]])
    fitted = resized(weighted[None], (max(1, bottom - top), max(1, right - left)))[0]
    canvas = picture.new_zeros(4, *size)
    shown = fitted[:, max(0, -top) : max(0, size[0] - top), max(0, -left) : max(0, size[1] - left)]
    top, left = max(0, top), max(0, left)
    canvas[:, top : top + shown.shape[1], left : left + shown.shape[2]] = shown
    return canvas


def paste(image: Tensor, picture: Tensor, box: Box) -> Tensor:
    """A (C, H, W) image under an RGBA picture that is stretched over `box`."""
    laid = layer(picture, box, (image.shape[1], image.shape[2])).to(image)
    return image * (1 - laid[3:]) + like(laid[None, :3], image[None])[0]


def slid_into(region: Tensor, bounds: Box, picture: Tensor, box: Box) -> Box:
    """`box`, moved to the nearest place where the most of the picture shows.

    It shows where it lies both in the (H, W) region and within `bounds`.
    """
    size = region.shape[0], region.shape[1]
    coarse = scaled(size, min(1, _FITTING_SIDE / max(size)))
    step = np.array(size[::-1]) / coarse[::-1]
    seen = layer(torch.ones(4, 1, 1), bounds, size)[3] * region.cpu()
    room = resized(seen[None, None], coarse)[0, 0].numpy()
    corners = np.reshape(box, (2, 2))
    shape = layer(picture, _box(*corners / step), coarse)[3].numpy()
    shown = signal.correlate(room, shape, "full", "fft")
    moves = (np.argwhere(shown >= shown.max() * (1 - _FITS)) - np.array(coarse) + 1)[:, ::-1]
    return _box(*(corners + moves[np.square(moves).sum(1).argmin()] * step))


def _trimmed(picture: Tensor) -> Tensor:
    rows, columns = ((picture[3] > 0).any(axis).nonzero()[:, 0] for axis in (1, 0))
    return picture[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _box(start: Any, end: Any) -> Box:
    return float(start[0]), float(start[1]), float(end[0]), float(end[1])
