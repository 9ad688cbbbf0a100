"""The L2 attack of Carlini and Wagner (2017)."""

import math
from dataclasses import dataclass, fields
from typing import Literal, Self

import torch
from pydantic import Field
from torch import Tensor

from gapsight.core.claim import Assessment
from gapsight.core.problem import SLACK, Evaluation, Objective, Problem
from gapsight.search.attack import SAFETY, AttackGoal, PixelSearch
from gapsight.search.base import Steps
from gapsight.search.slopes import is_dead

_SHORTEST_ROUND = 8
_HEADROOM = 2.0
_LEARNING_RATE = 0.3
_MOMENTUM = 0.5
_SECOND_MOMENTUM = 0.9
_PROGRESS = 0.005
_MOSTLY = 0.9

_INTACT, _BROKEN, _WON, _GOAL = range(4)


@dataclass
class _Descent:
    """The state of the rows that are still going. Each field has one entry per row."""

    rows: Tensor
    points: Tensor
    shortfall: Tensor
    slope: Tensor
    """Of the shortfall."""
    grain: Tensor
    constant: Tensor
    too_low: Tensor
    enough: Tensor
    reach: Tensor
    """A guess at the distance to go, which sets the length of a step."""
    momentum: Tensor
    second_moment: Tensor
    rank: Tensor
    """Of the point that is kept."""
    cost: Tensor
    """Of that point: its distance, or its loss while nothing is broken."""
    wins: Tensor
    """How many steps of this round won."""
    nearest: Tensor
    """The least distance of a win in this round."""
    record: Tensor
    """The same for earlier rounds."""

    def only(self, going: Tensor) -> Self:
        if going.all():
            return self
        return type(self)(*(getattr(self, field.name)[going] for field in fields(self)))


