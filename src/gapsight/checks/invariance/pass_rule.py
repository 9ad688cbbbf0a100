"""The pass rule of an invariance check, and its figures across samples."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from gapsight.checks.invariance.findings import SEARCHED, Brief, Findings, gap_rate, missed_rate
from gapsight.checks.results import Status
from gapsight.core.fields import Share
from gapsight.core.intervals import Rate
from gapsight.core.spec import Spec
from gapsight.engine import WEAKEST_FIRST, Grade, Verdict


class PassRule(Spec):
    fail_on: Grade = "fragile"
    """The weakest grade that counts against the check."""
    allow_gaps: Share = 0
    """The share of searched samples that may have such a gap."""
    allow_inconclusive: Share = 0
    allow_already_wrong: Share = 0.5
    """The share of the findings, and of the annotated objects, that may be wrong unchanged."""
    min_samples: int = Field(default=1, ge=1)
    """A pass needs this many samples that were searched to a verdict."""

    def tally(self, whole: Findings) -> dict[str, Any]:
        """The fields of an `InvarianceResult` that follow from its findings."""
        findings = [brief for brief in whole.briefs() if brief.review != "invalid"]
        invalid = len(whole) - len(findings)
        counts = Counter(finding.verdict for finding in findings)
        gaps = [finding for finding in findings if finding.fails(self.fail_on)]
        grades = Counter(finding.grade for finding in findings)
        by_class = defaultdict(list)
        for finding in findings:
            if finding.class_name and finding.verdict in SEARCHED:
                by_class[finding.class_name].append(finding)
        rate = gap_rate(findings, self.fail_on)
        graded = {grade: grades[grade] for grade in reversed(WEAKEST_FIRST) if grades[grade]}
        new = Rate.of(sum(gap.review is None for gap in gaps), rate.total)
        missed = missed_rate(findings)
        status = self._status(counts, new, missed)
        summary = self._summary(counts, graded, rate, new, invalid, findings)
        if status == "passed" and not whole.covers(self.min_samples):
            status = "inconclusive"
            summary += f" Too few to say: a pass needs {self.min_samples:,} images."
        return {
            "status": status,
            "summary": summary,
            "counts": dict(counts),
            "grades": graded,
            "fail_on": self.fail_on,
            "gap_rate": rate,
            "missed": missed if missed.total else None,
            "by_class": {
                name: gap_rate(own, self.fail_on) for name, own in sorted(by_class.items())
            },
            "mistaken_for": dict(Counter(gap.mistake for gap in gaps if gap.mistake).most_common()),
        }

    def _status(self, counts: Counter[Verdict], rate: Rate, missed: Rate) -> Status:
        if rate.value > self.allow_gaps:
            return "failed"
        doubtful = (
            rate.total == 0
            or counts["inconclusive"] / counts.total() > self.allow_inconclusive
            or counts["already_wrong"] / counts.total() > self.allow_already_wrong
            or missed.value > self.allow_already_wrong
        )
        return "inconclusive" if doubtful else "passed"

    def _summary(
        self,
        counts: Counter[Verdict],
        grades: dict[Grade, int],
        rate: Rate,
        new: Rate,
        invalid: int,
        findings: Sequence[Brief],
    ) -> str:
        noun = "object" if any(finding.of_object for finding in findings) else "image"
        tested = f"{rate.total:,} {noun}{'' if rate.total == 1 else 's'}"
        if counts["gap"]:
            split = ", ".join(f"{count:,} {grade}" for grade, count in grades.items())
            if grades and (ungraded := counts["gap"] - sum(grades.values())):
                split += f", {ungraded:,} not graded"
            parts = [f"Gaps in {counts['gap']:,} of {tested}" + (f" ({split})" if split else "")]
            real = sum(one.verdict == "gap" and one.match == "found" for one in findings)
            if real < counts["gap"] and any(one.match for one in findings):
                parts.append(f"{real:,} of these on annotated objects")
            if rate.count == 0:
                parts.append(f"none is {self.fail_on} or stronger")
            elif accepted := rate.count - new.count:
                parts.append(f"{accepted:,} accepted in the baseline, {new.count or 'none'} new")
            if 0 < new.value <= self.allow_gaps:
                parts.append(f"within the {self.allow_gaps * 100:g}% allowed")
        else:
            parts = [f"No gap found in {tested}" if rate.total else "Nothing was tested"]
        if counts["already_wrong"]:
            parts.append(f"{counts['already_wrong']:,} already wrong")
        if (missed := missed_rate(findings)).count:
            parts[-1] += f" (it misses {missed.count:,} of {missed.total:,} annotated objects)"
        if counts["inconclusive"]:
            parts.append(f"{counts['inconclusive']:,} inconclusive")
        if invalid:
            parts.append(f"{invalid:,} marked invalid and left out")
        return "; ".join(parts) + "."
