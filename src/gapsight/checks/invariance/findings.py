"""A finding, and any number of them in little memory."""

from array import array
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, overload

from gapsight.checks.stability.results import Explanation
from gapsight.core.answer import Match
from gapsight.core.display import Displayed, Row
from gapsight.core.intervals import Rate
from gapsight.core.spool import Spool
from gapsight.engine import Examination, Grade, Verdict, is_failing

SEARCHED = ("gap", "no_gap_found")
"""The verdicts that a rate counts."""


class Finding(Examination, Displayed):
    """The result of one search on one sample."""

    explanation: Explanation | None = None
    """Heat maps, for the first few gaps of a classifier that gives gradients."""
    review: Literal["accepted", "invalid"] | None = None
    """What the baseline says. An accepted gap fails nothing; an invalid finding is in no rate."""
    review_note: str | None = None
    """The baseline's note on it, or why its entry there no longer covers it."""

    def title(self) -> str:
        return f"{self.sample} ({self.object})" if self.object else self.sample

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
            "match": before.match if before else None,
        }

    def as_example(self) -> str:
        """What a failing test prints: a gap by its smallest change, anything else by its reason."""
        name = self.title()
        if self.verdict != "gap" or self.before is None or self.after is None:
            return f"{name}: {self.reason}"
        smallest = self.evidence and self.evidence.smallest
        shown, after = smallest or self, smallest.after if smallest else self.after
        facts = {
            "smallest change" if smallest else "change": shown.words,
            "expected": f"the answer {self.expected}",
            "before": self.before.beside(after).answer.text,
            "after": after.answer.text,
            "grade": self.grade,
            "baseline": self.review_note,
            "image": shown.image and Path(self._home.folder or "", shown.image),
        }
        lines = [f"    {title + ':':<17}{fact}" for title, fact in facts.items() if fact]
        return "\n".join([f"Falsifying example: {name}", *lines])


class Brief(NamedTuple):
    """What findings are counted and sorted by. Equal briefs are stored once."""

    verdict: Verdict
    grade: Grade | None
    review: str | None
    reason: str | None
    notes: tuple[str, ...]
    of_object: bool
    labelled: bool
    class_name: str | None
    """Its label, or else the model's first answer."""
    mistake: str | None
    """What the worst image was taken for, unless that is an expected class."""
    match: Match | None

    def fails(self, fail_on: Grade) -> bool:
        return is_failing(self.verdict, self.grade, fail_on)

    @classmethod
    def of(cls, finding: Finding) -> Self:
        before, after = finding.before, finding.after
        # A gap by a drop alone keeps its class on top, and was mistaken for nothing.
        mistaken = after and not (after.answer.top and after.answer.top[0].expected)
        return cls(
            finding.verdict,
            finding.grade,
            finding.review,
            finding.reason,
            finding.notes,
            of_object=bool(finding.object),
            labelled=finding.label is not None,
            class_name=finding.label or (before.answer.label if before else None),
            mistake=after.answer.label if after and mistaken else None,
            match=before.match if before else None,
        )


def gap_rate(findings: Iterable[Finding | Brief], fail_on: Grade = "borderline") -> Rate:
    """Gaps of grade `fail_on` or stronger, among the findings that were searched to a verdict."""
    failing = [one.fails(fail_on) for one in findings if one.verdict in SEARCHED]
    return Rate.of(sum(failing), len(failing))


def missed_rate(findings: Iterable[Brief]) -> Rate:
    """The annotated objects that the model misses in the unchanged images."""
    missed = [one.match == "missed" for one in findings if one.match in ("found", "missed")]
    return Rate.of(sum(missed), len(missed))


class Findings(Sequence[Finding]):
    """Reads like a tuple. Slices, filters and other orders are views of the same store."""

    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self._spool: Spool[Finding] = Spool()
        self._briefs: list[Brief] = []
        self._margins = array("d")
        self._shared: dict[Brief, Brief] = {}
        self._folder: Path | None = None
        self._rows = array("q", map(self._store, findings))

    def _store(self, finding: Finding) -> int:
        brief = Brief.of(finding)
        self._spool.add(finding)
        self._briefs.append(self._shared.setdefault(brief, brief))
        self._margins.append(finding.after.margin if finding.after else 0)
        return len(self._briefs) - 1

    def briefs(self) -> Iterator[Brief]:
        return (self._briefs[row] for row in self._rows)

    def where(self, wanted: Callable[[Brief], object]) -> Self:
        return self._view(row for row in self._rows if wanted(self._briefs[row]))

    def without(self, positions: Container[int | None]) -> Self:
        return self._view(row for at, row in enumerate(self._rows) if at not in positions)

    def covers(self, samples: int) -> bool:
        """Whether that many samples, or more, were searched to a verdict that stands."""
        seen = set()
        for finding in self.where(lambda one: one.verdict in SEARCHED and one.review != "invalid"):
            seen.add(finding.sample)
            if len(seen) >= samples:
                return True
        return False

    def positions_by(self, rank: Callable[[Brief], Any]) -> list[int]:
        """Positions in the order of `rank`, and within a rank by how far each was broken."""
        ranks = {brief: rank(brief) for brief in set(self.briefs())}
        positions = sorted(range(len(self)), key=lambda at: self._margins[self._rows[at]])
        positions.sort(key=lambda at: ranks[self._briefs[self._rows[at]]])
        return positions

    def ordered_by(self, rank: Callable[[Brief], Any]) -> Self:
        return self._view(self._rows[at] for at in self.positions_by(rank))

    def replaced(self, by_position: Mapping[int, Finding]) -> Self:
        changed = self._view(self._rows)
        for position, finding in by_position.items():
            changed._rows[position] = self._store(finding)
        return changed

    def as_json(self) -> Iterator[bytes]:
        return map(self._spool.json, self._rows)

    def settle_in(self, folder: Path) -> None:
        """Tell the findings where their pictures lie."""
        self._folder = folder

    def _view(self, rows: Iterable[int]) -> Self:
        view = object.__new__(type(self))
        vars(view).update(vars(self), _rows=array("q", rows))
        return view

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Finding: ...

    @overload
    def __getitem__(self, index: slice) -> Self: ...

    def __getitem__(self, index: int | slice) -> Finding | Self:
        if isinstance(index, slice):
            return self._view(self._rows[index])
        finding = self._spool.record(self._rows[index])
        if self._folder is not None:
            finding._settle_in(self._folder)
        return finding

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{len(self):,} findings>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self),)
