"""Regions made from other regions."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from gapsight.core.errors import at_field
from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.regions.base import Region


class Derived(Region):
    """A region made from one other."""

    region: Region

    def check(self, data: Data) -> None:
        with at_field("region"):
            self.region.check(data)


class Outside(Derived):
    """Everything but `region`."""

    kind: Literal["outside"] = "outside"

    def mask(self, sample: Sample) -> Tensor:
        return 1 - self.region.mask(sample)


class _Combined(Region):
    regions: tuple[Region, ...] = Field(min_length=1)

    def check(self, data: Data) -> None:
        for index, region in enumerate(self.regions):
            with at_field("regions", index):
                region.check(data)

    def _masks(self, sample: Sample) -> Tensor:
        return torch.stack([region.mask(sample) for region in self.regions])


class Intersection(_Combined):
    """What lies in all of `regions`."""

    kind: Literal["intersection"] = "intersection"

    def mask(self, sample: Sample) -> Tensor:
        return self._masks(sample).amin(0)


class Union(_Combined):
    """What lies in any of `regions`."""

    kind: Literal["union"] = "union"

    def mask(self, sample: Sample) -> Tensor:
        return self._masks(sample).amax(0)
