"""What an invariance check reports. Paths are relative to the run's folder."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator

from gapsight.checks.comparison import ComparedCheck
from gapsight.checks.invariance.comparing import Side, paired
from gapsight.checks.invariance.findings import Finding as Finding
from gapsight.checks.invariance.findings import Findings
from gapsight.checks.invariance.findings import gap_rate as gap_rate
from gapsight.checks.invariance.subjects import LEAST_OVERLAP as LEAST_OVERLAP
from gapsight.checks.invariance.subjects import Subject as Subject
from gapsight.checks.invariance.subjects import class_of as class_of
from gapsight.checks.invariance.subjects import followed_box as followed_box
from gapsight.checks.invariance.subjects import overlap as overlap
from gapsight.checks.invariance.subjects import pair_up as pair_up
from gapsight.checks.results import CheckResult, Figures
from gapsight.core.display import Row
from gapsight.core.intervals import Rate
from gapsight.core.record import Record
from gapsight.engine import (
    WEAKEST_FIRST,
    Grade,
    Verdict,
)

_COUNTS = (*(f"{grade} gaps" for grade in reversed(WEAKEST_FIRST)), "already wrong", "inconclusive")
"""Compared only where a run has some."""
_MOST_FINDINGS_EXPLAINED = 3


def _as_findings(given: Any) -> Findings:
    return given if isinstance(given, Findings) else Findings(map(Finding.model_validate, given))


def _without_empty_counts(check: ComparedCheck) -> ComparedCheck:
    kept = tuple(one for one in check.measures if one.name not in _COUNTS or one.a or one.b)
    return check.model_copy(update={"measures": kept})


FindingsField = Annotated[
    Findings, PlainValidator(_as_findings), PlainSerializer(list, return_type=list[Finding])
]


class Reviewed(Record):
    """How a check stands to the baseline."""

    terms: dict[str, Any]
    """Its change, region and expectation. Entries made for other terms cover nothing."""
    file: str | None = None
    entries: str | None = None
    """A hash of its entries for this check, if it has any."""
    fixed: tuple[tuple[str, str | None], ...] = ()
    """The samples and objects whose accepted gaps were not found again."""
    unjudged: tuple[tuple[str, str | None], ...] = ()
    """Those whose accepted gaps the run could not judge: already wrong, inconclusive or absent."""


class Pull(Record):
    """A class that the worst images are drawn toward, whether or not the answer flips.

    Its odds must rise threefold on average, and by half in 80% of the images, beyond chance: a
    t-test at 5%, corrected for the number of classes unless it is the search's `target`.
    """

    label: str
    rise: float
    """The mean rise of its log-odds, less what a weakening of the images' own classes explains."""
    images: Rate
    """The images of other classes in which its odds rose by half or more."""

    def __str__(self) -> str:
        times = (
            f"{math.exp(self.rise):,.0f}-fold"
            if self.rise < math.log(1e6)
            else "over a million-fold"
        )
        return (
            f"The worst images are drawn toward {self.label}: its odds rise in "
            f"{self.images.count:,} of {self.images.total:,}, {times} on average."
        )


