"""Regions whose edge is moved or softened."""

import math
from typing import Annotated, Any, Literal

import torch
from pydantic import PlainValidator
from scipy import ndimage
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.sample import Sample
from gapsight.regions.algebra import Derived


def _distance(given: Any) -> float | str:
    text = str(given).replace(" ", "")
    try:
        number = float(text.removesuffix("%").removesuffix("px"))
    except ValueError:
        number = math.nan
    if text.endswith("%") and 0 < number <= 100:
        return f"{number:g}%"
    if not text.endswith("%") and 1 <= number < math.inf:
        return number
    raise InputError("Write a number of pixels, at least 1, or a share of the short side like 2%.")


Distance = Annotated[float | str, PlainValidator(_distance, json_schema_input_type=float | str)]
"""Pixels of the full-size file, or a percentage of its short side."""


class _Edged(Derived):
    by: Distance = "2%"

    def _pixels(self, sample: Sample) -> float:
        side = min(sample.size)
        if isinstance(self.by, str):
            return max(1, float(self.by.removesuffix("%")) / 100 * side)
        return max(1, self.by * side / min(sample.full_size or sample.size))


def _distance_to(pixels: Tensor) -> Tensor:
    if not pixels.any():
        return torch.full(pixels.shape, math.inf)
    return torch.from_numpy(ndimage.distance_transform_edt(~pixels.numpy())).float()


class Grow(_Edged):
    """`region`, and all within `by` of it."""

    kind: Literal["grow"] = "grow"

    def mask(self, sample: Sample) -> Tensor:
        mask = self.region.mask(sample)
        return mask.maximum(_distance_to(mask >= 0.5) <= self._pixels(sample))


class Shrink(_Edged):
    """`region`, less all within `by` of its edge. The image's border is no edge."""

    kind: Literal["shrink"] = "shrink"

    def mask(self, sample: Sample) -> Tensor:
        mask = self.region.mask(sample)
        return mask * (_distance_to(mask < 0.5) > self._pixels(sample))


class Soft(_Edged):
    """`region`, fading in over `by` from its edge. Nothing outside it is added."""

    kind: Literal["soft"] = "soft"

    def mask(self, sample: Sample) -> Tensor:
        mask = self.region.mask(sample)
        depth = (_distance_to(mask == 0) / (self._pixels(sample) + 1)).clamp(max=1)
        return mask * depth * depth * (3 - 2 * depth)
