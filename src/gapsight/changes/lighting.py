"""Other light on the same scene."""

from typing import Literal, Self

import torch
from pydantic import Field, model_validator

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import like, luma, per_image
from gapsight.changes.planes import centres, clouds, drawn
from gapsight.changes.sensor import grain
from gapsight.changes.words import listed, percent, place, signed, unless_nil
from gapsight.core.errors import InputError
from gapsight.core.fields import Share
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

_DISPLAY_GAMMA = 2.2
# Wien's law: the log of each channel's gain against green's, per mired, at 610, 550 and 465 nm.
_GAIN_PER_MIRED = [14.388 * (1 / 550 - 1 / wavelength) for wavelength in (610, 550, 465)]
# Shade is lit by the sky, so it loses less blue.
_SHADE = (1.0, 0.97, 0.88)
# How much of each stop a channel loses at night, whose light is bluish too.
_DUSK = (1.04, 1.0, 0.9)


class Lighting(Change):
    """Change exposure, colour temperature, gamma and contrast. A bound of 0 turns one off."""

    kind: Literal["lighting"] = "lighting"
    exposure: float = Field(default=1.0, ge=0, le=10)
    """In stops either way: one stop doubles or halves the light."""
    contrast: Share = 0.15
    gamma: Share = 0.15
    """The exponent runs from 1 / (1 + gamma) to 1 + gamma."""
    temperature: float = Field(default=40.0, ge=0, le=300)
    """In mireds either way: 40 takes daylight of 6500 K to 5200 K or 8800 K."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.exposure or self.contrast or self.gamma or self.temperature):
            raise InputError("Every bound is 0, so nothing could change. Raise one of them.")
        return self

    @property
    def phrase(self) -> str:
        names = ("exposure", "contrast", "gamma", "temperature")
        first, *others = (name for name in names if getattr(self, name))
        return f"A change of {'lighting' if others else first.replace('temp', 'colour temp')}"

    def space(self, scene: Scene) -> Space:
        ranges = {
            "exposure": Range(-self.exposure, self.exposure, unchanged=0),
            "contrast": Range(1 - self.contrast, 1 + self.contrast, unchanged=1),
            "gamma": Range(1 / (1 + self.gamma), 1 + self.gamma, unchanged=1),
            "temperature": Range(-self.temperature, self.temperature, unchanged=0),
        }
        return Space({name: one for name, one in ranges.items() if getattr(self, name)})

    def render(self, scene: Scene, params: Params) -> Scene:
        images = scene.images
        gain = images.new_ones(())
        if self.exposure:
            gain = gain * 2 ** per_image(params["exposure"])
        if self.temperature and images.shape[1] == 3:
            slopes = images.new_tensor(_GAIN_PER_MIRED).view(3, 1, 1)
            gain = gain * (per_image(params["temperature"]) * slopes).exp()
        images = (images * gain ** (1 / _DISPLAY_GAMMA)).clamp(1e-9, 1)
        if self.gamma:
            images = (images.log() * per_image(params["gamma"])).exp()
        if self.contrast:
            mean, contrast = luma(images.mean((2, 3), keepdim=True)), per_image(params["contrast"])
            images = torch.addcmul(mean * (1 - contrast), images, contrast)
        return scene.with_images(images)

    def describe(self, values: Values) -> str:
        given = {name: float(value) for name, value in values.items()}
        gamma, mireds = round(given.get("gamma", 1), 2), round(given.get("temperature", 0))
        return listed(
            [
                signed(2 ** given.get("exposure", 0) - 1, "darker", "brighter"),
                signed(given.get("contrast", 1) - 1, "less contrast", "more contrast"),
                unless_nil(gamma - 1, f"gamma {gamma:.2f}"),
                unless_nil(mireds, f"{abs(mireds)} mired {'warmer' if mireds > 0 else 'cooler'}"),
            ]
        )


class Night(Change):
    """Take away up to `stops` of light. Colours fade, and the sensor's noise comes up."""

    kind: Literal["night"] = "night"
    stops: float = Field(default=4.0, gt=0, le=12)
    noise: Share = 12 / 255
    """The standard deviation that white would have in full darkness. Black has half of it."""

    @property
    def phrase(self) -> str:
        return f"A night with up to {self.stops:g} stops less light"

    def space(self, scene: Scene) -> Space:
        return Space.of(stops=Range(0, self.stops, unchanged=0))

    def render(self, scene: Scene, params: Params) -> Scene:
        images, steps = scene.images, per_image(params["stops"]) / _DISPLAY_GAMMA
        gain = 2 ** (-steps * like(images.new_tensor(_DUSK).view(1, 3, 1, 1), images))
        darkness = 1 - 2**-steps
        dark = images.lerp(luma(images), 0.4 * darkness) * gain
        return scene.with_images(
            torch.addcmul(dark, grain(scene, self, dark), self.noise * darkness)
        )

    def describe(self, values: Values) -> str:
        return unless_nil(values["stops"], f"night, {float(values['stops']):.1f} stops darker")


class Shadow(Change):
    """Cast a shadow with an uneven edge, which lowers pixel values by up to `darkness`."""

    kind: Literal["shadow"] = "shadow"
    darkness: Share = Field(default=0.5, gt=0)

    @property
    def phrase(self) -> str:
        return f"A shadow of up to {percent(self.darkness)} darkness"

    def space(self, scene: Scene) -> Space:
        return Space.of(
            darkness=Range(0, self.darkness, unchanged=0),
            direction=Range.manner(0, 360, circular=True),
            reach=Range.manner(0.25, 0.65),
            softness=Range.manner(0.005, 0.04),
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        (height, width), (x, y) = scene.size, centres(scene)
        angle, softness = per_image(params["direction"]).deg2rad(), per_image(params["softness"])
        across = (x / width - 0.5) * angle.cos() + per_image(params["reach"]) - 0.5
        inward = across + (y / height - 0.5) * angle.sin()
        uneven = drawn(scene, self, lambda random: (clouds(scene.size, random) - 0.5) * 0.2)
        shade = ((inward + uneven) / softness).clamp(-20, 20).sigmoid()
        tint = like(scene.images.new_tensor(_SHADE).view(1, 3, 1, 1), scene.images)
        loss = shade * (per_image(params["darkness"]) * tint)
        return scene.with_images(torch.addcmul(scene.images, scene.images, loss, value=-1))

    def describe(self, values: Values) -> str:
        angle, darkness = values["direction"].deg2rad(), values["darkness"]
        side = place(0.5 + 0.44 * float(angle.cos()), 0.5 + 0.44 * float(angle.sin()))
        return unless_nil(darkness, f"a shadow from the {side}, {percent(darkness)} darker")
