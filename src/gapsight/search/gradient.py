"""The tuned gradient search."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from gapsight.core.problem import Problem
from gapsight.search.base import Search
from gapsight.search.sampling import cover
from gapsight.search.slopes import is_dead

SMALL_SPACE = 48

_LEG = 32
_SMALL_LEG = 10
_MOMENTUM = 0.3
_SHARPNESS = 2.0
_PATIENCE = 6
_PROGRESS = 0.01
_DEAD_STARTS = 3


@dataclass
class _Leg:
    """One descent of one row, with a step that decays over `length` steps."""

    length: int
    number: int = 0
    taken: int = 0
    stale: int = 0
    lowest: float = math.inf
    record: float = math.inf
    """The lowest loss of the row's earlier legs."""
    ever_sloped: bool = False

    def note(self, loss: float) -> None:
        self.stale = 0 if loss < self.lowest - _PROGRESS / 10 else self.stale + 1
        self.lowest = min(self.lowest, loss)

    def scale(self) -> float:
        return (1 + math.cos(math.pi * self.taken / self.length)) / 2


class Gradient(Search):
    """Descend with a decaying step, and restart until that gains nothing.

    A small space is first covered coarsely, and the descents start from its worst points.
    """

    kind: Literal["gradient"] = "gradient"

    needs_gradients: ClassVar[bool] = True

    def run(self, problem: Problem) -> None:
        small = all(space.size <= SMALL_SPACE for space in problem.spaces)
        starts = cover(problem, math.ceil(problem.budget / 2))[0] if small else None
        rows = problem.active()
        if len(rows) == 0:
            return
        if starts is None:
            points, seen = problem.start(rows, gradient=True)
        else:
            points = starts[rows, 0]
            seen = problem.evaluate(rows, points, gradient=True)
        longest = _SMALL_LEG if small else _LEG
        legs = {row: _Leg(_share(problem.remaining(row), longest)) for row in rows.tolist()}
        heading = torch.zeros_like(points)

        while True:
            assert seen.gradient is not None
            dead = is_dead(problem, rows, seen.gradient).tolist()
            ended = [
                _end_leg(problem, row, legs, loss, flat, longest)
                for row, loss, flat in zip(rows.tolist(), seen.loss.tolist(), dead, strict=True)
            ]
            going = torch.isin(rows, problem.active())
            if not going.any():
                return
            slope, restarting = seen.gradient, torch.tensor(ended)[going]
            if not going.all():
                rows, points, heading, slope = (
                    rows[going],
                    points[going],
                    heading[going],
                    slope[going],
                )
            _step(problem, rows, points, heading, slope, legs)
            for position in restarting.nonzero()[:, 0].tolist():
                row, leg = rows[position : position + 1], legs[int(rows[position])]
                covered = starts is not None and leg.number < starts.shape[1]
                fresh = (
                    starts[row, leg.number] if starts is not None and covered else problem.draw(row)
                )
                points[position], heading[position], leg.taken = fresh[0], 0, 0
            seen = problem.evaluate(rows, points, gradient=True)


def _share(remaining: int, longest: int) -> int:
    """The length of the next leg: the budget is cut into equal legs."""
    return max(1, remaining // max(1, round(remaining / longest)))


def _end_leg(
    problem: Problem, row: int, legs: dict[int, _Leg], loss: float, dead: bool, longest: int
) -> bool:
    """Note a result. If it ends the row's leg, begin another or stop the row."""
    leg = legs[row]
    leg.note(loss)
    leg.ever_sloped |= not dead and problem.remaining(row) > 0
    history = problem.histories[row]
    if history.stopped == "goal" or not (dead or leg.taken >= leg.length or leg.stale >= _PATIENCE):
        return False
    if not leg.ever_sloped:
        if leg.number + 1 >= _DEAD_STARTS or (leg.number > 0 and history.stopped == "budget"):
            history.stopped = "no_gradient"
    elif leg.number > 0 and leg.lowest > leg.record - _PROGRESS:
        problem.stop(torch.tensor([row]), "plateau")
    legs[row] = _Leg(
        _share(problem.remaining(row) - 1, longest),
        number=leg.number + 1,
        record=min(leg.record, leg.lowest),
        ever_sloped=leg.ever_sloped,
    )
    return True


def _step(
    problem: Problem,
    rows: Tensor,
    points: Tensor,
    heading: Tensor,
    slope: Tensor,
    legs: dict[int, _Leg],
) -> None:
    """Turn `heading` and move `points`, both in place."""
    bounds = problem.bounds
    scales = points.new_tensor([-legs[row].scale() for row in rows.tolist()])[:, None]
    for row in rows.tolist():
        legs[row].taken += 1
    for own, place in problem.pieces(rows):
        stride, free = bounds.stride[place], bounds.free[place]
        scaled = (slope[own] * stride).mul_(free)
        typical = scaled.abs().sum(1, keepdim=True) / free.count_nonzero(1)[:, None].clamp(min=1)
        turned = heading[own].mul_(_MOMENTUM).addcdiv_(scaled, typical.clamp(min=1e-30))
        # Like the gradient's sign where it is steep, but gentle where it is mostly noise.
        step = (turned * _SHARPNESS).clamp_(-1, 1).mul_(scales[own[0]])
        points[own].addcmul_(step, stride).clamp_(bounds.lower[place], bounds.upper[place])
