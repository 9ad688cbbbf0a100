"""What a test costs: in passes through the model, and in time."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from gapsight.core.problem import Problem
from gapsight.core.space import Space
from gapsight.engine.cases import Case
from gapsight.engine.grading import Controls
from gapsight.engine.images import ImageWriter
from gapsight.engine.loop import MetamorphicTest
from gapsight.engine.plan import Plan
from gapsight.engine.prediction import Oracle
from gapsight.engine.shrinking import most_tries
from gapsight.engine.verification import verify

_MOST_TIMED = 32


@dataclass(frozen=True)
class Cost:
    """Of one case, if its searches use all their steps."""

    passes: int
    seconds: float
    gap_passes: int
    """What a gap's evidence adds."""
    gap_seconds: float


def evidence_passes(controls: Controls, space: Space, steps: int, *, has_region: bool) -> int:
    """The most passes that one gap's evidence can take, after a search of `steps`."""
    control = steps + 1 if has_region and controls.control else 0
    shrinking = most_tries(space) + 1 if controls.shrink else 0
    return 2 * controls.jitters + controls.draws + control + shrinking


def cost_of(test: MetamorphicTest, cases: Sequence[Case], oracle: Oracle) -> Cost:
    costs = [_of_plan(test, plan, cases, oracle) for plan in test.plans]
    return Cost(
        1 + sum(cost.passes for cost in costs),
        sum(cost.seconds for cost in costs),
        max(cost.gap_passes for cost in costs),
        max(cost.gap_seconds for cost in costs),
    )


def _of_plan(test: MetamorphicTest, plan: Plan, cases: Sequence[Case], oracle: Oracle) -> Cost:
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
        saving = _seconds(lambda: verify(evaluator, {0: points[0]}, writer))
    steps = plan.search.steps
    # Screening, with the original's file, costs about as much as verifying does.
    seconds = steps * step + 2 * saving
    if (controls := test.controls) is None:
        return Cost(steps + 1, seconds, 0, 0)
    space, has_region = evaluator.spaces[0], test.region is not None
    gap_seconds = evidence_passes(controls, space, steps, has_region=False) * plain
    gap_seconds += controls.shrink * saving + (controls.control and has_region) * seconds
    gap_passes = evidence_passes(controls, space, steps, has_region=has_region)
    return Cost(steps + 1, seconds, gap_passes, gap_seconds)


def _seconds(work: Callable[[], object]) -> float:
    """The second time that it is done, as the first pays for setting up."""
    work()
    clock = time.perf_counter()
    work()
    return time.perf_counter() - clock
