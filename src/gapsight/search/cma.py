"""An evolution strategy, for a few dozen parameters without gradients."""

import math
from typing import Literal

import numpy as np
import torch
from cmaes import CMA as Strategy
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.problem import Problem
from gapsight.search.base import Search, SearchSetup, Steps
from gapsight.search.sampling import cover

MOST_PARAMETERS = 200

_SPREAD = 0.2
_PATIENCE = 4
_PROGRESS = 0.01


class CMA(Search):
    """Cover the space coarsely, then let CMA-ES refine its worst points."""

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
        climbs = {
            row: _Climb(problem, row, starts[row], float(losses[row, 0]))
            for row in problem.active().tolist()
        }
        while active := problem.active().tolist():
            asked = [climbs[row].ask(problem.remaining(row)) for row in active]
            counts = [len(points) for points in asked]
            rows = torch.tensor(active).repeat_interleave(torch.tensor(counts))
            seen = problem.evaluate(rows, torch.cat(asked)).loss.split(counts)
            for row, own in zip(active, seen, strict=True):
                if problem.remaining(row) and not climbs[row].tell(own.tolist()):
                    problem.stop(torch.tensor([row]), "plateau")


class _Climb:
    """One row's strategy. It works on the free parameters, scaled to run from 0 to 1."""

    def __init__(self, problem: Problem, row: int, starts: Tensor, lowest: float) -> None:
        bounds = problem.bounds
        self._lower, self._span = bounds.lower[row], bounds.upper[row] - bounds.lower[row]
        self._free = bounds.free[row].nonzero()[:, 0]
        circular = [one.circular for one in problem.spaces[row].per_number()]
        self._wraps = np.array(circular)[self._free.tolist()]
        self._starts = ((starts - self._lower) / self._span)[:, self._free].cpu().numpy()
        self._stream, self._record, self._restarts = problem.streams[row], lowest, 0
        self._begin()

    def _begin(self) -> None:
        # The strategy needs two axes; any extra ones are ignored.
        mean = np.full(max(2, len(self._free)), 0.5)
        mean[: len(self._free)] = self._starts[self._restarts % len(self._starts)]
        seed = int(torch.randint(2**31, (), generator=self._stream))
        self._strategy = Strategy(mean, _SPREAD, seed=seed)
        self._lowest, self._stale = math.inf, 0

    def ask(self, most: int) -> Tensor:
        count = min(most, self._strategy.population_size)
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
        values = np.minimum(losses, 1e30)
        # Beyond a bound the loss is flat, so a penalty on its own scale pulls the strategy back.
        scale = np.median(np.abs(values - np.median(values))) + 1e-9
        values = values + scale * ((self._outside / _SPREAD) ** 2).sum(1)
        self._strategy.tell(list(zip(self._asked, values.tolist(), strict=True)))
        self._stale = 0 if min(losses) < self._lowest - _PROGRESS else self._stale + 1
        self._lowest = min(self._lowest, *losses)
        if self._stale < _PATIENCE + len(self._free) // 2:
            return True
        if self._restarts > 0 and self._lowest > self._record - _PROGRESS:
            return False
        self._record, self._restarts = min(self._record, self._lowest), self._restarts + 1
        self._begin()
        return True
