"""An evolution strategy, for a few dozen parameters without gradients."""

import math
from itertools import islice
from typing import Literal

import numpy as np
import torch
from cmaes import CMA as Strategy
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.problem import Problem
from gapsight.search.base import Search, SearchSetup, Steps
from gapsight.search.sampling import corners, cover

MOST_PARAMETERS = 200

_SIGMA = 0.2
_PATIENCE = 4
# Of the budget that is left when the signal turns out to be flat.
_SHARE_OF_CORNERS = 0.8


class CMA(Search):
    """Cover the space coarsely, then let CMA-ES refine its worst points.

    Where the loss is flat there is nothing to refine, so the budget goes to corners and draws.
    """

    kind: Literal["cma"] = "cma"
    steps: Steps = 128

    def fit(self, setup: SearchSetup) -> Search:
        if setup.space.free_size > MOST_PARAMETERS:
            raise InputError(
                f"'{setup.change}' has {setup.space.free_size:,} parameters, and `cma` takes "
                f"up to {MOST_PARAMETERS}. Use `square`."
            )
        return self

    def run(self, problem: Problem) -> None:
        starts, losses = cover(problem, math.ceil(problem.budget * 3 / 8))
        evolutions = {
            row: _Evolution(problem, row, starts[row], losses[row].tolist())
            for row in problem.active().tolist()
        }
        while active := problem.active().tolist():
            asked = [evolutions[row].ask() for row in active]
            counts = [len(points) for points in asked]
            rows = torch.tensor(active).repeat_interleave(torch.tensor(counts))
            seen = problem.evaluate(rows, torch.cat(asked)).loss.split(counts)
            for row, own in zip(active, seen, strict=True):
                if problem.remaining(row) and not evolutions[row].tell(own.tolist()):
                    problem.stop(torch.tensor([row]), "plateau")


class _Evolution:
    """One row's strategy. It works on the free parameters, scaled to run from 0 to 1."""

    def __init__(self, problem: Problem, row: int, starts: Tensor, losses: list[float]) -> None:
        self._problem, self._row, self._history = problem, row, problem.histories[row]
        bounds = problem.bounds
        self._lower, self._span = bounds.lower[row], bounds.upper[row] - bounds.lower[row]
        self._free = bounds.free[row].nonzero()[:, 0]
        circular = [one.circular for one in problem.spaces[row].per_number()]
        self._wraps = np.array(circular)[self._free.tolist()]
        self._starts, self._record, self._restarts = starts, losses[0], 0
        self._blind = len(set(losses)) == 1 and self._history.flat
        most = math.ceil(problem.remaining(row) * _SHARE_OF_CORNERS)
        self._corners = islice(corners(problem, row), most)
        self._begin(starts[0])

    def _begin(self, start: Tensor) -> None:
        # The strategy needs two axes; any extra ones are ignored.
        mean = np.full(max(2, len(self._free)), 0.5)
        mean[: len(self._free)] = ((start - self._lower) / self._span)[self._free].cpu().numpy()
        seed = int(torch.randint(2**31, (), generator=self._problem.streams[self._row]))
        self._strategy = Strategy(mean, _SIGMA, seed=seed)
        self._lowest, self._stale = math.inf, 0

    def ask(self) -> Tensor:
        count = min(self._problem.remaining(self._row), self._strategy.population_size)
        if self._blind:
            listed = list(islice(self._corners, count))
            drawn = self._problem.draw(torch.full((count - len(listed),), self._row))
            self._unguided = torch.stack([*listed, *drawn])
            return self._unguided
        self._asked = np.stack([self._strategy.ask() for _ in range(count)])
        wanted = self._asked[:, : len(self._free)]
        # Clipped and not redrawn, so that the bounds themselves get tried.
        shares = np.where(self._wraps, wanted % 1, wanted.clip(0, 1))
        self._outside = np.where(self._wraps, 0, wanted - shares)
        points = self._lower.repeat(count, 1)
        points[:, self._free] += torch.from_numpy(shares).to(points) * self._span[self._free]
        return points.minimum(self._lower + self._span)

    def tell(self, losses: list[float]) -> bool:
        """Learn from a whole generation. False once a restart has gained nothing."""
        if self._blind:
            if min(losses) < self._record:
                self._blind, self._record = False, min(losses)
                self._begin(self._unguided[losses.index(self._record)])
            return True
        values, progress = np.minimum(losses, 1e30), self._history.least_progress
        # Beyond a bound the loss is flat, so a penalty on its own scale pulls the strategy back.
        scale = np.median(np.abs(values - np.median(values))) or 1e-9
        values = values + scale * ((self._outside / _SIGMA) ** 2).sum(1)
        self._strategy.tell(list(zip(self._asked, values.tolist(), strict=True)))
        self._stale = 0 if min(losses) < self._lowest - progress else self._stale + 1
        self._lowest = min(self._lowest, *losses)
        if self._stale < _PATIENCE + len(self._free) // 2:
            return True
        settled = self._restarts > 0 and self._lowest >= self._record - progress
        self._record, self._restarts = min(self._record, self._lowest), self._restarts + 1
        self._blind = self._history.flat
        self._begin(self._starts[self._restarts % len(self._starts)])
        return self._blind or not settled
