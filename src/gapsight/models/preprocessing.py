"""From [0, 1] images of any size to a network's input: the real way, and a differentiable copy."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gapsight.core.sample import Box
from gapsight.models.resampling import FILTERS, Axis, resample

Size = tuple[int, int]

_LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Preprocessing:
    resize: int | Size | None = None
    """The short side, or the height and width."""
    crop: Size | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    interpolation: str = "bilinear"
    channels: int | None = None
    """How many the network takes, if that is known."""
    real: Callable[[Image.Image], Tensor] | None = field(default=None, repr=False, compare=False)
    """The publisher's own transform, which has the last word on every verdict."""

    @property
    def input_side(self) -> int | None:
        """The side that large images are shrunk to, if they are."""
        return max(self.resize) if isinstance(self.resize, tuple) else self.resize

    def input_size(self, size: Size) -> Size:
        rows, columns = self._axes(size)
        return rows.kept, columns.kept

    def frame(self, size: Size) -> Box:
        """The part of an image of this size that the network's input spans."""
        (top, bottom), (left, right) = (
            [edge * axis.source / axis.resized for edge in (axis.offset, axis.offset + axis.kept)]
            for axis in self._axes(size)
        )
        return left, top, right, bottom

    def __call__(self, images: Tensor, levels: int | None = None) -> Tensor:
        """The differentiable copy. With `levels`, it rounds and clamps where Pillow does."""
        rows, columns = self._axes((images.shape[-2], images.shape[-1]))
        if any(not axis.source == axis.resized == axis.kept for axis in (rows, columns)):
            images = resample(images, rows, columns, levels)
        return self._normalise(images)

    def exactly(self, images: Tensor, levels: int) -> Tensor:
        """The real preprocessing, for images on the grid of `levels`."""
        # Pillow has no 16-bit colour, and without a resize the copy is the real thing.
        if levels != 255 or (self.real is None and self.resize is None):
            return self(images, levels)
        pixels = (images * 255).round().to("cpu", torch.uint8).permute(0, 2, 3, 1).numpy()
        pictures = [Image.fromarray(one[..., 0] if one.shape[2] == 1 else one) for one in pixels]
        if self.real is not None:
            mode = "L" if self.channels == 1 else "RGB"
            return torch.stack([self.real(one.convert(mode)) for one in pictures]).to(images)
        return self._normalise(torch.stack([self._fit(one) for one in pictures]).to(images) / 255)

    def describe(self) -> str:
        steps = []
        if isinstance(self.resize, tuple):
            steps.append(f"resize to {self.resize[0]} × {self.resize[1]} ({self.interpolation})")
        elif self.resize:
            steps.append(f"resize the short side to {self.resize} ({self.interpolation})")
        if self.crop:
            steps.append(f"crop the central {self.crop[0]} × {self.crop[1]}")
        for verb, values in (("subtract", self.mean), ("divide by", self.std)):
            if values:
                steps.append(f"{verb} ({', '.join(f'{value:g}' for value in values)})")
        return ", ".join(steps) or "none: the model gets [0, 1] images as they are"

    def _axes(self, size: Size) -> tuple[Axis, Axis]:
        if isinstance(self.resize, int):
            resized = tuple(int(self.resize * side / min(size)) for side in size)
        else:
            resized = self.resize or size
        rows, columns = (
            Axis(source, length, _centred(length, kept), kept, self.interpolation)
            for source, length, kept in zip(size, resized, self.crop or resized, strict=True)
        )
        return rows, columns

    def _fit(self, picture: Image.Image) -> Tensor:
        rows, columns = self._axes((picture.height, picture.width))
        resized = picture.resize((columns.resized, rows.resized), FILTERS[self.interpolation])
        left, top = columns.offset, rows.offset
        cropped = resized.crop((left, top, left + columns.kept, top + rows.kept))
        return torch.from_numpy(np.atleast_3d(np.array(cropped))).permute(2, 0, 1)

    def _normalise(self, images: Tensor) -> Tensor:
        if self.channels == 3 and images.shape[1] == 1:
            images = images.expand(-1, 3, -1, -1)
        elif self.channels == 1 and images.shape[1] == 3:
            images = (images * images.new_tensor(_LUMA).view(3, 1, 1)).sum(1, keepdim=True)
        if self.mean:
            images = images - images.new_tensor(self.mean).view(-1, 1, 1)
        if self.std:
            images = images / images.new_tensor(self.std).view(-1, 1, 1)
        return images


def _centred(length: int, kept: int) -> int:
    """Where torchvision's centre crop begins."""
    return round((length - kept) / 2) if kept <= length else -((kept - length) // 2)
