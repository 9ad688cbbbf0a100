"""The region that needs no mask and no class name."""

from typing import Any, Literal

from torch import Tensor

from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.models import features
from gapsight.models.foreground import foreground
from gapsight.regions.annotated import Mask
from gapsight.regions.base import MissingRegion, Region


class Foreground(Region):
    """The photo's main objects, as DINOv2 sees them. It is model-labelled."""

    kind: Literal["foreground"] = "foreground"

    def check(self, data: Data) -> None:
        features.dino_weights()

    def mask(self, sample: Sample) -> Tensor:
        if (mask := foreground(sample.image)) is None:
            raise MissingRegion("It has no clear foreground. Give it a mask.")
        return mask


def resolved(region: Region, data: Data) -> Region:
    """`region`, with the bare name `foreground` as that kind, unless the data has such a mask."""
    if region == Mask(name="foreground") and "foreground" not in data.mask_names:
        return Foreground()

    def within(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(within, value))
        return resolved(value, data) if isinstance(value, Region) else value

    return region.model_copy(update={name: within(value) for name, value in region})
