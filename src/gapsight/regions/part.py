"""A part of photos, such as snow, by the clusters of DINOv2's patches that `discover` found."""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from gapsight.core.errors import InputError, one_line
from gapsight.core.fields import SuitePath
from gapsight.core.hashing import digest_tensors
from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.models.features import patch_tokens
from gapsight.regions.base import Region

LEAST_LIKENESS = 0.3
"""The cosine below which a patch is like no cluster, although one is nearest."""

_MIDDLE = 0.65
_SIDE = 168
_MOST_CACHED = 1024
_cached: OrderedDict[str, Tensor] = OrderedDict()


def tokens_of(image: Tensor) -> Tensor:
    """(12, 12, 384) for a (C, H, W) image. They are kept, as every part asks for them."""
    key = digest_tensors({"image": image})
    if key not in _cached:
        _cached[key] = patch_tokens([image], _SIDE)[0].half()
        while len(_cached) > _MOST_CACHED:
            _cached.popitem(last=False)
    _cached.move_to_end(key)
    return _cached[key].float()


@dataclass(frozen=True)
class Clusters:
    """K clusters of patches, of which some make up the part and some the photos' objects."""

    mean: Tensor
    centres: Tensor
    """(K, 384) unit vectors, about `mean`."""
    in_part: Tensor
    in_object: Tensor

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        save_file({name: one.clone().contiguous() for name, one in vars(self).items()}, file)

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            return cls(**load_file(file))
        except (OSError, SafetensorError, TypeError) as error:
            raise InputError(
                f"{file} cannot be read ({one_line(error)}). Name a part.safetensors that "
                "`gapsight discover` wrote.",
                ("file",),
            ) from error

    def lead(self, image: Tensor, chosen: Tensor) -> Tensor:
        """(12, 12): by how much each patch is nearer to a `chosen` cluster than to any other."""
        near = F.normalize(tokens_of(image) - self.mean, dim=-1) @ self.centres.T
        rival = near.masked_fill(chosen, -1).amax(-1).clamp(min=LEAST_LIKENESS)
        return near.masked_fill(~chosen, -1).amax(-1) - rival

    def mask(self, image: Tensor, chosen: Tensor, least: float = 0.3) -> Tensor:
        """(H, W). A `least` below 0.5 errs on the wide side, as outer patches are mixtures."""
        patches = (self.lead(image, chosen) > 0).float()[None, None]
        spread = F.interpolate(patches, image.shape[1:], mode="bilinear")
        return (spread[0, 0] > least).to(torch.float32)


class Part(Region):
    """Where a part that `discover` found is in each photo. It is model-labelled."""

    kind: Literal["part"] = "part"
    file: SuitePath
    where: Literal["on it", "off the object", "off the object's middle"] = "on it"
    """The last two are the room that a photo has for the part. Even a close-up has the last."""

    def check(self, data: Data) -> None:
        Clusters.load(self.file)

    def mask(self, sample: Sample) -> Tensor:
        clusters = Clusters.load(self.file)
        if self.where == "on it":
            return clusters.mask(sample.image, clusters.in_part)
        taken = clusters.mask(sample.image, clusters.in_object & ~clusters.in_part, least=0.5)
        if self.where == "off the object's middle":
            down, across = (torch.linspace(-1, 1, side) for side in sample.size)
            taken = taken * (down[:, None] ** 2 + across**2 < _MIDDLE**2)
        return 1 - taken
