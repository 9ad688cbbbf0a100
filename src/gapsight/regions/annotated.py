"""Regions that come with the data."""

from typing import Literal

from torch import Tensor

from gapsight.core.errors import InputError, suggest
from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.regions.base import MissingRegion, Region


class Mask(Region):
    """One of the data's named masks."""

    kind: Literal["mask"] = "mask"
    name: str

    def check(self, data: Data) -> None:
        if self.name not in data.mask_names:
            example = f"Add it to the data, as in `masks: {{{self.name}: FOLDER}}`."
            remedy = suggest(self.name, data.mask_names) if data.mask_names else example
            raise InputError(f"The data has no mask '{self.name}'. {remedy}")

    def mask(self, sample: Sample) -> Tensor:
        if self.name not in sample.masks:
            raise MissingRegion(f"It has no usable mask '{self.name}'.")
        return sample.masks[self.name]
