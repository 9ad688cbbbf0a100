"""A turn of the colour wheel."""

from typing import Literal

import torch
from pydantic import Field

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import extremes, hue_of, per_image, pure_colour
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space


class Hue(Change):
    """Turn every colour around the colour wheel, by up to `degrees` either way."""

    kind: Literal["hue"] = "hue"
    degrees: float = Field(default=180.0, gt=0, le=180)

    @property
    def phrase(self) -> str:
        return "A change of hue" + ("" if self.degrees == 180 else f" of up to {self.degrees:g}°")

    def space(self, scene: Scene) -> Space:
        full_circle = self.degrees == 180
        return Space.of(turn=Range(-self.degrees, self.degrees, unchanged=0, circular=full_circle))

    def render(self, scene: Scene, params: Params) -> Scene:
        if scene.images.shape[1] == 1:
            return scene
        least, greatest = extremes(scene.images)
        turned = pure_colour(hue_of(scene.images) + per_image(params["turn"]))
        return scene.with_images(torch.lerp(least, greatest, turned))

    def describe(self, values: Values) -> str:
        return f"hue {float(values['turn']):+.0f}°"
