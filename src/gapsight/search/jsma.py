"""The Jacobian-based saliency map attack (Papernot et al., 2016)."""

import math
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from gapsight.core.claim import Assessment
from gapsight.core.fields import Intensity
from gapsight.core.problem import Objective, Problem
from gapsight.search.attack import SAFETY, AttackGoal, PixelSearch
from gapsight.search.base import Steps
from gapsight.search.pairs import best_pair, best_pairs
from gapsight.search.slopes import is_dead

SMALL_IMAGE = 4096
"""Up to this many values, a step takes the one best of all pairs."""

_SIGNS = {"up": (1,), "down": (-1,), "both": (1, -1)}


class JSMA(PixelSearch):
    """Change few pixels: at each step, the pair that most raises the target and lowers the rest."""

    kind: Literal["jsma"] = "jsma"
    steps: Steps = 100
    direction: Literal["up", "down", "both"] = "up"
    """Whether values may rise, fall or do either."""
    step_size: Intensity = 1.0
    """How far a chosen value moves, if its bound allows."""
    pairs: int | None = Field(default=None, ge=1, le=100_000)
    """Per step. By default one for every 4,096 values of the image."""

    def run(self, problem: Problem) -> None:
        goal, rows = AttackGoal(problem, self.aim), problem.active()
        points, seen = problem.start(rows, gradient=True, objective=_jacobian(goal, rows))
        while True:
            assert seen.gradient is not None
            assert seen.logits is not None
            dead = [is_dead(problem, rows, slope) for slope in seen.gradient.unbind(1)]
            problem.stop(rows[dead[0] & dead[1]], "no_gradient")
            moves = self._moves(problem, rows, points, seen.gradient, seen.logits.shape[1])
            problem.stop(rows[~moves.any(1).cpu()], "exhausted")
            going = torch.isin(rows, problem.active())
            if not going.any():
                return
            rows = rows[going]
            points = problem.bounds.clamp(rows, points[going] + self.step_size * moves[going])
            seen = problem.evaluate(rows, points, gradient=True, objective=_jacobian(goal, rows))
            assert seen.logits is not None
            won = (goal.shortfall(rows, seen.logits) < -SAFETY).cpu()
            problem.keep(rows[won], points[won])
            problem.stop(rows[won], "goal")

    def _moves(
        self, problem: Problem, rows: Tensor, points: Tensor, jacobian: Tensor, classes: int
    ) -> Tensor:
        """(M, D): 1 for the values that rise in this step, and -1 for those that fall."""
        bounds, signs = problem.bounds, _SIGNS[self.direction]
        # A value never turns back, so that the search cannot go in circles.
        movable = [
            (points < bounds.upper[rows]) & (points >= 0)
            if sign > 0
            else (points > bounds.lower[rows]) & (points <= 0)
            for sign in signs
        ]
        # A feature is one value moving one way. Interleaved, so that padding stays at the end.
        blocked = ~torch.stack(movable, dim=2).flatten(1)
        slopes = (jacobian[..., None] * jacobian.new_tensor(signs)).flatten(2)
        gain = slopes[:, 0].masked_fill(blocked, -torch.inf)
        drop = (-slopes[:, 1]).masked_fill(blocked, -torch.inf)

        sizes = [problem.spaces[row].size for row in rows.tolist()]
        counts = [self.pairs or math.ceil(size / SMALL_IMAGE) for size in sizes]
        exact = [k for k, size in enumerate(sizes) if size <= SMALL_IMAGE and counts[k] == 1]
        chosen = torch.zeros_like(blocked)
        if exact:
            width = max(sizes[k] for k in exact) * len(signs)
            pairs = best_pair(gain[exact, :width], drop[exact, :width])
            owners = pairs.new_tensor(exact)[:, None]
            chosen[owners, pairs] = pairs >= 0
        for k in sorted(set(range(len(rows))) - set(exact)):
            width = sizes[k] * len(signs)
            chosen[k, best_pairs(gain[k, :width], drop[k, :width], counts[k])] = True
        for k in (~chosen.any(1)).nonzero()[:, 0].tolist():
            # No pair lowers the others, as with a single logit. Giving up here would pass a model
            # that is easy to fool, so take what raises the target most above the others' mean.
            lead = gain[k] + drop[k] / (classes - 1)
            best = lead.topk(min(2 * counts[k], len(lead)))
            chosen[k, best.indices[best.values > 0]] = True
        return (chosen.view(len(rows), -1, len(signs)) * points.new_tensor(signs)).sum(2)


def _jacobian(goal: AttackGoal, rows: Tensor) -> Objective:
    """The map needs only two gradients: of the target's logit, and of the sum of the others."""

    def objective(positions: Tensor, assessed: Assessment) -> Tensor:
        assert assessed.logits is not None
        target = goal.rival(rows[positions], assessed.logits)
        return (assessed.logits[:, None] * torch.stack([target, ~target], dim=1)).sum(2)

    return objective
