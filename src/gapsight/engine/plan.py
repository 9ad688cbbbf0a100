"""The search phase: run a search, fitted to a change, on some cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from gapsight.changes import Change
from gapsight.core.history import History
from gapsight.core.problem import Evaluator, Problem, Until
from gapsight.core.spec import Spec
from gapsight.engine.cases import Case
from gapsight.engine.evaluation import RobustEvaluator
from gapsight.engine.guidance import Guide, GuidedEvaluator
from gapsight.engine.prediction import Oracle
from gapsight.engine.sharing import SharingEvaluator
from gapsight.search import Search

OnProgress = Callable[[float], None]


@dataclass(frozen=True)
class Searched:
    """How the search went on one case."""

    search: Search
    """The one that had the last word."""
    history: History
    altered: bool
    """Whether any image that was tried differed from the original."""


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
        return list(map(Searched, used, problem.histories, evaluator.altered))


def worst_points(searched: Sequence[Searched]) -> dict[int, Tensor]:
    points = (one.history.worst_point for one in searched)
    return {row: point for row, point in enumerate(points) if point is not None}
