"""Every pixel on its own: the change behind adversarial examples."""

import math
from typing import Literal

import torch
from pydantic import field_validator
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.core.errors import InputError
from gapsight.core.fields import Intensity
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

_CHANNELS = {"red": "r", "green": "g", "blue": "b"}
_FIRST_STEP = 32 / 255


class Pixels(Change):
    """Change each pixel of `channels` freely, by at most `epsilon`."""

    kind: Literal["pixels"] = "pixels"
    channels: str = "rgb"
    epsilon: Intensity = 1.0

    @field_validator("channels", mode="before")
    @classmethod
    def _letters(cls, given: object) -> str:
        parts = given if isinstance(given, list | tuple) else str(given).replace(",", " ").split()
        letters = "".join(_CHANNELS.get(str(part).lower(), str(part).lower()) for part in parts)
        if not letters or set(letters) - set("rgb"):
            raise InputError(f"'{given}' names no channels. Use letters of 'rgb', such as 'r'.")
        return "".join(letter for letter in "rgb" if letter in letters)

    @property
    def phrase(self) -> str:
        bound = f" by up to {self.epsilon * 255:.3g}/255" if self.epsilon < 1 else ""
        return f"A change of single pixels{bound}"

    def space(self, scene: Scene) -> Space:
        # Whole levels, so that rounding for the saved file cannot cross the bound.
        reach = math.floor(self.epsilon * scene.levels + 1e-3) / scene.levels
        images, inside = scene.images[:, self._chosen(scene.images)], scene.region > 0
        low, high = (-images).clamp(min=-reach) * inside, (1 - images).clamp(max=reach) * inside
        shape, stride = tuple(images.shape[1:]), min(reach, _FIRST_STEP)
        return Space.of(delta=Range(low, high, 0, shape, stride=stride, grain=1 / scene.levels))

    def render(self, scene: Scene, params: Params) -> Scene:
        chosen = self._chosen(scene.images)
        if len(chosen) == scene.images.shape[1]:
            return scene.with_images(scene.images + params["delta"])
        index = torch.tensor(chosen, device=scene.images.device)
        return scene.with_images(scene.images.index_add(1, index, params["delta"]))

    def describe(self, values: Values) -> str:
        sizes = values["delta"].abs().amax(0) * 255
        if sizes.max() > 0.5:  # Else only a 16-bit image can hold the change.
            sizes = sizes.round()
        names = [name for name, letter in _CHANNELS.items() if letter in self.channels]
        where = "" if len(names) == 3 else f" in {' and '.join(names)}"
        return f"{int((sizes > 0).sum()):,} pixels changed{where}, by up to {sizes.max():.3g}/255"

    def parameters(self, values: Values) -> dict[str, float | str]:
        delta = values["delta"]
        return {"linf": round(float(delta.abs().max()), 5), "l2": round(float(delta.norm()), 5)}

    def permits(self, original: Tensor, changed: Tensor) -> bool:
        limits = torch.zeros(len(original))
        limits[self._chosen(original)] = self.epsilon + 1e-5
        return bool(((changed - original).abs().amax((1, 2)) <= limits).all())

    def _chosen(self, images: Tensor) -> list[int]:
        return [0] if images.shape[-3] == 1 else ["rgb".index(letter) for letter in self.channels]
