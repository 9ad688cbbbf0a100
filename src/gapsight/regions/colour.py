"""Regions picked by colour."""

from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from skimage.color import rgb2hsv
from torch import Tensor

from gapsight.core.fields import Share
from gapsight.core.sample import Sample
from gapsight.core.spec import refuse_field
from gapsight.regions.base import Region

_Degrees = Annotated[float, Field(ge=0, le=360)]
# Below this, a pixel looks grey and its hue is noise.
_VISIBLY_COLOURED = 0.2


class Colour(Region):
    """The pixels whose hue, saturation and value (HSV) lie in the given ranges."""

    kind: Literal["colour"] = "colour"
    hue: tuple[_Degrees, _Degrees] | None = None
    """It may run through red, as [340, 20] does."""
    saturation: tuple[Share, Share] | None = None
    """By default any, or from 0.2 where `hue` is given."""
    value: tuple[Share, Share] | None = None

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        if not (self.hue or self.saturation or self.value):
            refuse_field((), "Give 'hue', 'saturation' or 'value', as in `hue: [200, 260]`.")
        for name, limits in (("saturation", self.saturation), ("value", self.value)):
            if limits and limits[0] > limits[1]:
                refuse_field((name,), "Give the lower end first.")
        return self

    def mask(self, sample: Sample) -> Tensor:
        rgb = sample.image.expand(3, -1, -1).permute(1, 2, 0).contiguous().numpy()
        hue, saturation, value = torch.from_numpy(rgb2hsv(rgb)).unbind(-1)
        vivid = self.saturation or (_VISIBLY_COLOURED if self.hue else 0, 1)
        inside = _between(saturation, *vivid) & _between(value, *self.value or (0, 1))
        if self.hue:
            first, last = self.hue
            span = last - first if last >= first else last - first + 360
            inside &= (hue * 360 - first + 1e-3) % 360 <= span + 2e-3
        return inside.float()


def _between(values: Tensor, low: float, high: float) -> Tensor:
    return (values >= low - 1e-6) & (values <= high + 1e-6)
