"""The path of one sample through the phases: screen, search, verify, gather evidence."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

from torch import Tensor

from gapsight.core.sample import Label, Sample
from gapsight.engine.cases import Case
from gapsight.engine.downscaling import defer_to, downscaled, far_from_gaps
from gapsight.engine.evidence import are_borderline, gather_evidence, grade_of
from gapsight.engine.grading import Controls, Grade
from gapsight.engine.images import ImageWriter
from gapsight.engine.plan import OnProgress, Plan, Searched, worst_points
from gapsight.engine.prediction import Oracle
from gapsight.engine.records import Evidence, Examination, Rung
from gapsight.engine.screening import Screened, screen
from gapsight.engine.sharing import SharingEvaluator, search_groups
from gapsight.engine.trajectory import Trajectory, broken_share, trajectory
from gapsight.engine.verdicts import verdict_of
from gapsight.engine.verification import Verified, verify
from gapsight.expectations import Expectation
from gapsight.models import Model
from gapsight.regions import Region

_SEARCH_SHARE = 0.6


@dataclass(frozen=True)
class MetamorphicTest:
    """Changes in a region under which an expectation must hold, fitted to one model."""

    region: Region | None
    expect: Expectation
    plans: tuple[Plan, ...]
    """One for each change of the ladder."""
    controls: Controls | None
    enough: Grade
    """A gap of this grade ends a sample's way up the ladder."""
    seed: int
    in_full: tuple[tuple[str, str | None], ...] | None = None
    """The samples and objects that get all pictures and evidence. None stands for all. The others
    keep pictures only of a gap, and are only tested for being `borderline`."""
    downscale: bool = False
    """Whether to search on copies of the size that the model sees."""

    def is_in_full(self, case: Case | None) -> bool:
        if self.in_full is None:
            return True
        return case is not None and (case.sample.id, case.claim.object) in self.in_full

    def searched_on(self, evaluator: SharingEvaluator) -> SharingEvaluator:
        return downscaled(evaluator) if self.downscale else evaluator

    def screen(self, samples: Sequence[Sample], oracle: Oracle) -> list[Screened]:
        aim = self.plans[0].search.target
        target = None if aim is None else oracle.model.labels.find_one(aim)
        return screen(samples, self.region, oracle, target, self.seed)


class Logits(NamedTuple):
    """A classifier's outputs for an unchanged image and its worst one, and the image's classes."""

    before: Tensor
    after: Tensor
    own: Tensor


