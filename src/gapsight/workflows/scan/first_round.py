"""A cheap look at every change, by successive halving. No stated figure comes from it."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from itertools import compress

from pydantic import TypeAdapter

from gapsight.checks import Invariance
from gapsight.checks.base import Job, Workspace
from gapsight.core.fingerprint import fingerprint
from gapsight.core.streams import derive_seed
from gapsight.data import Data
from gapsight.data.subset import Subset, balanced_order
from gapsight.engine import Controls, MetamorphicTest, Oracle, are_borderline, broken_share
from gapsight.report.wording import counted
from gapsight.runner.context import RunContext
from gapsight.workflows.scan.candidates import Candidate

STEPS = 4
_NEAR_MISS = 0.25
_GRADING = Controls()
_FEWEST_KEPT = 8
_FEWEST_TO_HALVE = 12
_MOST_TOLD = 5
_TALLIES_FILE = "tallies.json"


@dataclass(frozen=True)
class Tally:
    """What some images showed of one change."""

    images: int = 0
    searched: int = 0
    """The images that had something to search."""
    cases: int = 0
    """Those images, or the objects in them."""
    altered: int = 0
    broken: int = 0
    borderline: int = 0
    """Broken too, but on the edge before any change. They cost evidence, and tell nothing."""
    harm: float = 0
    """A broken case adds from half to whole, as more tries break it. A near miss adds a little."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


_TALLIES = TypeAdapter(list[Tally])


@dataclass(frozen=True)
class Pilot:
    candidate: Candidate
    seen: Tally = Tally()

    @property
    def promise(self) -> float:
        return self.candidate.weight * self.seen.harm / max(self.seen.cases, 1)


def passes_per_image(changes: int) -> int:
    return 1 + changes * STEPS + _GRADING.jitters


def first_round(
    candidates: Sequence[Candidate], data: Data, context: RunContext, passes: int
) -> tuple[list[Pilot], int]:
    """Every change on a few images, then the more harmful half on as many again.

    Gives the changes, most harmful first, and the most passes that this took.
    """
    kept = max(_FEWEST_KEPT, len(candidates) // 2)
    halves = kept < len(candidates) and len(data) >= _FEWEST_TO_HALVE
    sizes = [len(candidates), kept] if halves else [len(candidates)]
    each = max(1, min(passes // sum(map(passes_per_image, sizes)), -(-len(data) // len(sizes))))
    order, pilots, spent = balanced_order(data, context.seed), list(map(Pilot, candidates)), 0
    for stage, size in enumerate(sizes):
        rows = sorted(order[stage * each :][:each])
        if not rows or (stage and spent + len(rows) * passes_per_image(size) > passes):
            break
        tried = _tried(pilots[:size], Subset(data, rows), context)
        pilots[:size] = sorted(tried, key=lambda pilot: -pilot.promise)
        spent += len(rows) * passes_per_image(size)
        if not stage:
            context.progress.tell(_first_ranking(pilots, len(rows)))
    return pilots, spent


def _tried(pilots: Sequence[Pilot], data: Data, context: RunContext) -> list[Pilot]:
    checks = [pilot.candidate.check(STEPS, evidence=None, survey={}) for pilot in pilots]
    seed = derive_seed(context.seed, "first round")
    tests = [replace(check.fitted(context), seed=seed) for check in checks]
    job = _FirstRoundJob(f"First round, {counted(len(pilots), 'change')}", checks, tests)
    totals = [pilot.seen for pilot in pilots]
    for unit in context.units(job, data):
        tallies = _TALLIES.validate_json((unit / _TALLIES_FILE).read_bytes())
        totals = [total + tally for total, tally in zip(totals, tallies, strict=True)]
    return [Pilot(pilot.candidate, seen) for pilot, seen in zip(pilots, totals, strict=True)]


def _first_ranking(pilots: Sequence[Pilot], images: int) -> str:
    harmful = [
        f"{pilot.candidate.name} ({pilot.seen.broken:,} of {pilot.seen.cases:,})"
        for pilot in pilots
        if pilot.seen.broken
    ]
    found = ", ".join(harmful[:_MOST_TOLD]) or "no gap yet"
    return f"A first, rough ranking from {counted(images, 'image')}: {found}."


@dataclass(frozen=True)
class _FirstRoundJob(Job):
    title: str
    checks: Sequence[Invariance]
    tests: Sequence[MetamorphicTest]

    def fingerprint(self) -> str | None:
        return fingerprint(self.checks, [list(vars(test).values()) for test in self.tests])

    def __call__(self, work: Workspace) -> None:
        tallies = []
        for check, test in zip(self.checks, self.tests, strict=True):
            takes = check.takes(work.model)
            own = replace(work, samples=[one for one in work.samples if takes(one.label)])
            tallies.append(_tally(test, own))
            work.on_progress(len(tallies) / len(self.tests))
        (work.folder / _TALLIES_FILE).write_bytes(_TALLIES.dump_json(tallies))


def _tally(test: MetamorphicTest, work: Workspace) -> Tally:
    fused = work.fused_model() if work.fused_model else None
    oracle = Oracle(work.model, test.expect, work.batch_size, fused, work.cache)
    entries = test.screen(work.samples, oracle)
    ready = [(e.case, e.before) for e in entries if e.case and e.before and e.verdict is None]
    if not ready:
        return Tally(len(work.samples))
    (plan,), cases = test.plans, [case for case, _ in ready]
    searched = plan.explore(test.searched_on(plan.evaluator(cases, oracle)), plan.search.until)
    histories = [one.history for one in searched]
    broke = [bool(history.worst and history.worst.broken) for history in histories]
    on_edge = are_borderline(list(compress(cases, broke)), _GRADING, oracle)
    harms = [
        (1 + broken_share(history)) / 2
        for history, borderline in zip(compress(histories, broke), on_edge, strict=True)
        if not borderline
    ]
    lost = [
        max(0, 1 - history.worst.margin / before.margin)
        for history, (_, before) in zip(histories, ready, strict=True)
        if history.worst and not history.worst.broken and before.margin > 0
    ]
    return Tally(
        images=len(work.samples),
        searched=len({case.sample.id for case in cases}),
        cases=len(cases),
        altered=sum(one.altered for one in searched),
        broken=len(harms),
        borderline=sum(on_edge),
        harm=sum(harms) + _NEAR_MISS * sum(share**2 for share in lost),
    )
