"""Estimate how long an invariance check takes, from the time of a few passes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from gapsight.checks.invariance.job import InvarianceJob
from gapsight.core.problem import Problem
from gapsight.engine import Case, ImageWriter, Oracle, Plan, most_tries, verify

_MOST_TIMED = 32


@dataclass(frozen=True)
class Cost:
    """Of one case, if its searches use all their steps."""

    passes: int
    seconds: float
    gap_passes: int
    """What a gap's evidence adds."""
    gap_seconds: float


def cost_of(job: InvarianceJob, cases: Sequence[Case], oracle: Oracle) -> Cost:
    costs = [_of_plan(job, plan, cases, oracle) for plan in job.plans]
    return Cost(
        1 + sum(cost.passes for cost in costs),
        sum(cost.seconds for cost in costs),
        max(cost.gap_passes for cost in costs),
        max(cost.gap_seconds for cost in costs),
    )


def _of_plan(job: InvarianceJob, plan: Plan, cases: Sequence[Case], oracle: Oracle) -> Cost:
    evaluator = plan.evaluator(cases, oracle)
    problem = Problem(evaluator, 4 * _MOST_TIMED)
    rows = torch.arange(min(oracle.batch_size, _MOST_TIMED)) % len(cases)
    points = problem.draw(rows)
    plain = _seconds(lambda: problem.evaluate(rows, points)) / len(rows)
    step = plain
    if plan.search.needs_gradients:
        step = _seconds(lambda: problem.evaluate(rows, points, gradient=True)) / len(rows)
    with TemporaryDirectory() as folder:
        writer = ImageWriter(Path(folder), "preview")
        saving = _seconds(lambda: verify(evaluator, {0: points[0]}, oracle, writer, None))
    steps = plan.search.steps
    # Screening, with the original's file, costs about as much as verifying does.
    seconds = steps * step + 2 * saving
    if (controls := job.controls) is None:
        return Cost(steps + 1, seconds, 0, 0)
    draws = 2 * controls.jitters + controls.draws
    draws += most_tries(evaluator.spaces[0]) + 1 if controls.shrink else 0
    control = int(controls.control and job.region is not None)
    gap_seconds = draws * plain + controls.shrink * saving + control * seconds
    return Cost(steps + 1, seconds, draws + control * (steps + 1), gap_seconds)


def _seconds(work: Callable[[], object]) -> float:
    """The second time that it is done, as the first pays for setting up."""
    work()
    clock = time.perf_counter()
    work()
    return time.perf_counter() - clock
