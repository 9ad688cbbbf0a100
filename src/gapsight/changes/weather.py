"""Fog, rain and snow. Each sample has its own banks of fog, drops and flakes."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import like, per_image
from gapsight.changes.planes import Size, clouds, drawn, resized, scaled
from gapsight.changes.words import percent, unless_nil
from gapsight.core.fields import Share
from gapsight.core.sample import source_size
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

_LIGHT = 0.5
"""Up to this, a phrase may call the weather light."""
_AIR = (0.97, 0.985, 1.0)
_CANVAS_SIDE = 400
_FADE = 0.15


class Fog(Change):
    """Veil the image unevenly, taking up to `density` of its contrast where it is thickest."""

    kind: Literal["fog"] = "fog"
    density: Share = Field(default=0.5, gt=0)

    @property
    def phrase(self) -> str:
        if self.density <= _LIGHT:
            return "Light fog"
        return f"Fog of up to {percent(self.density)} density"

    def space(self, scene: Scene) -> Space:
        return Space.of(density=Range(0, self.density, 0), brightness=Range.manner(0.65, 0.95))

    def render(self, scene: Scene, params: Params) -> Scene:
        # What is higher in a photo is mostly farther away.
        farther = torch.linspace(0.7, 0.5, scene.size[0])[:, None]
        depth = drawn(scene, self, lambda random: farther + 0.3 * clouds(scene.size, random))
        air = like(scene.images.new_tensor(_AIR).view(1, 3, 1, 1), scene.images)
        veil = depth * per_image(params["density"])
        return scene.with_images(scene.images.lerp(air * per_image(params["brightness"]), veil))

    def describe(self, values: Values) -> str:
        density = values["density"]
        return unless_nil(density, f"fog that takes up to {percent(density)} of the contrast")


class Rain(Change):
    """Draw slanting streaks under a dull sky. An `intensity` of 1 is a downpour."""

    kind: Literal["rain"] = "rain"
    intensity: Share = Field(default=0.5, gt=0)

    @property
    def phrase(self) -> str:
        return "Light rain" if self.intensity <= _LIGHT else "Heavy rain"

    def space(self, scene: Scene) -> Space:
        return Space.of(
            intensity=Range(0, self.intensity, unchanged=0),
            slant=Range.manner(-25, 25),
            length=Range.manner(0.04, 0.1),
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        canvas, intensity = _canvas(scene), per_image(params["intensity"])
        side = min(canvas)
        x, y, nearness, shown = _particles(scene, self, intensity, math.prod(canvas) * 7 // side)
        steps = torch.arange(max(4, math.ceil(0.1 * side)), device=x.device)
        length = (per_image(params["length"]) * side * (0.4 + 0.6 * nearness)).clamp(min=3)
        along = steps - (len(steps) - 1) / 2
        glint = (1 - (2 * along / length) ** 2).clamp(min=0) * (shown * (0.1 + 0.4 * nearness**2))
        columns = x + along * per_image(params["slant"]).deg2rad().tan()
        left = columns.detach().floor()
        share = columns - left
        streaks = _drawing(
            torch.cat([glint * (1 - share), glint * share], dim=1),
            y.floor() + steps,
            torch.cat([left, left + 1], dim=1),
            canvas,
        )
        dulled = _hazed(scene, 0.4, 0.35 * intensity)
        return scene.with_images(dulled.lerp(dulled.new_tensor(0.9), _fitted(streaks, scene)))

    def describe(self, values: Values) -> str:
        intensity, slant = values["intensity"], abs(float(values["slant"]))
        return unless_nil(intensity, f"rain at {percent(intensity)}, slanting {slant:.0f}°")


class Snow(Change):
    """Draw falling flakes, near and far, in pale air. An `intensity` of 1 is a blizzard."""

    kind: Literal["snow"] = "snow"
    intensity: Share = Field(default=0.5, gt=0)

    @property
    def phrase(self) -> str:
        return "Light snow" if self.intensity <= _LIGHT else "Heavy snow"

    def space(self, scene: Scene) -> Space:
        return Space.of(
            intensity=Range(0, self.intensity, unchanged=0),
            slant=Range.manner(-40, 40),
            size=Range.manner(0.004, 0.008),
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        canvas, intensity = _canvas(scene), per_image(params["intensity"])
        side = min(canvas)
        count = min(math.prod(canvas) // 16, math.prod(canvas) * 1400 // side**2)
        x, y, nearness, shown = _particles(scene, self, intensity, count)
        reach = math.ceil(0.014 * side)
        offsets = torch.arange(-reach, reach + 1, device=x.device)
        down, across = torch.cartesian_prod(offsets, offsets).unbind(1)
        radius = (per_image(params["size"]) * side * (0.3 + 0.7 * nearness**3)).clamp(min=0.5)
        # Flakes are drawn out along their fall, as in any exposure.
        angle = per_image(params["slant"]).deg2rad()
        along = (across * angle.sin() + down * angle.cos()) / 1.7
        apart = along**2 + (across * angle.cos() - down * angle.sin()) ** 2
        flakes = (1 - apart / (1.4 * radius) ** 2).clamp(min=0) ** 2 * shown * (0.5 + nearness / 2)
        white = _fitted(_drawing(flakes, y.floor() + down, x.floor() + across, canvas), scene)
        paled = _hazed(scene, 0.85, 0.3 * intensity)
        return scene.with_images(paled.lerp(paled.new_tensor(1.0), white))

    def describe(self, values: Values) -> str:
        return unless_nil(values["intensity"], f"snowfall at {percent(values['intensity'])}")


def _canvas(scene: Scene) -> Size:
    size = source_size(scene.samples[0])
    return scaled(size, min(1, _CANVAS_SIDE / min(size)))


def _fitted(drawing: Tensor, scene: Scene) -> Tensor:
    if min(scene.size) >= min(drawing.shape[2:]):
        return resized(drawing, scene.size)
    # A downscaled copy. Bilinear shrinking would leave finer drops fainter than most models see.
    return F.interpolate(drawing, scene.size, mode="bicubic", antialias=True)


def _hazed(scene: Scene, grey: float, share: Tensor) -> Tensor:
    return scene.images.lerp(scene.images.new_tensor(grey), share)


def _particles(
    scene: Scene, change: Rain | Snow, intensity: Tensor, most: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The x, y, nearness and visibility, each (N, 1, K, 1), of `most` drops at full intensity.

    Each fades in at its own intensity, so more rain keeps the drops of less rain.
    """
    count = max(1, round(most * change.intensity))
    draws = drawn(scene, change, lambda random: torch.rand(3, count, 1, generator=random))
    x, y, nearness = draws.split(1, dim=1)
    onset = torch.arange(count, device=x.device)[:, None] / count
    shown = ((intensity / change.intensity - onset) / _FADE).clamp(0, 1)
    height, width = _canvas(scene)
    return x * width, y * height, nearness, shown


def _drawing(opacity: Tensor, rows: Tensor, columns: Tensor, canvas: Size) -> Tensor:
    """(N, 1, H, W): the sum of opacities at whole coordinates, which wrap around the edges."""
    height, width = canvas
    places = (rows.long() % height * width + columns.long() % width).flatten(1)
    blank = opacity.new_zeros(len(opacity), height * width)
    return blank.scatter_add(1, places, opacity.flatten(1)).view(-1, 1, *canvas).clamp(max=1)
