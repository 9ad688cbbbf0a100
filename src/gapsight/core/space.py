"""The bounded parameters of a change, and their layout as flat points for a search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

Params = Mapping[str, Tensor]
"""Values by name, each (N, *shape)."""

_HALF_CELL = 0.499


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`. Each bound is a number, or a tensor (N, *shape)."""

    low: float | Tensor
    high: float | Tensor
    unchanged: float | Tensor
    shape: tuple[int, ...] = ()
    """Of one sample's value. Three axes mean channels, rows and columns of a picture."""
    whole: bool = False
    stride: float | None = None
    """A good first gradient step; by default an eighth of the range."""
    circular: bool = False
    """Whether `low` and `high` mean the same, as for a hue."""
    idle: bool = False
    """Whether this sets the manner of the change (a direction, say) and not its amount."""
    grain: float | None = None
    """The image holds each number only to the nearest multiple of this."""

    @classmethod
    def choice(cls, count: int, unchanged: int | None = None) -> Self:
        """The index of one of `count` options. Give `unchanged` if one of them is no change."""
        return cls(0, count - 1, unchanged or 0, whole=True, idle=unchanged is None)

    @classmethod
    def manner(cls, low: float, high: float, *, circular: bool = False) -> Self:
        """A parameter that makes a change no larger or smaller, such as the wind's direction."""
        return cls(low, high, (low + high) / 2, circular=circular, idle=True)

    @classmethod
    def presence(cls, *, whole: bool = False) -> Self:
        """How much of a replacement shows: 0 is no change, and searches hold it at 1."""
        return cls(1, 1, 0, whole=whole)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def count(self) -> int | None:
        """How many values a search can give each number, unless they are endless."""
        if isinstance(self.low, Tensor) or isinstance(self.high, Tensor):
            return None
        return int(self.high - self.low) + 1 if self.whole or self.low == self.high else None


@dataclass(frozen=True)
class Bounds:
    """A space as (N, D) tensors. Samples with fewer parameters are padded with fixed zeros."""

    lower: Tensor
    upper: Tensor
    unchanged: Tensor
    stride: Tensor

    @classmethod
    def gather(cls, parts: Sequence[Self], rows: Sequence[Sequence[int]]) -> Self:
        """Join the bounds of several scenes, where `parts[i]` fills `rows[i]`."""
        if len(parts) == 1:
            return parts[0]
        shape = sum(map(len, rows)), max(part.lower.shape[1] for part in parts)
        joined = {field.name: parts[0].lower.new_zeros(shape) for field in fields(cls)}
        for part, part_rows in zip(parts, rows, strict=True):
            for name, tensor in joined.items():
                for row, values in zip(part_rows, getattr(part, name), strict=True):
                    tensor[row, : len(values)] = values
        return cls(**joined)

    @cached_property
    def free(self) -> Tensor:
        return self.lower < self.upper

    def clamp(self, rows: Tensor, points: Tensor) -> Tensor:
        return points.clamp(self.lower[rows], self.upper[rows])

    def at(self, rows: Tensor, shares: Tensor) -> Tensor:
        """The points that lie `shares` of the way from the lower to the upper bounds."""
        return self.lower[rows].lerp(self.upper[rows], shares.to(self.lower))


@dataclass(frozen=True)
class Space:
    """Named ranges, laid end to end in a point."""

    ranges: Mapping[str, Range]

    @classmethod
    def of(cls, **ranges: Range) -> Self:
        return cls(ranges)

    @property
    def size(self) -> int:
        return sum(one.size for one in self.ranges.values())

    @property
    def free_size(self) -> int:
        """How many numbers a search has to choose."""
        return sum(one.size for one in self.ranges.values() if one.count != 1)

    @property
    def has_picture(self) -> bool:
        return any(len(one.shape) == 3 for one in self.ranges.values())

    def per_number(self) -> list[Range]:
        """The range of each number in a point."""
        return [one for one in self.ranges.values() for _ in range(one.size)]

    def slices(self) -> dict[str, slice]:
        """Where each range lies in a point."""
        found, start = {}, 0
        for name, one in self.ranges.items():
            found[name] = slice(start, start + one.size)
            start += one.size
        return found

    def bounds(self, count: int, device: torch.device) -> Bounds:
        columns = [_columns(one, count, device) for one in self.ranges.values()]
        if len(columns) == 1:
            return Bounds(*columns[0])
        return Bounds(*(torch.cat(parts, dim=1) for parts in zip(*columns, strict=True)))

    def unpack(self, points: Tensor) -> dict[str, Tensor]:
        """Name the parts of (N, D) points, ignoring any padding."""
        params = {}
        for (name, one), place in zip(self.ranges.items(), self.slices().values(), strict=True):
            part = points if place == slice(0, points.shape[1]) else points[:, place]
            values = part.reshape(len(points), *one.shape)
            params[name] = values.detach().round() if one.whole else values
        return params


def _columns(one: Range, count: int, device: torch.device) -> tuple[Tensor, ...]:
    def flat(value: float | Tensor) -> Tensor:
        tensor = torch.as_tensor(value, dtype=torch.float32, device=device)
        return tensor.expand(count, *one.shape).reshape(count, one.size)

    low, high = flat(one.low), flat(one.high)
    if one.whole and one.count != 1:
        # Every whole number gets an equally wide cell, so that the ends are drawn as often.
        low, high = low - _HALF_CELL, high + _HALF_CELL
    stride = (high - low) / 8 if one.stride is None else flat(one.stride)
    return low, high, flat(one.unchanged), stride
