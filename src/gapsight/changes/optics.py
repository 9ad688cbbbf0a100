"""A lens or sensor that shows less detail."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from scipy.fft import next_fast_len
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import per_image
from gapsight.changes.planes import exact_where, gaussian, resized, scaled
from gapsight.changes.words import percent, unless_nil
from gapsight.core.fields import Share
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

# On a thumbnail, a share of the true side would be far less than a pixel, and test nothing.
_LEAST_SIDE = 100
_FEWEST_PIXELS = 16
_MILD_REDUCTION = 1.25


def _in_pixels(share: float, scene: Scene) -> float:
    return share * max(min(scene.size), _LEAST_SIDE)


class Blur(Change):
    """Defocus the image: a Gaussian of up to `sigma` of the short side."""

    kind: Literal["blur"] = "blur"
    sigma: Share = Field(default=0.007, gt=0, le=0.1)

    @property
    def phrase(self) -> str:
        return "A slight blur" if self.sigma <= 0.01 else "A blur"

    def space(self, scene: Scene) -> Space:
        return Space.of(sigma=Range(0, _in_pixels(self.sigma, scene), unchanged=0))

    def render(self, scene: Scene, params: Params) -> Scene:
        radius = math.ceil(3 * _in_pixels(self.sigma, scene))
        return scene.with_images(gaussian(scene.images, params["sigma"], radius))

    def describe(self, values: Values) -> str:
        return unless_nil(values["sigma"], f"a blur of σ {float(values['sigma']):.2g} px")


class MotionBlur(Change):
    """Smear the image in any direction, over up to `length` of the short side."""

    kind: Literal["motion_blur"] = "motion_blur"
    length: Share = Field(default=0.03, gt=0, le=0.3)

    @property
    def phrase(self) -> str:
        return "Slight motion blur" if self.length <= 0.04 else "Motion blur"

    def space(self, scene: Scene) -> Space:
        return Space.of(
            length=Range(0, _in_pixels(self.length, scene), unchanged=0),
            angle=Range.manner(0, 180, circular=True),
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        radius = math.ceil(_in_pixels(self.length, scene) / 2)
        kernels = _streaks(params["length"], params["angle"].deg2rad(), radius)
        # A slanted line is not separable, and the transform's cost does not grow with its length.
        size = [next_fast_len(side + 2 * radius, real=True) for side in scene.size]
        padded = F.pad(scene.images, [radius] * 4, mode="replicate")
        product = torch.fft.rfft2(padded, size) * torch.fft.rfft2(kernels, size)
        (height, width), start = scene.size, 2 * radius
        smeared = torch.fft.irfft2(product, size)[..., start:, start:][..., :height, :width]
        return scene.with_images(exact_where(params["length"] == 0, scene.images, smeared))

    def describe(self, values: Values) -> str:
        length, angle = float(values["length"]), float(values["angle"])
        return unless_nil(length, f"motion blur of {length:.1f} px at {angle:.0f}°")


def _streaks(lengths: Tensor, angles: Tensor, radius: int) -> Tensor:
    """(N, 1, K, K) kernels: points along a line, each shared among its nearest pixels."""
    count = 8 * radius
    along = ((torch.arange(count, device=lengths.device) + 0.5) / count - 0.5)[:, None]
    offsets = torch.arange(-radius, radius + 1, device=lengths.device)
    down, across = (
        (1 - (along * per_image(lengths * part) - offsets).abs()).clamp(min=0)
        for part in (angles.sin(), angles.cos())
    )
    return down.mT @ across / count


class LowResolution(Change):
    """Shrink the image by up to `factor`, and enlarge it again.

    Its short side keeps 16 pixels, or four in five if that is fewer.
    """

    kind: Literal["low_resolution"] = "low_resolution"
    factor: float = Field(default=3.0, gt=1)

    @property
    def phrase(self) -> str:
        return f"An up to {self.factor:g}-fold loss of resolution"

    @property
    def differentiable(self) -> bool:
        return False

    def space(self, scene: Scene) -> Space:
        room = max(min(scene.size) / _FEWEST_PIXELS, _MILD_REDUCTION)
        return Space.of(factor=Range(1, min(self.factor, room), unchanged=1))

    def render(self, scene: Scene, params: Params) -> Scene:
        coarse = (
            resized(image[None], scaled(scene.size, 1 / factor))
            for image, factor in zip(scene.images, params["factor"].tolist(), strict=True)
        )
        return scene.with_images(torch.cat([resized(image, scene.size) for image in coarse]))

    def describe(self, values: Values) -> str:
        return unless_nil(values["factor"] - 1, f"{percent(1 / values['factor'])} resolution")
