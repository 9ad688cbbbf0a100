"""Regions made from other regions."""

from typing import Literal

from torch import Tensor

from gapsight.core.errors import at_field
from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.regions.base import Region


class Outside(Region):
    """Everything but `region`."""

    kind: Literal["outside"] = "outside"
    region: Region

    def check(self, data: Data) -> None:
        with at_field("region"):
            self.region.check(data)

    def mask(self, sample: Sample) -> Tensor:
        return 1 - self.region.mask(sample)
