"""The search phase: run a search, fitted to a change, on some cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.changes import Change
from gapsight.core.history import History
from gapsight.core.problem import WIDE, Evaluator, Problem, Until
from gapsight.core.spec import Spec
from gapsight.engine.cases import Case, scene_of
from gapsight.engine.evaluation import ChangeEvaluator, RobustEvaluator
from gapsight.engine.guidance import Guide, GuidedEvaluator
from gapsight.engine.prediction import Oracle
from gapsight.search import Search

OnProgress = Callable[[float], None]

# A larger table of points leaves the cache, and is mapped afresh from the system at every step.
_NUMBERS_PER_THREAD = 1_500_000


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

    def evaluator(self, cases: Sequence[Case], oracle: Oracle) -> ChangeEvaluator:
        model = oracle.model if self.guide else oracle.fused_model or oracle.model
        return ChangeEvaluator(self.change, cases, oracle, model)

    def explore(
        self, evaluator: ChangeEvaluator, until: Until, on_progress: OnProgress | None = None
    ) -> list[Searched]:
        seen: Evaluator = RobustEvaluator(evaluator) if self.search.robust else evaluator
        if self.guide:
            seen = GuidedEvaluator(evaluator, self.guide)
        problem = Problem(seen, self.search.steps, until, on_progress)
        self.search.run(problem)
        problem.stop(problem.active(), "exhausted")
        used = [self.search] * len(problem)
        if self.fallback:
            problem.resume("no_gradient", self.fallback.steps)
            for row in problem.active().tolist():
                used[row] = self.fallback
            if len(problem.active()):
                self.fallback.run(problem)
        return list(map(Searched, used, problem.histories, evaluator.altered))


def search_groups(change: Change, cases: Sequence[Case], device: torch.device) -> list[list[int]]:
    """Positions in `cases`: all at once, but few at a time if a CPU must change every pixel."""
    # Smallest first, since every point is padded to the widest of its group.
    by_size = sorted(range(len(cases)), key=lambda k: cases[k].sample.image.numel())
    if device.type != "cpu" or not (share := _numbers_per_value(change, cases[by_size[-1]])):
        return [list(range(len(cases)))]
    room = _NUMBERS_PER_THREAD * torch.get_num_threads()
    found: list[list[int]] = [[]]
    for position in by_size:
        width = share * cases[position].sample.image.numel()
        if found[-1] and (len(found[-1]) + 1) * width > room:
            found.append([])
        found[-1].append(position)
    return found


def _numbers_per_value(change: Change, case: Case) -> float:
    """A wide space's size over its image's, and 0 for any other."""
    size = change.space(scene_of([case])).size
    return size / case.sample.image.numel() if size > WIDE else 0


def worst_points(searched: Sequence[Searched]) -> dict[int, Tensor]:
    points = (one.history.worst_point for one in searched)
    return {row: point for row, point in enumerate(points) if point is not None}
