"""Search some cases for their worst images, and give each a verified verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gapsight.changes import Change
from gapsight.checks.invariance.album import Album
from gapsight.checks.invariance.case import Case
from gapsight.checks.invariance.guidance import Guide, GuidedTrial
from gapsight.checks.invariance.judging import Judge
from gapsight.checks.invariance.results import Verdict
from gapsight.checks.invariance.robust import RobustTrial
from gapsight.checks.invariance.screening import NOT_FINITE
from gapsight.checks.invariance.trial import ChangeTrial
from gapsight.checks.invariance.verifying import Verified, verify
from gapsight.core.problem import Problem, Trial, Until
from gapsight.core.spec import Spec
from gapsight.core.trail import Trail
from gapsight.search import Search

# The search's margin and the saved file's may differ by this much before one is in doubt.
_AGREEMENT = 0.02


class Plan(Spec):
    """A change, and the search that was fitted to it."""

    change: Change
    search: Search
    fallback: Search | None = None
    """Takes over the cases whose gradients turn out to be dead."""
    guide: Guide | None = None

    def trial(self, cases: Sequence[Case], judge: Judge) -> ChangeTrial:
        model = judge.model if self.guide else judge.swift_model or judge.model
        return ChangeTrial(model, self.change, judge.expect, cases, judge.batch_size)

    def explore(
        self, trial: ChangeTrial, until: Until, on_progress: Callable[[float], None] | None = None
    ) -> tuple[list[Trail], list[Search]]:
        """Run the search. Gives each case's trail, and the search that had the last word."""
        seen: Trial = RobustTrial(trial) if self.search.robust else trial
        if self.guide:
            seen = GuidedTrial(trial, self.guide)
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
        return problem.trails, used


@dataclass(frozen=True)
class Catch:
    verdict: Verdict
    reason: str | None
    search: Search
    trail: Trail
    worst: Verified | None


def hunt(
    plan: Plan,
    trial: ChangeTrial,
    judge: Judge,
    album: Album,
    *,
    until: Until,
    shelf: str | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> list[Catch]:
    trails, used = plan.explore(trial, until, on_progress)
    points = {row: t.worst_point for row, t in enumerate(trails) if t.worst_point is not None}
    worst = verify(trial, points, judge, album, shelf)
    return [
        Catch(
            *_verdict(trail, worst.get(row), trial.altered[row]), used[row], trail, worst.get(row)
        )
        for row, trail in enumerate(trails)
    ]


def _verdict(trail: Trail, worst: Verified | None, altered: bool) -> tuple[Verdict, str | None]:
    if worst is not None and worst.broken:
        return "gap", None
    if trail.unusable or (worst is not None and worst.outcome is None):
        reason = f"{NOT_FINITE} on {max(trail.unusable, 1)} of the changed images."
    elif trail.stopped == "no_gradient":
        reason = "The gradients are zero. Leave `search` out to get one that needs none."
    elif worst is None or worst.outcome is None or trail.worst is None or not altered:
        reason = "The change left this image as it was, so nothing was tested."
    elif not worst.within_bounds:
        reason = "The saved image lies outside the change's bounds."
    elif trail.worst.broken and (trail.stopped == "goal" or worst.outcome.margin > _AGREEMENT):
        reason = "The search broke the expectation, but the saved image does not confirm it."
    else:
        return "no_gap_found", None
    return "inconclusive", reason
