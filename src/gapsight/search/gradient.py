"""Projected gradient descent (PGD), with momentum, a decaying step and restarts."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from gapsight.core.problem import Problem
from gapsight.core.space import Bounds
from gapsight.search.base import Search
from gapsight.search.sampling import corners, cover
from gapsight.search.slopes import is_dead
from gapsight.search.smoothing import SmoothGradients

SMALL_SPACE = 48

_DESCENT = 32
_SMALL_DESCENT = 10
_MOMENTUM = 0.3
_SHARPNESS = 2.0
_PATIENCE = 6
_DEAD_STARTS = 3
_WIDE_BOUNDS = 3
# A smoothed gradient changes less from step to step.
_SMOOTHED_MOMENTUM = 0.45
# Smoothed gradients are biased. They serve until the step is this short, or this many gain nothing.
_LEAST_SMOOTHED_STEP = 0.3
_SMOOTHED_PATIENCE = 3


class Gradient(Search):
    """Descend with a decaying step, and restart until that gains nothing.

    A small space is first covered coarsely, and the descents start from its worst points. In a
    large one with wide bounds, the long steps of the first descent follow smoothed gradients.
    """

    kind: Literal["gradient"] = "gradient"

    needs_gradients: ClassVar[bool] = True

    def run(self, problem: Problem) -> None:
        small = all(space.size <= SMALL_SPACE for space in problem.spaces)
        starts = cover(problem, math.ceil(problem.budget / 2))[0] if small else None
        rows = problem.active()
        if len(rows) == 0:
            return
        runs = {
            row: _Restarts(problem, row, None if starts is None else starts[row])
            for row in rows.tolist()
        }
        points, loss, slope = _evaluate(
            problem, rows, None if starts is None else starts[rows, 0], runs
        )
        momentum = torch.zeros_like(points)

        while True:
            results = rows.tolist(), loss.tolist(), is_dead(problem, rows, slope).tolist()
            fresh = {row: runs[row].note(*result) for row, *result in zip(*results, strict=True)}
            going = torch.isin(rows, problem.active())
            if not going.any():
                return
            if not going.all():
                rows, points, momentum, slope = (x[going] for x in (rows, points, momentum, slope))
            listed = rows.tolist()
            _step(problem, rows, points, momentum, slope, [runs[row].descent for row in listed])
            for position, row in enumerate(listed):
                if (start := fresh[row]) is not None:
                    points[position], momentum[position], runs[row].descent.taken = start, 0, 0
            points, loss, slope = _evaluate(problem, rows, points, runs)


@dataclass
class _Descent:
    """From one starting point, with a step that decays over `length` steps."""

    length: int
    smooth: bool = False
    taken: int = 0
    stale: int = 0
    first: float = math.inf
    lowest: float = math.inf

    @property
    def scale(self) -> float:
        return (1 + math.cos(math.pi * self.taken / self.length)) / 2

    @property
    def over(self) -> bool:
        return self.taken >= self.length or self.stale >= _PATIENCE

    def note(self, loss: float, least_progress: float) -> None:
        self.first = self.first if self.taken else loss
        self.stale = 0 if loss < self.lowest - least_progress / 10 else self.stale + 1
        self.lowest = min(self.lowest, loss)
        self.smooth &= self.stale < _SMOOTHED_PATIENCE and self.scale > _LEAST_SMOOTHED_STEP


class _Restarts:
    """One row's descents. Without `starts`, all but the first begin at random."""

    def __init__(self, problem: Problem, row: int, starts: Tensor | None) -> None:
        self._problem, self._row, self._history = problem, row, problem.histories[row]
        self._starts = iter(() if starts is None else starts[1:])
        self._corners = corners(problem, row)
        self._longest = _DESCENT if starts is None else _SMALL_DESCENT
        self._begun, self._finished, self._record = 1, 0, math.inf
        smooth = starts is None and _has_wide_bounds(problem.bounds, row)
        self.descent = _Descent(self._length(problem.remaining(row)), smooth)

    def note(self, loss: float, dead: bool) -> Tensor | None:
        """Take in a result. If that ends the descent, stop the row or give a new starting point."""
        history, descent = self._history, self.descent
        descent.note(loss, history.least_progress)
        if history.stopped:
            # The last try has no gradient.
            if history.stopped == "budget" and self._begun > 1 and not descent.taken:
                self._stop_if_blind()
            return None
        if not (dead or descent.over):
            return None
        # Losing the slope is no sign of having arrived, unless the way led down to it.
        arrived = not dead or loss < descent.first
        if arrived:
            if self._finished and descent.lowest >= self._record - history.least_progress:
                history.stopped = "plateau"
            self._finished, self._record = self._finished + 1, min(self._record, descent.lowest)
        elif self._begun >= _DEAD_STARTS:
            self._stop_if_blind()
        if history.stopped:
            return None
        self._begun += 1
        self.descent = _Descent(self._length(self._problem.remaining(self._row) - 1))
        start = next(self._starts, None)
        if start is None and not arrived:
            start = next(self._corners, None)
        return self._problem.draw(torch.tensor([self._row]))[0] if start is None else start

    def _stop_if_blind(self) -> None:
        if not self._finished:
            self._history.stopped = "no_gradient"

    def _length(self, remaining: int) -> int:
        """The budget is cut into equal descents."""
        return max(1, remaining // max(1, round(remaining / self._longest)))


def _has_wide_bounds(bounds: Bounds, row: int) -> bool:
    """Whether they are several steps apart. Within tight ones, the exact gradient does better."""
    return bool((bounds.upper[row] - bounds.lower[row] > _WIDE_BOUNDS * bounds.stride[row]).any())


def _evaluate(
    problem: Problem, rows: Tensor, points: Tensor | None, runs: dict[int, _Restarts]
) -> tuple[Tensor, Tensor, Tensor]:
    """The points, by default the unchanged ones, with their losses and gradients."""
    smooth = torch.tensor([runs[row].descent.smooth for row in rows.tolist()])
    if smooth.any() and not smooth.all():
        kinds = smooth.nonzero()[:, 0], (~smooth).nonzero()[:, 0]
        parts = [
            _evaluate(problem, rows[k], None if points is None else points[k], runs) for k in kinds
        ]
        points, loss, slope = (
            torch.cat(pair)[torch.cat(kinds).argsort()] for pair in zip(*parts, strict=True)
        )
        return points, loss, slope
    with SmoothGradients() if smooth.any() else nullcontext():
        if points is None:
            points, seen = problem.start(rows, gradient=True)
        else:
            seen = problem.evaluate(rows, points, gradient=True)
    assert seen.gradient is not None
    return points, seen.loss, seen.gradient


def _step(
    problem: Problem,
    rows: Tensor,
    points: Tensor,
    momentum: Tensor,
    slope: Tensor,
    descents: list[_Descent],
) -> None:
    """Update `momentum` and move `points`, both in place."""
    bounds = problem.bounds
    settings = [(one.scale, _SMOOTHED_MOMENTUM if one.smooth else _MOMENTUM) for one in descents]
    scales, kept = points.new_tensor(settings).split(1, dim=1)
    for descent in descents:
        descent.taken += 1
    for own, place in problem.pieces(rows):
        stride, free = bounds.stride[place], bounds.free[place]
        scaled = (slope[own] * stride).mul_(free)
        typical = scaled.abs().sum(1, keepdim=True) / free.count_nonzero(1)[:, None].clamp(min=1)
        direction = momentum[own].mul_(kept[own[0]]).addcdiv_(scaled, typical.clamp(min=1e-36))
        # Like the gradient's sign where it is steep, but gentle where it is mostly noise.
        step = (direction * _SHARPNESS).clamp_(-1, 1).mul_(scales[own[0]])
        points[own].addcmul_(step, stride, value=-1).clamp_(
            bounds.lower[place], bounds.upper[place]
        )