class CW(PixelSearch):
    """Find the nearest image in L2 that gets another answer.

    Each round minimises distance² + constant · shortfall. The constant grows tenfold until a round
    succeeds, and is then bisected.
    """

    kind: Literal["cw"] = "cw"
    steps: Steps = 300
    rounds: int = Field(default=6, ge=1, le=100)
    """How many constants to try. They share `steps`."""
    confidence: float = Field(default=0, ge=0)
    """By how many logits the new answer must win."""
    constant: float | None = Field(default=None, gt=0)
    """The first one to try. By default, each sample's own, from its gradient."""

    def run(self, problem: Problem) -> None:
        problem.keeps_worst = False
        goal = AttackGoal(problem, self.aim)
        descent = self._begin(problem, goal)
        rounds = max(1, min(self.rounds, problem.budget // _SHORTEST_ROUND))
        for number in range(rounds):
            length = (problem.budget + number) // rounds
            for step in range(length):
                descent = descent.only(torch.isin(descent.rows, problem.active()))
                if len(descent.rows) == 0:
                    return
                _step(problem, descent, step, length)
                rows = descent.rows
                # Distances are those of the saved image, so only the descent sees part levels.
                whole = (descent.points / descent.grain).round() * descent.grain
                whole = problem.bounds.clamp(rows, whole)
                objective = self._shortfall(goal, rows)
                seen = problem.evaluate(rows, whole, gradient=True, objective=objective)
                descent.shortfall, descent.slope = self._read(goal, rows, seen)
                _keep_the_nearest(problem, descent, whole, seen)
            _end_round(problem, descent, length)

    def _begin(self, problem: Problem, goal: AttackGoal) -> _Descent:
        rows = problem.active()
        points, seen = problem.start(rows, gradient=True, objective=self._shortfall(goal, rows))
        shortfall, slope = self._read(goal, rows, seen)
        problem.stop(rows[is_dead(problem, rows, slope)], "no_gradient")
        bounds = problem.bounds
        room = bounds.upper[rows].where(slope < 0, -bounds.lower[rows])
        steepness = (slope * (room > 0)).norm(dim=1).clamp(min=1e-12)
        grain = points.new_tensor([problem.spaces[r].ranges["delta"].grain for r in rows.tolist()])
        # Where a linear model would give way, and the least constant that would get there.
        reach = (shortfall / steepness).minimum(room.norm(dim=1)).maximum(grain)
        constant = _HEADROOM * 2 * reach / steepness
        zero, endless = torch.zeros_like(reach), torch.full_like(reach, torch.inf)
        return _Descent(
            rows,
            points,
            shortfall,
            slope,
            grain[:, None],
            constant if self.constant is None else zero + self.constant,
            too_low=zero,
            enough=endless,
            reach=reach,
            momentum=torch.zeros_like(points),
            second_moment=zero,
            rank=zero + _INTACT,
            cost=endless,
            wins=zero,
            nearest=endless,
            record=endless,
        )

    def _shortfall(self, goal: AttackGoal, rows: Tensor) -> Objective:
        def objective(positions: Tensor, assessed: Assessment) -> Tensor:
            assert assessed.logits is not None
            return goal.shortfall(rows[positions], assessed.logits)

        return objective

    def _read(self, goal: AttackGoal, rows: Tensor, seen: Evaluation) -> tuple[Tensor, Tensor]:
        assert seen.logits is not None
        assert seen.gradient is not None
        return goal.shortfall(rows, seen.logits) + self.confidence + SAFETY, seen.gradient


def _step(problem: Problem, descent: _Descent, step: int, length: int) -> None:
    """Adam with one scale per image, so that a step keeps the gradient's direction."""
    lower, upper = problem.bounds.lower[descent.rows], problem.bounds.upper[descent.rows]
    weight = descent.constant * (descent.shortfall > 0)
    gradient = torch.addcmul(descent.points, weight[:, None] / 2, descent.slope)
    # What the bounds forbid must not count toward the length of the step.
    gradient = descent.points - (descent.points - gradient).clamp(lower, upper)
    descent.momentum = descent.momentum.lerp(gradient, 1 - _MOMENTUM if step else 1)
    descent.second_moment = descent.second_moment.lerp(
        gradient.square().sum(1), 1 - _SECOND_MOMENTUM if step else 1
    )
    rate = _LEARNING_RATE * (1 + math.cos(math.pi * step / length)) / 2
    size = (rate * descent.reach / descent.second_moment.sqrt().clamp(min=1e-12)).clamp(max=1)
    descent.points = (descent.points - size[:, None] * descent.momentum).clamp(lower, upper)


def _keep_the_nearest(
    problem: Problem, descent: _Descent, points: Tensor, seen: Evaluation
) -> None:
    """Keep the nearest win. Short of one, keep the nearest image that breaks the claim in another
    way, such as by `max_drop`, and short of that the worst."""
    distance, won = points.norm(dim=1), descent.shortfall < 0
    at_goal = [problem.histories[row].stopped == "goal" for row in descent.rows.tolist()]
    rank = torch.where(seen.margin < -SLACK, _BROKEN, _INTACT).masked_fill(won, _WON)
    rank = rank.masked_fill(won.new_tensor(at_goal), _GOAL).to(distance)
    cost = seen.loss.where(rank == _INTACT, distance)
    better = (rank > descent.rank) | ((rank == descent.rank) & (cost < descent.cost))
    problem.keep(descent.rows[better.cpu()], points[better])
    descent.rank, descent.cost = rank.where(better, descent.rank), cost.where(better, descent.cost)
    descent.nearest = descent.nearest.minimum(distance.where(won, torch.inf))
    descent.wins = descent.wins + won


def _end_round(problem: Problem, descent: _Descent, length: int) -> None:
    won = descent.wins > 0
    # Near the right constant, the descent crosses the boundary to and fro.
    excessive = (descent.wins > _MOSTLY * length) & (descent.too_low == 0)
    settled = won & ~excessive & (descent.nearest > descent.record * (1 - _PROGRESS))
    problem.stop(descent.rows[settled.cpu()], "plateau")
    descent.enough = descent.constant.where(won, descent.enough)
    descent.too_low = descent.too_low.where(won, descent.constant)
    bisected = (descent.enough / 10).where(excessive, (descent.too_low + descent.enough) / 2)
    descent.constant = bisected.where(bisected.isfinite(), (descent.constant * 10).clamp(max=1e15))
    descent.record = descent.record.minimum(descent.nearest)
    descent.wins = torch.zeros_like(descent.wins)
    descent.nearest = torch.full_like(descent.nearest, torch.inf)
    farther = 2 * descent.reach.maximum(descent.points.norm(dim=1))
    descent.reach = descent.record.where(descent.record.isfinite(), farther)