@dataclass(frozen=True)
class Loop:
    """Runs a test on blocks of samples."""

    test: MetamorphicTest
    oracle: Oracle
    writer: ImageWriter
    on_progress: OnProgress
    logits: list[Logits] = field(default_factory=list)
    """Grows as a classifier's samples are searched. Of a ladder, the first change counts."""

    def run(self, samples: Sequence[Sample]) -> list[Examination]:
        """One record for each claim on each sample, in the samples' order."""
        entries, first = self.test.screen(samples, self.oracle), self.test.plans[0]
        ready = [entry for entry in entries if entry.verdict is None]
        if len(self.test.plans) == 1:
            found = iter(self._in_groups(first, ready, self.writer))
        else:
            found = iter(self._up_the_ladder(ready))
        records = [self._record(one, first) if one.verdict else next(found) for one in entries]
        pairs = zip(entries, records, strict=True)
        self.writer.save_originals(entry.sample for entry, record in pairs if record.original)
        return records

    def _examine(
        self, plan: Plan, entries: list[Screened], writer: ImageWriter, on_progress: OnProgress
    ) -> list[Examination]:
        """The phases after screening, for cases that are searched together."""
        test = self.test
        evaluator = plan.evaluator([entry.case for entry in entries if entry.case], self.oracle)
        copies = test.searched_on(evaluator)
        searched = plan.explore(copies, plan.search.until, on_progress)
        points, worst = worst_points(searched), {}
        if copies is not evaluator and not test.expect.spatial:
            rows = [row for row, entry in enumerate(entries) if not test.is_in_full(entry.case)]
            befores = {row: before for row in rows if (before := entries[row].before)}
            worst = far_from_gaps(copies, searched, befores)
        rest = {row: point for row, point in points.items() if row not in worst}
        worst |= verify(evaluator, rest, writer, gaps_only=test.in_full is not None)
        evidence, grades = self._graded(plan, evaluator, worst, writer)
        records = []
        for row, (entry, one) in enumerate(zip(entries, searched, strict=True)):
            found, path = worst.get(row), None
            if found and test.downscale:
                defer_to(found, one)
            if test.is_in_full(entry.case):
                path = trajectory(evaluator, row, one.history, entry.before, found, writer)
            records.append(
                self._record(entry, plan, one, found, evidence.get(row), grades.get(row), path)
            )
            if plan is test.plans[0] and (logits := _logits(entry, found)):
                self.logits.append(logits)
        return records

    def _graded(
        self,
        plan: Plan,
        evaluator: SharingEvaluator,
        worst: dict[int, Verified],
        writer: ImageWriter,
    ) -> tuple[dict[int, Evidence], dict[int, Grade]]:
        """By row, the evidence and the grades of the gaps that get any."""
        if (controls := self.test.controls) is None:
            return {}, {}
        gaps = {row: found for row, found in worst.items() if found.broken}
        full = {row: gap for row, gap in gaps.items() if self.test.is_in_full(gap.picture.case)}
        evidence = {}
        if full:
            small = self.test.downscale
            evidence = gather_evidence(controls, plan, evaluator, full, writer, downscale=small)
        grades = {row: grade_of(one, controls) for row, one in evidence.items()}
        rest = [row for row in gaps if row not in full]
        on_edge = are_borderline([evaluator.cases[row] for row in rest], controls, self.oracle)
        grades.update(dict.fromkeys(compress(rest, on_edge), "borderline"))
        return evidence, grades

    def _in_groups(
        self, plan: Plan, entries: list[Screened], writer: ImageWriter
    ) -> list[Examination]:
        part = (_SEARCH_SHARE if self.test.controls else 1) / len(self.test.plans)
        found: dict[int, Examination] = {}

        def tell(share: float) -> None:
            self.on_progress((len(found) + share * len(group)) / len(entries) * part)

        cases = [entry.case for entry in entries if entry.case]
        for group in search_groups(plan.change, cases, self.oracle.model) if cases else ():
            together = self._examine(plan, [entries[k] for k in group], writer, tell)
            found.update(zip(group, together, strict=True))
        return [found[k] for k in range(len(entries))]

    def _up_the_ladder(self, entries: list[Screened]) -> list[Examination]:
        """Try the changes in order, each on the cases that the earlier ones did not break."""
        plans, home = self.test.plans, self.writer.folder
        drafts = [
            replace(self.writer, folder=home / f"rung {k}", saved={}) for k in range(len(plans))
        ]
        tried: list[list[Examination]] = [[] for _ in entries]
        for plan, draft in zip(plans, drafts, strict=True):
            rows = [k for k, own in enumerate(tried) if not any(map(self._is_final, own))]
            found = self._in_groups(plan, [entries[k] for k in rows], draft)
            for k, one in zip(rows, found, strict=True):
                tried[k].append(one)
        reported = []
        for entry, own in zip(entries, tried, strict=True):
            assert entry.case is not None
            chosen = self._most_telling(own)
            drafts[chosen].hand_over(entry.case.stem, home)
            ladder = tuple(
                Rung(change=f.change["kind"], verdict=f.verdict, grade=f.grade, queries=f.queries)
                for f in own
            )
            reported.append(own[chosen].model_copy(update={"ladder": ladder}))
        for draft in drafts:
            shutil.rmtree(draft.folder, ignore_errors=True)
        return reported

    def _is_final(self, found: Examination) -> bool:
        # `borderline` describes the unchanged image, so no later change could do better.
        return found.grade == "borderline" or found.fails(self.test.enough)

    def _most_telling(self, tried: list[Examination]) -> int:
        """The change that fails; else the first in doubt or with a weak gap; else the last."""
        verdicts = [] if self._is_final(tried[-1]) else [found.verdict for found in tried]
        telling = (verdicts.index(one) for one in ("inconclusive", "gap") if one in verdicts)
        return next(telling, len(tried) - 1)

    def _record(
        self,
        entry: Screened,
        plan: Plan,
        searched: Searched | None = None,
        worst: Verified | None = None,
        evidence: Evidence | None = None,
        grade: Grade | None = None,
        path: Trajectory | None = None,
    ) -> Examination:
        model, save = self.oracle.model, self.writer.save
        sample, region, claim = entry.sample, entry.region, entry.case and entry.case.claim
        verdict, reason = verdict_of(searched, worst) if searched else (entry.verdict, entry.reason)
        pictured = verdict == "gap" or self.test.is_in_full(entry.case)
        return Examination(
            sample=sample.id,
            verdict=verdict or "inconclusive",
            grade=grade,
            reason=reason,
            object=claim and claim.object,
            label=_in_words(sample.label, model),
            expected=claim and claim.text,
            classes=claim and claim.class_numbers,
            change=plan.change.stated(),
            words=worst and worst.words,
            parameters=worst.parameters if worst else {},
            search=searched and searched.search.stated(),
            queries=searched.history.queries if searched else 0,
            broken_share=round(broken_share(searched.history), 4) if searched else 0,
            stopped=searched and searched.history.stopped,
            before=entry.before,
            after=worst and worst.outcome,
            image=worst and worst.path,
            motion=worst and worst.motion,
            original=self.writer.path("original", sample.stem) if pictured else None,
            region=None
            if region is None or not pictured
            else save("region", sample.stem, region[None]),
            size=sample.size,
            frame=model.preprocessing.frame(sample.size),
            input_size=model.preprocessing.input_size(sample.size),
            visible=entry.visible,
            **(path._asdict() if path else {}),
            evidence=evidence,
            reach=plan.guide.reach(model, worst.picture)
            if plan.guide and worst and worst.broken
            else None,
            notes=sample.notes,
        )


def _logits(entry: Screened, worst: Verified | None) -> Logits | None:
    own = entry.case.claim.classes if entry.case else None
    if entry.logits is None or own is None or worst is None or worst.outcome is None:
        return None
    return Logits(entry.logits, worst.output, own)


def _in_words(label: Label | None, model: Model) -> str | None:
    # As text, the class number 1 would later be read as the class that is named "1".
    if isinstance(label, int) and model.task == "classification":
        return model.labels.spelling(label)
    return None if label is None else str(label)
