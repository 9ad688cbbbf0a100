"""Cues that are laid over a photo: marks found in the data, and probes."""

from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from gapsight.changes import Overlay
from gapsight.changes.filling import filled
from gapsight.changes.planes import resized
from gapsight.core.fields import SuitePath
from gapsight.core.rounding import round_to_levels
from gapsight.core.spec import Spec
from gapsight.cues.base import Candidate, Photo

_OPPONENTS = torch.tensor([[0.299, 0.587, 0.114], [0.5, -0.5, 0], [-0.25, -0.25, 0.5]])
_SOFT_STEP = 0.06
_JITTER = 2
_SPREAD_OF_CONTROL = 0.03


class Anchor(Spec):
    """What a mark stands still against, in photos of any size."""

    relative_to: Literal["view", "image", "pixels"]
    corner: str | None = None
    """The canvas is a square there, or at the `centre`. Without it, it spans the view or image."""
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
        across = _padding(side - width, "left" in self.corner, "right" in self.corner)
        down = _padding(side - height, "top" in self.corner, "bottom" in self.corner)
        return F.pad(planes, (*across, *down))

    def canvas(self, photo: Photo, size: tuple[int, int]) -> Tensor:
        return resized(self.cut(photo, photo.image)[None], size)[0].expand(3, -1, -1)


def _padding(missing: int, at_start: bool, at_end: bool) -> tuple[int, int]:
    before = 0 if at_start else missing if at_end else missing // 2
    return before, missing - before


def edges_of(canvases: Tensor) -> Tensor:
    """(N, 6, H, W): the direction of fine edges in lightness and colour, whatever their strength.

    Slow slopes, such as a sky's, are taken out: many photos share those.
    """
    planes = (_OPPONENTS @ canvases.flatten(2)).view_as(canvases)
    slopes = planes.new_zeros(len(planes), 6, *planes.shape[2:])
    torch.sub(planes[:, :, 2:], planes[:, :, :-2], out=slopes[:, :3, 1:-1])
    torch.sub(planes[..., 2:], planes[..., :-2], out=slopes[:, 3:, :, 1:-1])
    slopes *= (slopes.square().sum(1, keepdim=True) + _SOFT_STEP**2).rsqrt()
    return slopes.sub_(local_mean(slopes, 9))


def local_mean(planes: Tensor, side: int) -> Tensor:
    """Over a square around each pixel. As two products, it is many times faster than pooling."""
    down, across = (
        F.normalize(torch.ones(n, n).triu(-(side // 2)).tril(side // 2), p=1)
        for n in planes.shape[-2:]
    )
    return down @ (planes @ across.T)


def aligned(edges: Tensor, template: Tensor, reach: int = _JITTER) -> tuple[Tensor, Tensor]:
    """Each photo's best match with the template, where that has edges, within `reach` pixels.

    Gives the (N,) cosines, and the (N, 2) steps down and across at which they are found.
    """
    rows, columns = (template != 0).any(0).nonzero().unbind(1)
    steps = torch.cartesian_prod(*[torch.arange(-reach, reach + 1)] * 2)
    padded = F.pad(edges, [reach] * 4)
    width, wanted = padded.shape[3], F.normalize(template[:, rows, columns].flatten(), dim=0)
    places, flat = (rows + reach) * width + columns + reach, padded.flatten(2)
    cosines = [
        F.normalize(flat.index_select(2, places + down * width + across).flatten(1)) @ wanted
        for down, across in steps.tolist()
    ]
    best = torch.stack(cosines).max(0)
    return best.values, steps[best.indices]


def shifted(planes: Tensor, down: int, across: int) -> Tensor:
    """(C, H, W) planes, read that many pixels farther on. Their borders repeat."""
    rows, columns = (
        (torch.arange(length) + step).clamp(0, length - 1)
        for length, step in zip(planes.shape[1:], (down, across), strict=True)
    )
    return planes.index_select(1, rows).index_select(2, columns)


class _Laid(Candidate):
    adding_control: ClassVar[str] = "a plain patch of the same shape"
    removing_control: ClassVar[str] = "the same shape painted out elsewhere"

    def footprint(self, photo: Photo) -> Tensor:
        """The opacity that the overlay has on each pixel."""
        black = torch.zeros_like(photo.image[:1])
        return 1 - (self.adding.of(photo, black + 1) - self.adding.of(photo, black))[0]

    def control_of_adding(self, photo: Photo) -> Tensor:
        # Blurred, or a control for writing could still be read.
        side = int(_SPREAD_OF_CONTROL * min(photo.sample.size)) * 2 + 1
        ink = local_mean(self.footprint(photo), side).clamp(0, 1)
        plain = photo.image.lerp(photo.image.mean((1, 2), keepdim=True), ink)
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
    central: bool = False
    like_an_object: bool = False
    """Whether it lies in the middle, and is solid or differs from photo to photo."""

    @property
    def picture(self) -> SuitePath | None:
        assert isinstance(self.adding.change, Overlay)
        return self.adding.change.image

    def score(self, photo: Photo) -> float:
        template = load_file(self.template)["edges"]
        canvas = self.anchor.canvas(photo, (template.shape[1], template.shape[2]))
        return float(aligned(edges_of(canvas[None]), template)[0])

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
