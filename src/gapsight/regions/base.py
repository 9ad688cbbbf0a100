"""The family of regions."""

from abc import abstractmethod
from typing import Any

from torch import Tensor

from gapsight.core.sample import Sample
from gapsight.core.spec import Kind
from gapsight.data import Data


class MissingRegion(Exception):
    """This sample lacks what the region is made from. The message says what."""


class Region(Kind):
    """Turns a sample into a mask. In a suite, a bare name is the mask of that name."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"kind": "mask", "name": given} if isinstance(given, str) else given

    def check(self, data: Data) -> None:
        """Refuse data that can never give this region."""

    @abstractmethod
    def mask(self, sample: Sample) -> Tensor:
        """Float32 (H, W) in [0, 1]: how much each pixel may change."""
