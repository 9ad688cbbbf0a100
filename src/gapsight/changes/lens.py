"""What comes between the scene and the sensor: glare, and dirt or drops on the lens."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import like, per_image
from gapsight.changes.planes import Size, clouds, drawn, look_up, resized, scaled
from gapsight.changes.words import percent, place, unless_nil
from gapsight.core.fields import Share
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

# All of these are out of focus, so they are drawn small and enlarged.
_CANVAS_SIDE = 128
_SUNLIGHT = (1.0, 0.95, 0.82)
_MUD = (0.3, 0.24, 0.17)
_MUD_OPACITY = 0.9
_DROPS_ACROSS = 7
_DROP_FADE = 0.08
# Drops that are still to come show faintly, which gives a search a slope.
_TRACES = 0.05
# A drop is a wide lens, which shows its surroundings upside down.
_DROP_VIEW = -2.5


def _canvas(scene: Scene) -> Size:
    return scaled(scene.size, min(1, _CANVAS_SIDE / min(scene.size)))


def _centres(size: Size, device: torch.device | None = None) -> tuple[Tensor, Tensor]:
    """The x, (W,), and y, (H, 1), of the pixels' centres, from 0 to 1."""
    y, x = ((torch.arange(side, device=device) + 0.5) / side for side in size)
    return x, y[:, None]