class InvarianceResult(CheckResult):
    kind: Literal["invariance"] = "invariance"
    score_name: str = "score"
    """What `Outcome.score` measures, to label an axis with."""
    target: str | None = None
    counts: dict[Verdict, int] = {}
    grades: dict[Grade, int] = {}
    fail_on: Grade = "fragile"
    gap_rate: Rate = Rate.of(0, 0)
    """Gaps of grade `fail_on` or stronger, among the findings that were searched to a verdict."""
    missed: Rate | None = None
    """The annotated objects that a detector misses in the unchanged images."""
    false_boxes: dict[str, int] | None = None
    """By sample, its boxes there that match no annotation. They are not followed, and are no
    findings. None if no annotations were used."""
    by_class: dict[str, Rate] = {}
    mistaken_for: dict[str, int] = {}
    """The answers that those gaps gave instead, commonest first."""
    pull: Pull | None = None
    healthy: bool | None = None
    """Whether the health check found nothing amiss; None if it was turned off."""
    settings: dict[str, Any] = {}
    """The check as a suite file would state it, with its expectation filled in."""
    searches: tuple[dict[str, Any], ...] = ()
    """The search that each change got. `auto` chooses by the model."""
    baseline: Reviewed | None = None
    findings: FindingsField = Field(default_factory=Findings)

    gates: ClassVar[bool] = True

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        if update and "findings" in update:
            update = {**update, "findings": _as_findings(update["findings"])}
        return super().model_copy(update=update, deep=deep)

    def rows(self) -> list[Row]:
        """One row for each finding."""
        return [{"check": self.name, **finding.row()} for finding in self.findings]

    def figures(self) -> Figures:
        valid = [one for one in self.findings.briefs() if one.review != "invalid"]
        rate = gap_rate(valid, self.fail_on)
        text = f"{rate.count:,} of {rate.total:,} ({rate.span})"
        counts = Counter(
            f"{f.grade} gaps" if f.grade else f.verdict.replace("_", " ") for f in valid
        )
        return {
            "gap rate": (rate.value, text) if rate.total else (None, "nothing was tested"),
            **{title: (counts[title], f"{counts[title]:,}") for title in _COUNTS},
        }

    def differences(self, other: Self) -> list[str]:
        a, b = (one.baseline or Reviewed(terms={}) for one in (self, other))
        if a.entries and b.entries:
            alike = a.entries == b.entries
        else:  # An earlier release did not record the entries.
            alike = self._has_baseline() == other._has_baseline()
        note = "The baselines differ, so the statuses do not compare. Accepted gaps count here."
        return [] if alike else [note]

    def compare(self, other: Self | None) -> ComparedCheck:
        if other is None:
            return _without_empty_counts(super().compare(None))
        found = paired(self._side(), other._side())
        a = self.model_copy(update={"findings": found.a})
        plain = CheckResult.compare(a, other.model_copy(update={"findings": found.b}))
        notes = *found.unfair, *found.notes, *self.differences(other)
        update = {
            "pairs": found.pairs,
            "differences": tuple(found.differences),
            "same_answers": found.same_answers,
            "unfair": tuple(found.unfair),
            "notes": notes,
        }
        return _without_empty_counts(plain.model_copy(update=update))

    def _side(self) -> Side:
        return Side(self.findings, self.settings, self.fail_on, self.searches, self.false_boxes)

    def _has_baseline(self) -> bool:
        if self.baseline is None:
            return False
        listed = self.baseline.entries or self.baseline.fixed
        return bool(listed) or any(one.review for one in self.findings.briefs())

    def _settle_in(self, folder: Path) -> None:
        super()._settle_in(folder)
        self.findings.settle_in(folder)

    def json_parts(self) -> Iterator[bytes]:
        yield self.model_dump_json(exclude={"findings"}).encode()[:-1] + b',"findings":['
        for number, finding in enumerate(self.findings.as_json()):
            yield b",\n" + finding if number else b"\n" + finding
        yield b"]}"

    def explain_failure(self) -> str:
        open_ones = self.findings.where(lambda one: one.review is None)
        if self.status == "failed":
            gaps = open_ones.where(lambda f: f.fails(self.fail_on))
            at_fault = gaps.ordered_by(lambda f: -WEAKEST_FIRST.index(f.grade or "fragile"))
        else:
            at_fault = open_ones.where(lambda f: f.verdict in ("inconclusive", "already_wrong"))
        lines = [super().explain_failure(), *self.notes]
        for finding in at_fault[:_MOST_FINDINGS_EXPLAINED]:
            lines += ["", finding.as_example()]
        if (rest := len(at_fault) - _MOST_FINDINGS_EXPLAINED) > 0:
            lines += ["", f"The report has {rest:,} more."]
        return "\n".join(lines)
