"""A cheap look at every change. It only steers the budget: no stated figure comes from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gapsight.core.sample import Sample
from gapsight.core.streams import derive_seed
from gapsight.data.subset import drawn_from
from gapsight.engine import Case, Controls, MetamorphicTest, Oracle, Picture, jittered
from gapsight.models.fusing import fuse
from gapsight.runner.context import RunContext
from gapsight.workflows.scan.candidates import Candidate

STEPS = 6
_NEAR_MISS = 0.25
_GRADING = Controls()


@dataclass
class Pilot:
    """What the first round saw of one change."""

    candidate: Candidate
    images: int = 0
    cases: int = 0
    """Images, or objects in them, that could be searched."""
    most_per_image: int = 1
    broken: int = 0
    borderline: int = 0
    """Broken too, but on the edge before any change. They cost evidence, and tell nothing."""
    margin_lost: float = 0
    """The summed share of its margin that each unbroken case lost, squared."""
    altered: list[bool] = field(default_factory=list, repr=False)
    passes: int = 0

    @property
    def promise(self) -> float:
        """Roughly the share of cases with a gap. Near misses tell the quiet changes apart."""
        return (self.broken + _NEAR_MISS * self.margin_lost) / max(self.cases, 1)

    @property
    def idle(self) -> bool:
        """Whether the change does nothing to these images, as hue does to grey ones."""
        return bool(self.altered) and not any(self.altered)


def passes_per_image(changes: int) -> int:
    return changes * (1 + STEPS) + _GRADING.jitters


def first_round(
    candidates: Sequence[Candidate], context: RunContext, passes: int
) -> tuple[list[Pilot], int]:
    """Try every change on the same few images, within `passes`. Also gives the passes spent."""
    model, images = context.model, max(1, passes // passes_per_image(len(candidates)))
    data = drawn_from(context.data, images, context.seed, "first round")
    allowance = images * (1 + STEPS)
    on_edge: dict[tuple[str, str | None], bool] = {}
    pilots = [Pilot(candidate) for candidate in candidates]
    tests = [candidate.check(STEPS, None, None).fitted(context) for candidate in candidates]
    fused = fuse(model, context.first_sample.image.shape)
    context.progress.start("First round", len(data) * len(candidates))
    for first in range(0, len(data), context.block):
        rows = range(first, min(first + context.block, len(data)))
        read = data.read(rows, model.preprocessing.input_side)
        samples = [model.adapt(entry) for entry in read if isinstance(entry, Sample)]
        for pilot, test in zip(pilots, tests, strict=True):
            # An image with many objects can use up the allowance early.
            if samples and (not pilot.images or pilot.passes + len(samples) < allowance):
                oracle = Oracle(model, test.expect, context.batch_size, fused)
                with model.measuring():
                    for case in _look(pilot, test, samples, oracle, allowance):
                        if (key := (case.sample.id, case.claim.object)) not in on_edge:
                            on_edge[key] = _is_borderline(case, oracle)
                        pilot.borderline += on_edge[key]
                        pilot.broken += not on_edge[key]
            context.progress.advance(len(rows))
    return pilots, sum(one.passes for one in pilots) + _GRADING.jitters * len(on_edge)


def _look(
    pilot: Pilot, test: MetamorphicTest, samples: list[Sample], oracle: Oracle, allowance: int
) -> list[Case]:
    """Search the samples, and give the cases that broke."""
    entries = replace(test, seed=derive_seed(test.seed, "first round")).screen(samples, oracle)
    ready = [(e.case, e.before) for e in entries if e.case and e.before and e.verdict is None]
    per_image = Counter(case.sample.id for case, _ in ready)
    pilot.images += len(samples)
    pilot.passes += len(samples)
    pilot.most_per_image = max([pilot.most_per_image, *per_image.values()])
    ready = ready[: max(1, (allowance - pilot.passes) // STEPS)]
    if not ready:
        return []
    (plan,) = test.plans
    evaluator = plan.evaluator([case for case, _ in ready], oracle)
    histories = [searched.history for searched in plan.explore(evaluator, None)]
    pilot.altered += evaluator.altered
    broken = []
    for (case, before), history in zip(ready, histories, strict=True):
        pilot.cases += 1
        pilot.passes += history.queries
        if history.worst and history.worst.broken:
            broken.append(case)
        elif history.worst and before.margin > 0:
            pilot.margin_lost += max(0, 1 - history.worst.margin / before.margin) ** 2
    return broken


def _is_borderline(case: Case, oracle: Oracle) -> bool:
    copies = [jittered(Picture(case, case.sample.image), k) for k in range(_GRADING.jitters)]
    return int((oracle.assess(copies).margin < 0).sum()) >= _GRADING.borderline