class Glare(Change):
    """Shine a low sun or a headlight into the lens. An `intensity` of 1 blinds much of it."""

    kind: Literal["glare"] = "glare"
    intensity: Share = Field(default=0.5, gt=0)

    @property
    def phrase(self) -> str:
        return f"Glare of up to {percent(self.intensity)} intensity"

    def space(self, scene: Scene) -> Space:
        return Space.of(
            intensity=Range(0, self.intensity, unchanged=0),
            x=Range.manner(0, 1),
            y=Range.manner(0, 0.5),
            angle=Range.manner(0, 60, circular=True),
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        (height, width), (left, top, right, bottom) = scene.size, scene.view
        x, y = _centres(_canvas(scene), scene.images.device)
        side = min(right - left, bottom - top)
        across = (x * width - left - per_image(params["x"]) * (right - left)) / side
        down = (y * height - top - per_image(params["y"]) * (bottom - top)) / side
        apart = across**2 + down**2
        # The blades of the aperture draw a star of six rays.
        turns = (per_image(params["angle"]) + x.new_tensor([0, 60, 120]).view(3, 1, 1)).deg2rad()
        aside = (across * turns.sin() - down * turns.cos()) ** 2
        rays = (1 / (1 + aside / 2e-4)).sum(1, keepdim=True) / (1 + apart / 0.02)
        glow = 9 / (1 + apart / 0.004) + 1.6 / (1 + apart / 0.12) + 0.7 * rays + 0.2
        colour = like(x.new_tensor(_SUNLIGHT).view(1, 3, 1, 1), scene.images)
        veil = 1 - (-glow * colour * per_image(params["intensity"])).exp()
        white = scene.images.new_ones(())
        return scene.with_images(scene.images.lerp(white, resized(veil, scene.size)))

    def describe(self, values: Values) -> str:
        intensity, where = values["intensity"], place(float(values["x"]), float(values["y"]))
        return unless_nil(intensity, f"glare of {percent(intensity)} from the {where}")


class Dirt(Change):
    """Splash mud on the lens: soft, dark blots over up to `cover` of the image."""

    kind: Literal["dirt"] = "dirt"
    cover: Share = Field(default=0.15, gt=0)

    @property
    def phrase(self) -> str:
        return f"Dirt on up to {percent(self.cover)} of the lens"

    def space(self, scene: Scene) -> Space:
        return Space.of(cover=Range(0, self.cover, unchanged=0), shade=Range.manner(0.4, 1.4))

    def render(self, scene: Scene, params: Params) -> Scene:
        order = drawn(scene, self, lambda random: _blots(_canvas(scene), random))
        # Half opaque where `order` equals `cover`, and clear from twice that on.
        depth = (1 - order / (2 * per_image(params["cover"])).clamp(min=1e-9)).clamp(min=0)
        opacity = resized(_MUD_OPACITY * _smooth(depth), scene.size)
        mud = like(order.new_tensor(_MUD).view(1, 3, 1, 1), scene.images)
        return scene.with_images(scene.images.lerp(mud * per_image(params["shade"]), opacity))

    def describe(self, values: Values) -> str:
        return unless_nil(values["cover"], f"dirt on {percent(values['cover'])} of the lens")


class Drops(Change):
    """Put drops of water on the lens. At an `intensity` of 1, they cover a third of it."""

    kind: Literal["drops"] = "drops"
    intensity: Share = Field(default=0.4, gt=0)

    @property
    def phrase(self) -> str:
        return f"Water on the lens at up to {percent(self.intensity)} intensity"

    def space(self, scene: Scene) -> Space:
        return Space.of(intensity=Range(0, self.intensity, unchanged=0))

    def render(self, scene: Scene, params: Params) -> Scene:
        canvas = _canvas(scene)
        layout = drawn(scene, self, lambda random: _drops(canvas, random))
        grid, inside, onset, shading = layout.split([2, 1, 1, 1], dim=1)
        coarse = resized(scene.images, scaled(canvas, 0.25))
        seen = look_up(coarse, grid.permute(0, 2, 3, 1)) * shading
        # Each fades in at its own intensity, so more water keeps the drops of less.
        intensity = per_image(params["intensity"])
        shown = inside * ((intensity - onset) / _DROP_FADE).clamp(0, 1).lerp(intensity, _TRACES)
        opacity, water = resized(shown, scene.size), resized(seen * shown, scene.size)
        return scene.with_images(torch.addcmul(water, scene.images, 1 - opacity))

    def describe(self, values: Values) -> str:
        intensity = values["intensity"]
        return unless_nil(intensity, f"drops on the lens at {percent(intensity)}")


def _smooth(share: Tensor) -> Tensor:
    return share * share * (3 - 2 * share)


def _blots(canvas: Size, random: torch.Generator) -> Tensor:
    """(1, H, W): for each pixel, the share of the lens that is dirty before it is."""
    specks = torch.rand(1, 1, *scaled(canvas, 9 / min(canvas)), generator=random)
    field = clouds(canvas, random) + F.interpolate(specks, canvas, mode="bicubic")[0]
    ranks = field.flatten().argsort().argsort()
    return ((ranks + 0.5) / len(ranks)).view_as(field)


def _drops(canvas: Size, random: torch.Generator) -> Tensor:
    """(5, H, W): where each pixel looks (x, y), and its drop's opacity, onset and shading."""
    x, y = _centres(canvas)
    high, wide = (side / min(canvas) for side in canvas)
    count = math.ceil(_DROPS_ACROSS**2 * min(high * wide, 4))
    across, down, size = torch.rand(3, count, 1, 1, generator=random)
    radius = (0.2 + 0.3 * size**2) * math.sqrt(high * wide / count) * 1.2
    # They sag, and so are taller than wide.
    right, below = (x - across) * wide / radius, (y - down) * high / (1.15 * radius)
    apart, nearest = (right**2 + below**2).min(0, keepdim=True)

    def own(values: Tensor) -> Tensor:
        return values.expand(count, *canvas).gather(0, nearest)

    looks = [own(at) + _DROP_VIEW * (pixel - own(at)) for at, pixel in ((across, x), (down, y))]
    inside = _smooth(((1.1 - apart.sqrt()) / 0.3).clamp(0, 1))
    shading = 1.15 - apart.clamp(max=1) ** 2 * (0.2 - 0.2 * own(below).clamp(-1, 1))
    onset = nearest / count * (1 - _DROP_FADE)
    return torch.cat([2 * looks[0] - 1, 2 * looks[1] - 1, inside, onset, shading])
