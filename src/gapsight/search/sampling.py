"""Searches that choose their points without looking at the results."""

from collections.abc import Callable, Iterator
from typing import Literal

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from gapsight.core.errors import InputError
from gapsight.core.problem import WIDE, Problem
from gapsight.core.space import Space
from gapsight.search.base import Search, SearchSetup

_MOST_GRID_AXES = 8
_MOST_LISTED_AXES = 12
# Fixed, so that a sample's count of queries does not depend on the batch it is in.
_ROUND = 8


def sweep(problem: Problem, count: int, points_for: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Try `count` points per row, a few at a time so that rows can stop on their own.

    `points_for(rows, numbers)` gives each row's point of that number. Returns the (N, count)
    losses, infinite where a row stopped first.
    """
    losses = problem.bounds.lower.new_full((len(problem), count), torch.inf)
    sizes = [1 if space.size > WIDE else _ROUND for space in problem.spaces]
    for turn in range(count):
        pairs = [
            (row, turn * size + offset)
            for row, size in enumerate(sizes)
            for offset in range(min(size, count - turn * size, problem.remaining(row)))
        ]
        if not pairs:
            break
        rows, numbers = torch.tensor(pairs).unbind(1)
        losses[rows, numbers] = problem.evaluate(rows, points_for(rows, numbers)).loss
    return losses


def cover(problem: Problem, count: int) -> tuple[Tensor, Tensor]:
    """Try `count` evenly spread points per row. Returns (N, count, D) points, worst first, and
    their losses.

    Values near a bound are put on it, since the worst image often lies there.
    """
    width = problem.bounds.lower.shape[1]
    shifts = torch.stack([torch.rand(width, generator=own) for own in problem.streams])
    shares = (SobolEngine(width).draw(count)[None] + shifts[:, None]) % 1
    widest = max(problem.spaces, key=lambda space: space.size)
    ends = [not (one.circular or one.whole) for one in widest.per_number()]
    reach = 0.1 if problem.spaces[0].free_size == 1 else 0.25
    shares = shares.where(~torch.tensor(ends), (shares * (1 + 2 * reach) - reach).clamp(0, 1))
    everyone = torch.arange(len(problem)).repeat_interleave(count)
    points = problem.bounds.at(everyone, shares.flatten(0, 1)).view(len(problem), count, width)
    losses, order = sweep(problem, count, lambda rows, k: points[rows, k]).sort(dim=1, stable=True)
    return points.take_along_dim(order[..., None], dim=1), losses


def corners(problem: Problem, row: int) -> Iterator[Tensor]:
    """The corners of a row's bounds: all low, all high, then the others in a random order.

    A picture's channel moves as one. With many axes, they are drawn without end.
    """
    space, own, free = problem.spaces[row], problem.streams[row], problem.bounds.free[row]
    axes: list[slice] = []
    circles: list[slice] = []
    for one, place in zip(space.ranges.values(), space.slices().values(), strict=True):
        width = one.size // one.shape[0] if len(one.shape) == 3 else 1
        parts = (slice(at, at + width) for at in range(place.start, place.stop, width))
        (circles if one.circular else axes).extend(part for part in parts if free[part].any())

    def corner(ends: Tensor) -> Tensor:
        shares = torch.zeros(1, len(free))
        # A full circle has no ends.
        anywhere = torch.rand(len(circles), generator=own)
        for part, share in zip(axes + circles, torch.cat([ends, anywhere]), strict=True):
            shares[0, part] = share
        return problem.bounds.at(torch.tensor([row]), shares)[0]

    yield corner(torch.zeros(len(axes)))
    yield corner(torch.ones(len(axes)))
    while len(axes) > _MOST_LISTED_AXES:
        yield corner(torch.rand(len(axes), generator=own).round())
    for number in torch.randperm(max(0, 2 ** len(axes) - 2), generator=own) + 1:
        yield corner((number >> torch.arange(len(axes))) % 2)


class Random(Search):
    """Plain uniform draws: what the field might bring by chance."""

    kind: Literal["random"] = "random"

    def run(self, problem: Problem) -> None:
        sweep(problem, problem.budget, lambda rows, _: problem.draw(rows))


class Grid(Search):
    """The finest regular grid that `steps` can pay for, bounds included."""

    kind: Literal["grid"] = "grid"

    def fit(self, setup: SearchSetup) -> Search:
        axes = setup.space.free_size
        if axes > _MOST_GRID_AXES:
            raise InputError(
                f"A grid cannot cover the {axes:,} parameters of '{setup.change}'. "
                "Leave `search` out to get one that fits."
            )
        if self.steps < 2**axes:
            raise InputError(f"A grid over {axes} parameters needs {2**axes} steps.", ("steps",))
        return self

    def run(self, problem: Problem) -> None:
        shares = grid_shares(problem.spaces[0], problem.budget)
        sweep(problem, len(shares), lambda rows, k: problem.bounds.at(rows, shares[k]))
        problem.stop(problem.active(), "exhausted")


def grid_shares(space: Space, budget: int) -> Tensor:
    """(M, D) positions between the bounds, with M at most `budget`."""
    ranges = space.per_number()
    limits = [one.count or budget for one in ranges]
    counts, total = [1] * len(ranges), 1
    while growable := [
        axis
        for axis, count in enumerate(counts)
        if count < limits[axis] and total // count * (count + 1) <= budget
    ]:
        # A full circle has no ends, so it needs about twice the points to be covered as well.
        axis = min(
            growable, key=lambda a: counts[a] / (2 if ranges[a].circular and counts[a] > 1 else 1)
        )
        total, counts[axis] = total // counts[axis] * (counts[axis] + 1), counts[axis] + 1
    ticks = [
        torch.arange(count) / count if one.circular else torch.linspace(0, 1, count)
        for one, count in zip(ranges, counts, strict=True)
    ]
    return torch.cartesian_prod(*ticks).view(total, len(ranges))
