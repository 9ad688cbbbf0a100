"""One claim about one sample: the thing that a search works on."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.core.claim import Claim
from gapsight.core.sample import Sample, source_size
from gapsight.core.scene import Scene
from gapsight.models import Model


@dataclass(frozen=True)
class Case:
    sample: Sample
    region: Tensor | None
    """(H, W), or None for the whole image."""
    claim: Claim
    seed: int
    stem: str
    """Names its files."""

    @property
    def shape(self) -> Hashable:
        """Cases of equal shape can share a scene."""
        sample = self.sample
        return sample.image.shape, source_size(sample), sample.levels, self.region is None

    @property
    def picture_key(self) -> Hashable:
        """Equal for the claims on one image, which a point turns into the same picture."""
        return id(self.sample), self.seed


@dataclass(frozen=True)
class Picture:
    """A finished (C, H, W) image of a case, and the (3, 3) motion that led to it, if any."""

    case: Case
    image: Tensor
    motion: Tensor | None = None


def scene_of(cases: Sequence[Case], model: Model) -> Scene:
    """The unchanged images of cases of one shape."""
    samples, seeds = [case.sample for case in cases], [case.seed for case in cases]
    regions = [case.region for case in cases if case.region is not None]
    frame = model.preprocessing.frame(samples[0].size)
    return Scene.of(samples, seeds, regions or None, model.device, frame)


def group_by(keys: Iterable[Hashable]) -> list[list[int]]:
    """The positions of equal keys."""
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        groups[key].append(position)
    return list(groups.values())


def motion_in_input(model: Model, size: tuple[int, int], motion: Tensor | None) -> Tensor | None:
    """Restate a motion of an image's pixels as one across the model's input, from 0 to 1."""
    if motion is None:
        return None
    left, top, right, bottom = model.preprocessing.frame(size)
    to_pixels = motion.new_tensor([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])
    moved: Tensor = torch.linalg.inv(to_pixels) @ motion.detach() @ to_pixels
    return moved
