"""One unit of an invariance check: screen a block of samples, and take each up the ladder."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from gapsight.checks.base import Job, Workspace
from gapsight.checks.invariance.results import Finding, Rung
from gapsight.core.fingerprint import fingerprint
from gapsight.core.sample import Label
from gapsight.engine import (
    Controls,
    Grade,
    ImageWriter,
    Oracle,
    Plan,
    Screened,
    gather,
    reaches,
    screen,
    search,
    search_groups,
    trajectory,
)
from gapsight.expectations import Expectation
from gapsight.models import Model
from gapsight.regions import Region

_FINDINGS_FILE = "findings.json"
_FINDINGS = TypeAdapter(list[Finding])
_SEARCH_SHARE = 0.6


def read_findings(unit: Path) -> list[Finding]:
    return _FINDINGS.validate_json((unit / _FINDINGS_FILE).read_bytes())


def _in_words(label: Label | None, model: Model) -> str | None:
    # As text, the class number 1 would later be read as the class that is named "1".
    if isinstance(label, int) and model.task == "classification":
        return model.labels.spelling(label)
    return None if label is None else str(label)


@dataclass(frozen=True)
class InvarianceJob(Job):
    title: str
    folder_name: str
    seed: int
    region: Region | None
    expect: Expectation
    plans: tuple[Plan, ...]
    """One for each change of the ladder."""
    controls: Controls | None
    enough: Grade
    """A gap of this grade ends a sample's way up the ladder."""

    def fingerprint(self) -> str | None:
        return fingerprint(*vars(self).values())

    def __call__(self, work: Workspace) -> None:
        fused = work.fused_model() if work.fused_model else None
        oracle = Oracle(work.model, self.expect, work.batch_size, fused)
        writer = ImageWriter(work.folder, self.folder_name)
        aim = self.plans[0].search.target
        target = None if aim is None else work.model.labels.find_one(aim)
        entries = screen(list(work.samples), self.region, oracle, target, self.seed)
        findings = [self._unsearched(entry, work, writer) for entry in entries]
        ready = [k for k, entry in enumerate(entries) if entry.verdict is None]
        if ready:
            pairs = [(entries[k], findings[k]) for k in ready]
            if len(self.plans) == 1:
                searched = self._search(self.plans[0], pairs, work, oracle, writer)
            else:
                searched = self._climb(pairs, work, oracle, writer)
            for k, finding in zip(ready, searched, strict=True):
                findings[k] = finding
        (work.folder / _FINDINGS_FILE).write_bytes(_FINDINGS.dump_json(findings))

    def _unsearched(self, entry: Screened, work: Workspace, writer: ImageWriter) -> Finding:
        sample, region, claim = entry.sample, entry.region, entry.case and entry.case.claim
        return Finding(
            sample=sample.id,
            verdict=entry.verdict or "inconclusive",
            reason=entry.reason,
            object=claim.object if claim else None,
            label=_in_words(sample.label, work.model),
            expected=claim.text if claim else None,
            classes=claim.class_numbers if claim else None,
            change=self.plans[0].change.stated(),
            before=entry.before,
            original=writer.save("original", sample.stem, sample.image, sample.levels),
            region=None if region is None else writer.save("region", sample.stem, region[None]),
            size=sample.size,
            frame=work.model.preprocessing.frame(sample.size),
            input_size=work.model.preprocessing.input_size(sample.size),
            visible=entry.visible,
            notes=sample.notes,
        )

    def _search(
        self,
        plan: Plan,
        pairs: list[tuple[Screened, Finding]],
        work: Workspace,
        oracle: Oracle,
        writer: ImageWriter,
    ) -> list[Finding]:
        part = (_SEARCH_SHARE if self.controls else 1) / len(self.plans) / len(pairs)
        found: dict[int, Finding] = {}

        def tell(share: float) -> None:
            work.on_progress((len(found) + share * len(group)) * part)

        cases = [entry.case for entry, _ in pairs if entry.case]
        for group in search_groups(plan.change, cases, oracle.model.device):
            together = self._search_together(plan, [pairs[k] for k in group], oracle, writer, tell)
            found.update(zip(group, together, strict=True))
        return [found[k] for k in range(len(pairs))]

    def _search_together(
        self,
        plan: Plan,
        pairs: list[tuple[Screened, Finding]],
        oracle: Oracle,
        writer: ImageWriter,
        on_progress: Callable[[float], None],
    ) -> list[Finding]:
        evaluator = plan.evaluator([entry.case for entry, _ in pairs if entry.case], oracle)
        results = search(
            plan, evaluator, oracle, writer, until=plan.search.until, on_progress=on_progress
        )
        gaps = {row: result for row, result in enumerate(results) if result.verdict == "gap"}
        graded = {}
        if gaps and self.controls:
            graded = gather(self.controls, plan, evaluator, gaps, oracle, writer)
        findings = []
        for row, ((_, finding), result) in enumerate(zip(pairs, results, strict=True)):
            assert finding.before is not None
            fields: dict[str, Any] = {
                "verdict": result.verdict,
                "reason": result.reason,
                "change": plan.change.stated(),
                "search": result.search.stated(),
                "queries": result.history.queries,
                "stopped": result.history.stopped,
                **trajectory(evaluator, row, result, finding.before, writer),
            }
            if worst := result.worst:
                fields |= {"image": worst.path, "after": worst.outcome, "motion": worst.motion}
                fields |= {"words": worst.words, "parameters": worst.parameters}
                if plan.guide and result.verdict == "gap":
                    fields["reach"] = plan.guide.reach(oracle.model, worst.picture)
            if row in graded:
                fields["grade"], fields["evidence"] = graded[row]
            findings.append(finding.model_copy(update=fields))
        return findings

    def _climb(
        self,
        pairs: list[tuple[Screened, Finding]],
        work: Workspace,
        oracle: Oracle,
        writer: ImageWriter,
    ) -> list[Finding]:
        """Try the changes in order, each on the cases that the earlier ones did not break."""
        drafts = [
            replace(writer, folder=writer.folder / f"rung {number}", saved={})
            for number in range(len(self.plans))
        ]
        tried: list[list[Finding]] = [[] for _ in pairs]
        for plan, draft in zip(self.plans, drafts, strict=True):
            if rows := [k for k, own in enumerate(tried) if not any(map(self._is_final, own))]:
                found = self._search(plan, [pairs[k] for k in rows], work, oracle, draft)
                for k, finding in zip(rows, found, strict=True):
                    tried[k].append(finding)
        reported = []
        for (entry, _), own in zip(pairs, tried, strict=True):
            assert entry.case is not None
            chosen = self._most_telling(own)
            drafts[chosen].hand_over(entry.case.stem, writer.folder)
            ladder = tuple(
                Rung(change=f.change["kind"], verdict=f.verdict, grade=f.grade, queries=f.queries)
                for f in own
            )
            reported.append(own[chosen].model_copy(update={"ladder": ladder}))
        for draft in drafts:
            shutil.rmtree(draft.folder, ignore_errors=True)
        return reported

    def _is_final(self, finding: Finding) -> bool:
        # `borderline` describes the unchanged image, so no later change could do better.
        strong = finding.grade == "borderline" or reaches(finding.grade, self.enough)
        return finding.verdict == "gap" and strong

    def _most_telling(self, tried: list[Finding]) -> int:
        """The change that fails; else the first in doubt or with a weak gap; else the last."""
        if not self._is_final(tried[-1]):
            for verdict in ("inconclusive", "gap"):
                for number, finding in enumerate(tried):
                    if finding.verdict == verdict:
                        return number
        return len(tried) - 1
