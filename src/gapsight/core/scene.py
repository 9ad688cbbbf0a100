"""A batch of images on their way through a change."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from gapsight.core.sample import Box, Sample


@dataclass(frozen=True)
class Scene:
    """Images of one size, each with its region, its sample and its own seed."""

    images: Tensor
    """Float32 (N, C, H, W) in [0, 1]."""
    region: Tensor
    """Float32 (N, 1, H, W) in [0, 1]: how much each pixel may change."""
    samples: tuple[Sample, ...]
    seeds: tuple[int, ...]
    motion: Tensor | None = None
    """(N, 3, 3) affine maps from the samples' pixel coordinates to those of `images`, if moved."""
    whole: bool = False
    """Whether the region is all of every image."""
    _memo: dict[Hashable, Tensor] = field(default_factory=dict, repr=False)
    frame: Box | None = None
    """The part of each image that the model's input spans, if that is known."""

    @classmethod
    def of(
        cls,
        samples: Sequence[Sample],
        seeds: Sequence[int],
        regions: Sequence[Tensor] | None = None,
        device: torch.device | None = None,
        frame: Box | None = None,
    ) -> Self:
        """Stack samples of one shape. `regions` are (H, W); without them, all may change."""
        images = torch.stack([sample.image for sample in samples]).to(device)
        if regions is None:
            region = images.new_ones(()).expand(len(images), 1, *images.shape[2:])
        else:
            region = torch.stack(list(regions)).to(images)[:, None]
        return cls(images, region, tuple(samples), tuple(seeds), whole=regions is None, frame=frame)

    def __len__(self) -> int:
        return len(self.images)

    @property
    def size(self) -> tuple[int, int]:
        return self.images.shape[-2], self.images.shape[-1]

    @property
    def view(self) -> Box:
        """The part of each image that the model sees."""
        height, width = self.size
        left, top, right, bottom = self.frame or (0, 0, width, height)
        return max(left, 0), max(top, 0), min(right, width), min(bottom, height)

    @property
    def levels(self) -> int:
        return self.samples[0].levels

    def with_images(self, images: Tensor) -> Self:
        return replace(self, images=images)

    def moved(self, images: Tensor, region: Tensor, motion: Tensor) -> Self:
        """The scene after a geometric change that took `images` and `region` along `motion`."""
        total = motion if self.motion is None else motion @ self.motion
        return replace(self, images=images, region=region, motion=total)

    def take(self, rows: Sequence[int]) -> Self:
        """The scene of the given rows, which may repeat."""

        def pick(batch: Tensor) -> Tensor:
            if batch.stride(0) == 0 or len(set(rows)) == 1:
                return batch[rows[0]].expand(len(rows), *batch.shape[1:])
            return batch[list(rows)]

        return replace(
            self,
            images=pick(self.images),
            region=pick(self.region),
            samples=tuple(self.samples[row] for row in rows),
            seeds=tuple(self.seeds[row] for row in rows),
            motion=None if self.motion is None else pick(self.motion),
        )

    def per_sample(self, key: Hashable, make: Callable[[int], Tensor]) -> Tensor:
        """Stack `make(row)` for every row, computed once per sample however often it is rendered.

        For what stays fixed during a search, such as a field of noise drawn from `seeds[row]`.
        """
        for row, seed in enumerate(self.seeds):
            if (key, seed) not in self._memo:
                self._memo[key, seed] = make(row).to(self.images.device)
        return torch.stack([self._memo[key, seed] for seed in self.seeds])
