"""From [0, 1] images of any size to a network's input: the real way, and a differentiable copy."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gapsight.core.sample import Box
from gapsight.models.resampling import FILTERS, OPENCV, Axis, resample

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
    longest: int | None = None
    """A bound on the long side, where `resize` is the short one."""
    crop_rounds_down: bool = False
    letterbox: Size | None = None
    fill: int = 114
    align: str = "centre"
    bgr: bool = False
    scale: float = 1
    channels_last: bool = False
    """The model applies this as it calls the network. All else sees (N, C, H, W)."""
    guessed: bool = False
    """Whether `resize` is merely the size that a file declares."""
    faithful: bool = True
    """Whether the copy agrees with `real`."""
    faithful_values: bool = True
    """Whether it does so on flat images, where resizing and cropping have no say."""

    @property
    def input_side(self) -> int | None:
        """The side that large images are shrunk to, if they are."""
        size = self.letterbox or self.resize
        return max(size) if isinstance(size, tuple) else size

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
            # OpenCV rounds once, at the end.
            once = self.interpolation == OPENCV
            images = resample(images, rows, columns, None if once else levels)
            if once and levels:
                images = images + ((images * levels + 0.5).floor() / levels - images).detach()
            if self.letterbox:
                inside = _inside(rows, images.device)[:, None] & _inside(columns, images.device)
                images = images.where(inside, self.fill / 255)
        return self.normalise(images)

    def exactly(self, images: Tensor, levels: int) -> Tensor:
        """The real preprocessing, for images on the grid of `levels`."""
        # Pillow has no 16-bit colour, and where it does no resizing the copy is the real thing.
        by_pillow = self.input_side is not None and self.interpolation != OPENCV
        if levels != 255 or (self.real is None and not by_pillow):
            return self(images, levels)
        pixels = (images * 255).round_().to("cpu", torch.uint8).numpy()
        # Pillow interleaves planes faster than NumPy does.
        bands = "L" if images.shape[1] == 1 else "RGB"
        pictures = [Image.merge(bands, list(map(Image.fromarray, one))) for one in pixels]
        if self.real is not None:
            mode = "L" if self.channels == 1 else "RGB"
            return torch.stack([self.real(one.convert(mode)) for one in pictures]).to(images)
        return self.normalise(torch.stack([self._fit(one) for one in pictures]).to(images) / 255)

    def describe(self) -> str:
        steps = []
        if isinstance(self.resize, tuple):
            steps.append(f"resize to {self.resize[0]} × {self.resize[1]} ({self.interpolation})")
        elif self.resize:
            steps.append(f"resize the short side to {self.resize} ({self.interpolation})")
            if self.longest:
                steps.append(f"keep the long side within {self.longest}")
        if self.letterbox:
            place = ", top left" if self.align == "top_left" else ""
            size = " × ".join(map(str, self.letterbox))
            steps.append(f"letterbox to {size} ({self.interpolation}, grey {self.fill}{place})")
        if self.crop:
            steps.append(f"crop the central {self.crop[0]} × {self.crop[1]}")
        if self.bgr:
            steps.append("order the channels BGR")
        if self.scale != 1:
            steps.append(f"scale to [0, {self.scale:g}]")
        for verb, values in (("subtract", self.mean), ("divide by", self.std)):
            if values:
                steps.append(f"{verb} ({', '.join(f'{value:g}' for value in values)})")
        if steps and self.guessed and not (self.mean or self.std or self.scale != 1):
            steps.append("leave the values in [0, 1] as they are")
        text = ", ".join(steps) or "none: the model gets [0, 1] images as they are"
        return f"{text}, channels last" if self.channels_last else text

    def _axes(self, size: Size) -> tuple[Axis, Axis]:
        resized = self._resized(size)
        kept_size = self.letterbox or self.crop or resized
        rows, columns = (
            Axis(source, length, self._offset(length, kept), kept, self.interpolation)
            for source, length, kept in zip(size, resized, kept_size, strict=True)
        )
        return rows, columns

    def _resized(self, size: Size) -> tuple[int, ...]:
        if self.letterbox:
            ratio = min(room / side for room, side in zip(self.letterbox, size, strict=True))
            return tuple(max(1, round(side * ratio)) for side in size)
        if not isinstance(self.resize, int):
            return self.resize or size
        short: float = self.resize
        if self.longest:
            short = min(short, self.longest * min(size) / max(size))
        if round(short) == min(size):
            return size
        return tuple(
            max(1, round(short)) if side == min(size) else int(short * side / min(size))
            for side in size
        )

    def _offset(self, length: int, kept: int) -> int:
        if self.align == "top_left":
            return 0
        if kept > length:
            return -((kept - length) // 2)
        # torchvision's centre crop rounds a half to the even side, and Hugging Face's down.
        return (length - kept) // 2 if self.crop_rounds_down else round((length - kept) / 2)

    def _fit(self, picture: Image.Image) -> Tensor:
        rows, columns = self._axes((picture.height, picture.width))
        resized = picture.resize((columns.resized, rows.resized), FILTERS[self.interpolation])
        grey = (self.fill if self.letterbox else 0,) * len(picture.getbands())
        fitted = Image.new(picture.mode, (columns.kept, rows.kept), grey)
        fitted.paste(resized, (-columns.offset, -rows.offset))
        return torch.from_numpy(np.atleast_3d(np.array(fitted))).permute(2, 0, 1)

    def normalise(self, images: Tensor) -> Tensor:
        if self.channels == 3 and images.shape[1] == 1:
            images = images.expand(-1, 3, -1, -1)
        elif self.channels == 1 and images.shape[1] == 3:
            images = (images * images.new_tensor(_LUMA).view(3, 1, 1)).sum(1, keepdim=True)
        if self.bgr:
            images = images.flip(1)
        if self.scale != 1:
            images = images * self.scale
        if self.mean:
            images = images - images.new_tensor(self.mean).view(-1, 1, 1)
        if self.std:
            images = images / images.new_tensor(self.std).view(-1, 1, 1)
        return images


def _inside(axis: Axis, device: torch.device) -> Tensor:
    """Which of the kept pixels come from the image, and are no padding."""
    places = torch.arange(axis.kept, device=device) + axis.offset
    return (places >= 0) & (places < axis.resized)
