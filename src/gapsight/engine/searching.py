"""Search some cases for their worst images, and give each a verified verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from gapsight.changes import Change
from gapsight.core.history import History
from gapsight.core.problem import WIDE, Evaluator, Problem, Until
from gapsight.core.spec import Spec
from gapsight.engine.cases import Case, scene_of
from gapsight.engine.evaluation import ChangeEvaluator, RobustEvaluator
from gapsight.engine.guidance import Guide, GuidedEvaluator
from gapsight.engine.images import ImageWriter
from gapsight.engine.prediction import Oracle
from gapsight.engine.records import Verdict
from gapsight.engine.screening import NOT_FINITE
from gapsight.engine.verification import Verified, verify
from gapsight.search import Search

# A larger table of points leaves the cache, and is mapped afresh from the system at every step.
_NUMBERS_PER_THREAD = 1_500_000


# The search's margin and the saved file's may differ by this much before one is in doubt.
_AGREEMENT = 0.02


class Plan(Spec):
    """A change, and the search that was fitted to it."""

    change: Change
    search: Search
    fallback: Search | None = None
    """Takes over the cases whose gradients turn out to be dead."""
    guide: Guide | None = None

    def evaluator(self, cases: Sequence[Case], oracle: Oracle) -> ChangeEvaluator:
        model = oracle.model if self.guide else oracle.fused_model or oracle.model
        return ChangeEvaluator(model, self.change, oracle.expect, cases, oracle.batch_size)

    def explore(
        self,
        evaluator: ChangeEvaluator,
        until: Until,
        on_progress: Callable[[float], None] | None = None,
    ) -> tuple[list[History], list[Search]]:
        """Run the search. Gives each case's trail, and the search that had the last word."""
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
        return problem.histories, used


@dataclass(frozen=True)
class SearchResult:
    verdict: Verdict
    reason: str | None
    search: Search
    history: History
    worst: Verified | None


def search(
    plan: Plan,
    evaluator: ChangeEvaluator,
    oracle: Oracle,
    writer: ImageWriter,
    *,
    until: Until,
    subfolder: str | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> list[SearchResult]:
    histories, used = plan.explore(evaluator, until, on_progress)
    points = {row: t.worst_point for row, t in enumerate(histories) if t.worst_point is not None}
    worst = verify(evaluator, points, oracle, writer, subfolder)
    return [
        SearchResult(
            *_verdict(history, worst.get(row), evaluator.altered[row]),
            used[row],
            history,
            worst.get(row),
        )
        for row, history in enumerate(histories)
    ]


def _verdict(history: History, worst: Verified | None, altered: bool) -> tuple[Verdict, str | None]:
    if worst is not None and worst.broken:
        return "gap", None
    if history.unusable or (worst is not None and worst.outcome is None):
        reason = f"{NOT_FINITE} on {max(history.unusable, 1)} of the changed images."
    elif history.stopped == "no_gradient":
        reason = "The gradients are zero. Leave `search` out to get one that needs none."
    elif worst is None or worst.outcome is None or history.worst is None or not altered:
        reason = "The change left this image as it was, so nothing was tested."
    elif not worst.within_bounds:
        reason = "The saved image lies outside the change's bounds."
    elif history.worst.broken and (history.stopped == "goal" or worst.outcome.margin > _AGREEMENT):
        reason = "The search broke the expectation, but the saved image does not confirm it."
    else:
        return "no_gap_found", None
    return "inconclusive", reason


def search_groups(change: Change, cases: Sequence[Case], device: torch.device) -> list[list[int]]:
    """Positions in `cases`: all at once, but few at a time if a CPU must change every pixel."""
    # Smallest first, since every point is padded to the widest of its party.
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
