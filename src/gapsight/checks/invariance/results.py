"""What an invariance check reports. Paths are relative to the run's folder."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator

from gapsight.checks.invariance.findings import Findings
from gapsight.checks.results import CheckResult
from gapsight.checks.stability.results import Explanation
from gapsight.core.display import Displayed, Row
from gapsight.core.intervals import Rate
from gapsight.core.record import Record
from gapsight.core.sample import Box
from gapsight.engine import (
    WEAKEST_FIRST,
    Evidence,
    Grade,
    Motion,
    Outcome,
    Reach,
    Step,
    Verdict,
    reaches,
)

_MOST_FINDINGS_EXPLAINED = 3


class Rung(Record):
    """What one change of a ladder gave."""

    change: str
    verdict: Verdict
    grade: Grade | None
    queries: int


class Finding(Displayed):
    """The result of one search on one sample."""

    sample: str
    verdict: Verdict
    grade: Grade | None = None
    """Of a gap, unless its evidence was turned off."""
    reason: str | None = None
    """Why it is `inconclusive` or `already_wrong`."""
    object: str | None = None
    """Which object of the sample was followed, where each gets its own finding."""
    label: str | None = None
    expected: str | None = None
    """What had to hold, in words that follow "the answer": `stays in vehicle`."""
    classes: tuple[int, ...] | None = None
    """The classes that a classifier was expected to stay in, by the model's numbers."""
    change: dict[str, Any]
    words: str | None = None
    """The worst change in words: `hue +140°`."""
    parameters: dict[str, float | str] = {}
    search: dict[str, Any] | None = None
    queries: int = 0
    """Changed images that the search tried."""
    stopped: str | None = None
    """Why the search ended: `budget`, `goal`, `plateau`, `exhausted` or `no_gradient`."""
    before: Outcome | None = None
    after: Outcome | None = None
    image: str | None = None
    """The worst image."""
    motion: Motion | None = None
    """How the change moved it, if it did."""
    original: str | None = None
    region: str | None = None
    """The region as a grey image; None if the whole image could change."""
    size: tuple[int, int] | None = None
    """The height and width of the saved images, which may be a reduced copy's."""
    frame: Box | None = None
    """The part of the image that the model sees. Padding makes it reach past the edges."""
    input_size: tuple[int, int] | None = None
    """The height and width that `frame` is resized to."""
    visible: float | None = None
    """The share of the region that lies inside `frame`."""
    steps: tuple[Step, ...] = ()
    """The score at each step, thinned to at most 100."""
    strip: str | None = None
    """Small pictures of equal width, side by side: the worst so far at each of `strip_steps`."""
    strip_steps: tuple[Step, ...] = ()
    evidence: Evidence | None = None
    explanation: Explanation | None = None
    """Heat maps, for the first few gaps of a classifier that gives gradients."""
    reach: Reach | None = None
    ladder: tuple[Rung, ...] = ()
    """Each change that was tried, where the check lists several."""
    review: Literal["accepted", "invalid"] | None = None
    """What the baseline says. An accepted gap fails nothing; an invalid finding is in no rate."""
    review_note: str | None = None
    """The baseline's note on it, or why its entry there no longer covers it."""
    notes: tuple[str, ...] = ()

    def row(self) -> Row:
        """The finding as flat values. Every finding has the same columns."""
        before, after, evidence = self.before, self.after, self.evidence
        control, smallest = evidence and evidence.control, evidence and evidence.smallest
        return {
            "sample": self.sample,
            "object": self.object,
            "label": self.label,
            "verdict": self.verdict,
            "grade": self.grade,
            "review": self.review,
            "reason": self.reason,
            "change": self.change.get("kind"),
            "words": self.words,
            "answer_before": before.answer.text if before else None,
            "answer_after": after.answer.text if after else None,
            "score_before": before.score if before else None,
            "score_after": after.score if after else None,
            "margin": after.margin if after else None,
            "queries": self.queries,
            "jitters": evidence.survival.total if evidence else None,
            "jitters_unchanged_broken": evidence.unchanged.broken if evidence else None,
            "jitters_survived": evidence.survival.broken if evidence else None,
            "draws": evidence.draws.total if evidence else None,
            "draws_broken": evidence.draws.count if evidence else None,
            "about_region": control.about_region if control else None,
            "smallest": smallest.words if smallest else None,
            "image": self.image,
            "original": self.original,
        }

    def as_example(self) -> str:
        """What a failing test prints: a gap by its smallest change, anything else by its reason."""
        name = f"{self.sample} ({self.object})" if self.object else self.sample
        if self.verdict != "gap" or self.before is None or self.after is None:
            return f"{name}: {self.reason}"
        smallest = self.evidence and self.evidence.smallest
        shown = smallest or self
        facts = {
            "smallest change" if smallest else "change": shown.words,
            "expected": f"the answer {self.expected}",
            "before": self.before.answer.text,
            "after": (smallest.after if smallest else self.after).answer.text,
            "grade": self.grade,
            "baseline": self.review_note,
            "image": shown.image and Path(self._home.folder or "", shown.image),
        }
        lines = [f"    {title + ':':<17}{fact}" for title, fact in facts.items() if fact]
        return "\n".join([f"Falsifying example: {name}", *lines])


def _as_findings(given: Any) -> Findings:
    return given if isinstance(given, Findings) else Findings(map(Finding.model_validate, given))


FindingsField = Annotated[
    Findings, PlainValidator(_as_findings), PlainSerializer(list, return_type=list[Finding])
]


class Reviewed(Record):
    """How a check stands to the baseline."""

    terms: dict[str, Any]
    """Its change, region and expectation. Entries made for other terms cover nothing."""
    file: str | None = None
    fixed: tuple[tuple[str, str | None], ...] = ()
    """The samples and objects whose accepted gaps were not found again."""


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
    by_class: dict[str, Rate] = {}
    mistaken_for: dict[str, int] = {}
    """The answers that those gaps gave instead, commonest first."""
    settings: dict[str, Any] = {}
    """The check as a suite file would state it, with its expectation filled in."""
    baseline: Reviewed | None = None
    findings: FindingsField = Field(default_factory=Findings)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        if update and "findings" in update:
            update = {**update, "findings": _as_findings(update["findings"])}
        return super().model_copy(update=update, deep=deep)

    def rows(self) -> list[Row]:
        """One row for each finding."""
        return [{"check": self.name, **finding.row()} for finding in self.findings]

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
            gaps = open_ones.where(lambda f: f.verdict == "gap" and reaches(f.grade, self.fail_on))
            at_fault = gaps.ordered_by(lambda f: -WEAKEST_FIRST.index(f.grade or "fragile"))
        else:
            at_fault = open_ones.where(lambda f: f.verdict in ("inconclusive", "already_wrong"))
        lines = [super().explain_failure(), *self.notes]
        for finding in at_fault[:_MOST_FINDINGS_EXPLAINED]:
            lines += ["", finding.as_example()]
        if (rest := len(at_fault) - _MOST_FINDINGS_EXPLAINED) > 0:
            lines += ["", f"The report has {rest:,} more."]
        return "\n".join(lines)
