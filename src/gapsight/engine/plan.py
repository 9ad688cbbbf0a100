"""The search phase: run a search, fitted to a change, on some cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.changes import Change
from gapsight.core.history import History
from gapsight.core.problem import Evaluator, Problem, Until
from gapsight.core.spec import Spec
from gapsight.engine.blindness import blind_rows
from gapsight.engine.cases import Case
from gapsight.engine.evaluation import RobustEvaluator
from gapsight.engine.guidance import Guide, GuidedEvaluator
from gapsight.engine.prediction import Oracle
from gapsight.engine.sharing import SharingEvaluator
from gapsight.search import Search

OnProgress = Callable[[float], None]

_TOO_TIGHT = "{} cannot alter a pixel, since this image's values lie 1/{} apart. Widen its bounds."
_BLIND = (
    "The search had nothing to follow: the model's output stays flat, as a one-hot, rounded or "
    "saturated one does, and this change has too many parameters to try blindly. Let the model "
    "return its raw scores (logits, or a detector's weak boxes too), or use a change with fewer."
)


@dataclass(frozen=True)
class Searched:
    """How the search went on one case."""

    search: Search
    """The one that had the last word."""
    history: History
    altered: bool
    """Whether any image that was tried differed from the original."""
    obstacle: str | None = None
    """Why finding no gap would prove nothing, if that is so."""


class Plan(Spec):
    """A change, and the search that was fitted to it."""

    change: Change
    search: Search
    fallback: Search | None = None
    """Takes over the cases whose gradients turn out to be dead."""
    guide: Guide | None = None

    def evaluator(self, cases: Sequence[Case], oracle: Oracle) -> SharingEvaluator:
        model = oracle.model if self.guide else oracle.fused_model or oracle.model
        return SharingEvaluator(self.change, cases, oracle, model)

    def explore(
        self, evaluator: SharingEvaluator, until: Until, on_progress: OnProgress | None = None
    ) -> list[Searched]:
        seen: Evaluator = RobustEvaluator(evaluator) if self.search.robust else evaluator
        if self.guide:
            seen = GuidedEvaluator(evaluator, self.guide)
        problem = Problem(seen, self.search.steps, until, on_progress)
        evaluator.watch(problem)
        fixed = [row for row in range(len(problem)) if _is_fixed(problem, row)]
        problem.stop(torch.tensor(fixed), "exhausted")
        if len(problem.active()):
            self.search.run(problem)
        problem.stop(problem.active(), "exhausted")
        used = [self.search] * len(problem)
        if self.fallback:
            problem.resume("no_gradient", self.fallback.steps)
            for row in problem.active().tolist():
                used[row] = self.fallback
            if len(problem.active()):
                self.fallback.run(problem)
        evaluator.share_worst(problem)
        obstacles: list[str | None] = [None] * len(problem)
        for row in fixed:
            levels = evaluator.cases[row].sample.levels
            obstacles[row] = _TOO_TIGHT.format(self.change.phrase, levels)
        for row in blind_rows(problem, used, evaluator.cases, evaluator.oracle):
            obstacles[row] = _BLIND
        return list(map(Searched, used, problem.histories, evaluator.altered, obstacles))


def _is_fixed(problem: Problem, row: int) -> bool:
    """Whether the bounds allow nothing but the unchanged image."""
    bounds = problem.bounds
    return not bounds.free[row].any() and torch.equal(bounds.lower[row], bounds.unchanged[row])


def worst_points(searched: Sequence[Searched]) -> dict[int, Tensor]:
    points = (one.history.worst_point for one in searched)
    return {row: point for row, point in enumerate(points) if point is not None}
