"""Cues that are laid over a photo: marks found in the data, and probes."""

import math
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from gapsight.changes import Overlay
from gapsight.changes.colour import luma
from gapsight.changes.filling import filled
from gapsight.changes.planes import gaussian, resized
from gapsight.core.fields import SuitePath
from gapsight.core.rounding import round_to_levels
from gapsight.core.spec import Spec
from gapsight.cues.base import Candidate, Photo

_SOFT_GRADIENT = 0.03
_SPREAD_OF_CONTROL = 0.02


class Anchor(Spec):
    """What a mark stands still against, in photos of any size."""

    relative_to: Literal["view", "image", "pixels"]
    corner: str | None = None
    """With it, the canvas is a square in that corner. Else it spans the view or the image."""
    pixels: int = 0
    """The side of that square in the file's pixels, where it does not grow with the photo."""

    def placement(self) -> dict[str, Any]:
        """The fields that make `overlay` lay a picture of the canvas where the canvas was."""
        size = {"size": 1} if self.corner and not self.pixels else {}
        return {"place": self.corner or "original", "relative_to": self.relative_to, **size}

    def cut(self, photo: Photo, planes: Tensor) -> Tensor:
        """The canvas, from (C, H, W) planes of the photo's size."""
        if self.corner is None:
            return photo.in_view(planes) if self.relative_to == "view" else planes
        height, width = photo.sample.size
        side = min(height, width)
        if self.pixels:
            side = max(1, round(self.pixels * height / (photo.sample.full_size or (height,))[0]))
        # A negative padding cuts.
        across, down = (0, side - width), (0, side - height)
        across = across[::-1] if "right" in self.corner else across
        down = down[::-1] if "bottom" in self.corner else down
        return F.pad(planes, (*across, *down))

    def canvas(self, photo: Photo, size: tuple[int, int]) -> Tensor:
        return resized(self.cut(photo, photo.image)[None], size)[0].expand(3, -1, -1)


def edges_of(canvases: Tensor) -> Tensor:
    """(N, 6, H, W): the direction of fine edges in lightness and colour, whatever their strength.

    Slow slopes, such as a sky's, are taken out: many photos share those.
    """
    red, green, blue = canvases.split(1, dim=1)
    planes = torch.cat([luma(canvases), (red - green) / 2, (blue - (red + green) / 2) / 2], dim=1)
    slopes = torch.cat(torch.gradient(planes, dim=(2, 3)), dim=1)
    slopes = slopes / (slopes.square().sum(1, keepdim=True) + _SOFT_GRADIENT**2).sqrt()
    return slopes - local_mean(slopes, 9)


def local_mean(planes: Tensor, side: int) -> Tensor:
    for kernel in ((1, side), (side, 1)):
        padding = kernel[0] // 2, kernel[1] // 2
        planes = F.avg_pool2d(planes, kernel, 1, padding, count_include_pad=False)
    return planes


def likeness(edges: Tensor, template: Tensor) -> Tensor:
    """(N,): the cosine between each photo's edges and the template's, where that has any."""
    held = (template != 0).any(0)
    return F.cosine_similarity(edges[:, :, held].flatten(1), template[:, held].flatten()[None])


class _Laid(Candidate):
    adding_control: ClassVar[str] = "a plain patch of the same shape"
    removing_control: ClassVar[str] = "the same shape painted out elsewhere"

    def footprint(self, photo: Photo) -> Tensor:
        """The opacity that the overlay has on each pixel."""
        black = torch.zeros_like(photo.image[:1])
        return 1 - (self.adding.of(photo, black + 1) - self.adding.of(photo, black))[0]

    def control_of_adding(self, photo: Photo) -> Tensor:
        # Blurred, or a control for writing could still be read.
        sigma = _SPREAD_OF_CONTROL * min(photo.sample.size)
        ink = gaussian(
            self.footprint(photo)[None, None], torch.tensor([sigma]), math.ceil(3 * sigma)
        )
        plain = photo.image.lerp(photo.image.mean((1, 2), keepdim=True), ink[0].clamp(0, 1))
        return round_to_levels(plain, photo.sample.levels)

    def control_of_removing(self, photo: Photo) -> Tensor:
        shape = self.footprint(photo) > 0
        height, width = shape.shape
        steps = [(height // part, width // part) for part in (8, 4)]
        moved = [shape.flip(1), shape.flip(0), *(shape.roll(step, (0, 1)) for step in steps)]
        apart = min(moved, key=lambda other: round(float(other[shape].float().mean()), 1))
        painted = filled(photo.image[None], (apart & ~shape)[None, None])[0]
        return round_to_levels(painted, photo.sample.levels)


class Mark(_Laid):
    """Something that stands at the same place in photos of a class."""

    family: Literal["overlay"] = "overlay"
    anchor: Anchor
    template: SuitePath
    """Its edges on the canvas."""
    box: tuple[float, float, float, float]
    """In shares of the model's view, in a photo that shows it clearly."""
    like_an_object: bool = False
    """Whether it lies in the middle, and is solid or differs from photo to photo."""

    @property
    def picture(self) -> SuitePath | None:
        assert isinstance(self.adding.change, Overlay)
        return self.adding.change.image

    def score(self, photo: Photo) -> float:
        template = load_file(self.template)["edges"]
        canvas = self.anchor.canvas(photo, (template.shape[1], template.shape[2]))
        return float(likeness(edges_of(canvas[None]), template))

    def hidden(self, photo: Photo) -> Tensor:
        # With a wide margin: any remnant would pass for another difference between the classes.
        side = min(photo.sample.size) // 14 * 2 + 1
        holes = local_mean((self.footprint(photo) > 0).float()[None, None], side) > 0
        return round_to_levels(filled(photo.image[None], holes)[0], photo.sample.levels)


class Probe(_Laid):
    """A cue that has misled other models, and need not be in the photos at all."""

    family: Literal["probe"] = "probe"
    depicts: tuple[str, ...] = ()
    """Words for classes that it really is a picture of."""

    def score(self, photo: Photo) -> float:
        return 0
