"""A new coat of paint that keeps shading and highlights."""

from typing import Literal

import torch
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import extremes, like, per_image, pure_colour
from gapsight.changes.words import in_part, named_colour
from gapsight.core.fields import Share
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

LIGHTNESS = 0.2, 0.7
"""Darker or lighter paint hides the shading that shows an object's form."""

_EDGE = 0.02
# Dark paint shows mostly reflections; stretched to the full, they look like stains.
_GREATEST_STRETCH = 1.5


def pigment(colours: Tensor, saturation: float, tones: tuple[float, float] = LIGHTNESS) -> Tensor:
    """(N, 3, H, W) RGB as paint: three channels of tint, then the lightness."""
    least, greatest = extremes(colours)
    tone = (least + greatest) / 2
    darkest, lightest = tones
    return torch.cat([(colours - tone) * saturation, darkest + (lightest - darkest) * tone], dim=1)


def paint(scene: Scene, tint: Tensor, lightness: Tensor) -> Tensor:
    """The images in a colour given per image or per pixel. `tint` is RGB less its own tone.

    The region's mean tone becomes `lightness`. Black and white stay as they are, so highlights
    lose their colour as they do on real gloss.
    """
    least, greatest = extremes(scene.images)
    tone = ((least + greatest) / 2).clamp(_EDGE, 1 - _EDGE).logit()
    area = scene.region.sum((1, 2, 3), keepdim=True).clamp(min=1e-6)
    mean = (tone * scene.region).sum((1, 2, 3), keepdim=True) / area
    slope = mean.sigmoid() * (1 - mean.sigmoid()) / (lightness * (1 - lightness))
    contrast = (slope * _GREATEST_STRETCH).clamp(max=1)
    shaded = torch.addcmul(lightness.logit(), tone - mean, contrast).sigmoid()
    room = 2 * torch.minimum(shaded, 1 - shaded)
    return torch.addcmul(shaded, room, like(tint, scene.images))


class Repaint(Change):
    """Paint the region in one new colour, no more vivid than `saturation`."""

    kind: Literal["repaint"] = "repaint"
    saturation: Share = 0.75

    @property
    def phrase(self) -> str:
        return "A new colour of paint"

    def space(self, scene: Scene) -> Space:
        return Space.of(
            hue=Range.manner(0, 360, circular=True),
            saturation=Range.manner(0, self.saturation),
            lightness=Range.manner(*LIGHTNESS),
            coat=Range.presence(),
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        hue, saturation, lightness, coat = (
            per_image(params[name]) for name in ("hue", "saturation", "lightness", "coat")
        )
        painted = paint(scene, saturation * (pure_colour(hue) - 0.5), lightness)
        return scene.with_images(scene.images.lerp(painted, coat))

    def describe(self, values: Values) -> str:
        return in_part(f"{named_colour(values)} paint", values["coat"], "coat")
