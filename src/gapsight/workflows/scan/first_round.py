"""A cheap look at every change. It only steers the budget: no stated figure comes from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from gapsight.checks.invariance.case import Case
from gapsight.checks.invariance.grading import Controls
from gapsight.checks.invariance.jitter import jittered
from gapsight.checks.invariance.job import InvarianceJob
from gapsight.checks.invariance.judging import Judge, Picture
from gapsight.checks.invariance.screening import screen
from gapsight.checks.invariance.subset import drawn_from
from gapsight.core.sample import Sample
from gapsight.core.streams import derive_seed
from gapsight.models.hastening import hastened
from gapsight.runner.context import RunContext
from gapsight.workflows.scan.candidates import Candidate

STEPS = 6
_NEAR_MISS = 0.25
_GRADING = Controls()


@dataclass
class Glance:
    """What the first round saw of one change."""

    candidate: Candidate
    images: int = 0
    cases: int = 0
    """Images, or objects in them, that could be searched."""
    most_per_image: int = 1
    broken: int = 0
    borderline: int = 0
    """Broken too, but on the edge before any change. They cost evidence, and tell nothing."""
    strain: float = 0
    """The summed share of its margin that each unbroken case lost, squared."""
    altered: list[bool] = field(default_factory=list, repr=False)
    passes: int = 0

    @property
    def promise(self) -> float:
        """Roughly the share of cases with a gap. Near misses tell the quiet changes apart."""
        return (self.broken + _NEAR_MISS * self.strain) / max(self.cases, 1)

    @property
    def idle(self) -> bool:
        """Whether the change does nothing to these images, as hue does to grey ones."""
        return bool(self.altered) and not any(self.altered)


def passes_per_image(changes: int) -> int:
    return changes * (1 + STEPS) + _GRADING.jitters


def first_round(
    candidates: Sequence[Candidate], context: RunContext, passes: int
) -> tuple[list[Glance], int]:
    """Try every change on the same few images, within `passes`. Also gives the passes spent."""
    model, images = context.model, max(1, passes // passes_per_image(len(candidates)))
    data = drawn_from(context.data, images, context.seed, "first round")
    allowance = images * (1 + STEPS)
    on_edge: dict[tuple[str, str | None], bool] = {}
    glances = [Glance(candidate) for candidate in candidates]
    jobs = [candidate.check(STEPS, None, None).job(context) for candidate in candidates]
    swift = hastened(model, context.first_sample.image.shape)
    context.progress.start("First round", len(data) * len(candidates))
    for first in range(0, len(data), context.block):
        rows = range(first, min(first + context.block, len(data)))
        read = data.read(rows, model.preprocessing.input_side)
        samples = [model.adapt(entry) for entry in read if isinstance(entry, Sample)]
        for glance, job in zip(glances, jobs, strict=True):
            # An image with many objects can use up the allowance early.
            if samples and (not glance.images or glance.passes + len(samples) < allowance):
                judge = Judge(model, job.expect, context.batch_size, swift)
                with model.measuring():
                    for case in _look(glance, job, samples, judge, allowance):
                        if (key := (case.sample.id, case.claim.object)) not in on_edge:
                            on_edge[key] = _is_borderline(case, judge)
                        glance.borderline += on_edge[key]
                        glance.broken += not on_edge[key]
            context.progress.advance(len(rows))
    return glances, sum(one.passes for one in glances) + _GRADING.jitters * len(on_edge)


def _look(
    glance: Glance, job: InvarianceJob, samples: list[Sample], judge: Judge, allowance: int
) -> list[Case]:
    """Search the samples, and give the cases that broke."""
    entries = screen(samples, job.region, judge, None, derive_seed(job.seed, "first round"))
    ready = [(e.case, e.before) for e in entries if e.case and e.before and e.verdict is None]
    per_image = Counter(case.sample.id for case, _ in ready)
    glance.images += len(samples)
    glance.passes += len(samples)
    glance.most_per_image = max([glance.most_per_image, *per_image.values()])
    ready = ready[: max(1, (allowance - glance.passes) // STEPS)]
    if not ready:
        return []
    (plan,) = job.plans
    trial = plan.trial([case for case, _ in ready], judge)
    trails, _ = plan.explore(trial, None)
    glance.altered += trial.altered
    broken = []
    for (case, before), trail in zip(ready, trails, strict=True):
        glance.cases += 1
        glance.passes += trail.queries
        if trail.worst and trail.worst.broken:
            broken.append(case)
        elif trail.worst and before.margin > 0:
            glance.strain += max(0, 1 - trail.worst.margin / before.margin) ** 2
    return broken


def _is_borderline(case: Case, judge: Judge) -> bool:
    copies = [jittered(Picture(case, case.sample.image), k) for k in range(_GRADING.jitters)]
    return int((judge.assess(copies).margin < 0).sum()) >= _GRADING.borderline
