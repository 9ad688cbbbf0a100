"""What a camera's sensor and its compression do to an image."""

import io
from typing import Literal

import numpy as np
import torch
from PIL import Image
from pydantic import Field
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import per_image
from gapsight.changes.planes import drawn
from gapsight.changes.words import unless_nil
from gapsight.core.fields import Intensity
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

_READ_VARIANCE = 0.25
_UNCOMPRESSED = 100


class Noise(Change):
    """Add sensor noise, with a standard deviation of up to `sigma` in white, half in black."""

    kind: Literal["noise"] = "noise"
    sigma: Intensity = 20 / 255

    @property
    def phrase(self) -> str:
        return f"Sensor noise of up to {self.sigma * 255:.3g}/255"

    def space(self, scene: Scene) -> Space:
        return Space.of(sigma=Range(0, self.sigma, unchanged=0))

    def render(self, scene: Scene, params: Params) -> Scene:
        noise = grain(scene, self, scene.images)
        return scene.with_images(torch.addcmul(scene.images, noise, per_image(params["sigma"])))

    def describe(self, values: Values) -> str:
        return unless_nil(values["sigma"], f"noise of σ {float(values['sigma']) * 255:.1f}/255")


def grain(scene: Scene, change: Change, images: Tensor) -> Tensor:
    """Each sample's own sensor noise on `images`, with a standard deviation of 1 in white."""
    normal = drawn(scene, change, lambda random: torch.randn(images.shape[1:], generator=random))
    # The variance of shot noise grows with the light; that of read noise does not.
    return normal * (images * (1 - _READ_VARIANCE)).add_(_READ_VARIANCE).sqrt_()


class Jpeg(Change):
    """Save the image as JPEG, at `quality` or better. 100 stands for no compression."""

    kind: Literal["jpeg"] = "jpeg"
    quality: int = Field(default=20, ge=1, lt=_UNCOMPRESSED)

    @property
    def phrase(self) -> str:
        return f"JPEG compression down to quality {self.quality}"

    @property
    def differentiable(self) -> bool:
        return False

    def space(self, scene: Scene) -> Space:
        return Space.of(quality=Range(self.quality, _UNCOMPRESSED, _UNCOMPRESSED, whole=True))

    def render(self, scene: Scene, params: Params) -> Scene:
        saved = [
            image if quality == _UNCOMPRESSED else compressed(image, int(quality), scene.levels)
            for image, quality in zip(scene.images, params["quality"].tolist(), strict=True)
        ]
        return scene.with_images(torch.stack(saved))

    def describe(self, values: Values) -> str:
        quality = int(values["quality"])
        return unless_nil(quality - _UNCOMPRESSED, f"JPEG quality {quality}")


def compressed(image: Tensor, quality: int, levels: int) -> Tensor:
    """A (C, H, W) image after JPEG. One of 16 bits spends JPEG's 8 on the values it uses."""
    image = image.detach()
    low, high = (0.0, 1.0) if levels == 255 else (float(image.min()), float(image.max()))
    step = max(high - low, 1 / levels) / 255
    planes = (image - low).div_(step).round_().clamp_(0, 255).to("cpu", torch.uint8).numpy()
    file = io.BytesIO()
    bands = [Image.fromarray(plane) for plane in planes]
    Image.merge("L" if len(bands) == 1 else "RGB", bands).save(file, "JPEG", quality=quality)
    read = torch.from_numpy(np.stack([np.asarray(band) for band in Image.open(file).split()]))
    return read.to(image).mul_(step * levels).add_(low * levels).round_().div_(levels)
