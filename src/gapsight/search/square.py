"""Random search by square patches (Andriushchenko et al. 2020), for pictures without gradients."""

import math
from itertools import islice
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.problem import Problem
from gapsight.core.space import Range
from gapsight.search.base import Search, SearchSetup, Steps
from gapsight.search.sampling import corners

# The share of the free area that a square covers, at the start and at the end of the budget.
_FIRST_AREA, _LAST_AREA = 0.4, 0.004
_LEAST_PATIENCE = 150
_OTHER_PARAMETERS = 0.25
_MOST_CORNERS = 16


class Square(Search):
    """Recolour one random square at a time, and keep what makes the image worse.

    Where the loss is flat, it tries the corners of the bounds, and keeps its squares large.
    """

    kind: Literal["square"] = "square"
    steps: Steps = 500

    def fit(self, setup: SearchSetup) -> Search:
        if not setup.space.has_picture:
            raise InputError(
                f"`square` needs a change with pixels or cells, and '{setup.change}' has none. "
                "Use `cma`."
            )
        return self

    def run(self, problem: Problem) -> None:
        rows = problem.active()
        proposers = {row: _Proposer(problem, row) for row in rows.tolist()}
        points = problem.bounds.clamp(rows, problem.bounds.unchanged[rows])
        lowest = points.new_full((len(rows),), torch.inf)
        stale = torch.zeros_like(lowest)
        while len(rows):
            tried = points.clone()
            flat = [problem.histories[row].flat for row in rows.tolist()]
            for point, row, blind in zip(tried, rows.tolist(), flat, strict=True):
                proposers[row].alter(point, 1 - problem.remaining(row) / problem.budget, blind)
            loss = problem.evaluate(rows, tried).loss
            # Equal losses are accepted too, to walk across the flat steps of a black box.
            points = torch.where((loss <= lowest)[:, None], tried, points)
            stale, lowest = (stale + 1) * (loss >= lowest), lowest.minimum(loss)
            stalled = (stale >= max(_LEAST_PATIENCE, problem.budget / 4)).cpu()
            problem.stop(rows[stalled & ~torch.tensor(flat)], "plateau")
            going = torch.isin(rows, problem.active())
            if not going.all():
                rows, points, lowest, stale = (
                    rows[going],
                    points[going],
                    lowest[going],
                    stale[going],
                )


class _Proposer:
    """Alters one row's points."""

    def __init__(self, problem: Problem, row: int) -> None:
        self._lower, self._upper = problem.bounds.lower[row], problem.bounds.upper[row]
        self._random = np.random.default_rng(
            int(torch.randint(2**62, (), generator=problem.streams[row]))
        )
        self._pictures: list[tuple[Range, slice, Tensor]] = []
        self._others: list[slice] = []
        self._begun = False
        self._corners = islice(corners(problem, row), _MOST_CORNERS)
        space = problem.spaces[row]
        for one, place in zip(space.ranges.values(), space.slices().values(), strict=True):
            free = problem.bounds.free[row, place]
            if len(one.shape) == 3 and free.any():
                self._pictures.append((one, place, free.view(one.shape).any(0).nonzero().cpu()))
            elif free.any():
                self._others.append(place)

    def alter(self, point: Tensor, progress: float, flat: bool) -> None:
        if not self._begun:
            self._begun = True
            for one, place, _ in self._pictures:
                # Vertical stripes, to which convolutional networks are known to be sensitive.
                self._fill(point, one, place, (slice(None), slice(None)), one.shape[2])
        elif flat and (corner := next(self._corners, None)) is not None:
            point.copy_(corner)
        elif self._others and (not self._pictures or self._random.random() < _OTHER_PARAMETERS):
            place = self._others[self._random.integers(len(self._others))]
            shares = point.new_tensor(self._random.uniform(-0.25, 1.25, place.stop - place.start))
            point[place] = self._lower[place].lerp(self._upper[place], shares.clamp(0, 1))
        elif self._pictures:
            one, place, cells = self._pictures[self._random.integers(len(self._pictures))]
            # A flat loss says nothing of the scale that would matter.
            progress = self._random.random() ** 4 if flat else progress
            area = _FIRST_AREA * (_LAST_AREA / _FIRST_AREA) ** math.sqrt(progress)
            side = max(1, round(math.sqrt(area * len(cells))))
            top, left = (at - side // 2 for at in cells[self._random.integers(len(cells))].tolist())
            window = slice(max(0, top), top + side), slice(max(0, left), left + side)
            self._fill(point, one, place, window, 1)

    def _fill(
        self, point: Tensor, one: Range, place: slice, window: tuple[slice, slice], columns: int
    ) -> None:
        shares = self._random.random((one.shape[0], 1, columns))
        # An amount does most at its bounds; a colour may do most anywhere.
        if not one.circular and (not one.idle or self._random.random() < 0.5):
            shares = shares.round()
        values, lower, upper = (
            whole[place].view(one.shape)[:, window[0], window[1]]
            for whole in (point, self._lower, self._upper)
        )
        values.copy_(lower.lerp(upper, point.new_tensor(shares)))
