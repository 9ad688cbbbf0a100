"""What a replay reports."""

from collections import Counter
from typing import Any, Literal, get_args

from gapsight.core.display import Row
from gapsight.core.record import Record
from gapsight.core.version import FORMAT
from gapsight.engine import Grade, Outcome
from gapsight.report.notebook import as_card
from gapsight.report.wording import counted, spoken

State = Literal[
    "still_failing", "newly_failing", "already_wrong", "inconclusive", "fixed", "still_holding"
]

FIXED_IS_NO_PROOF = (
    "Fixed means that the saved images no longer break it. Only a new run searches for others."
)


class Replayed(Record):
    """One finding's saved images, as the replaying model answers them."""

    check: str
    sample: str
    object: str | None = None
    was_gap: bool
    grade: Grade | None = None
    """In the run."""
    tolerated: bool = False
    """Whether the run's baseline or `fail_on` let this gap pass."""
    state: State
    reason: str | None = None
    before: Outcome | None = None
    after: Outcome | None = None
    image: str | None = None
    """The image that `after` is about: the worst, unless only the smallest change fails."""
    words: str | None = None

    def row(self) -> Row:
        return {
            **self.model_dump(exclude={"before", "after"}),
            "answer_before": self.before.answer.text if self.before else None,
            "answer_after": self.after.answer.text if self.after else None,
            "margin": self.after.margin if self.after else None,
        }

    def sentence(self) -> str:
        name = f"{self.sample} ({self.object})" if self.object else self.sample
        state = spoken(self.state) + (" (tolerated)" if self.tolerated and self.fails else "")
        if self.reason or not (self.before and self.after):
            return f"{state}: {name}: {self.reason}"
        turn = f"{self.before.answer.text} → {self.after.answer.text}"
        return f"{state}: {name}: {turn} with {self.words}"

    @property
    def fails(self) -> bool:
        return self.state in ("still_failing", "newly_failing")


class Replay(Record):
    """A run's saved images, sent through a model."""

    format: int = FORMAT
    model: str
    preprocessing: str
    findings: tuple[Replayed, ...]
    notes: tuple[str, ...] = ()

    @property
    def counts(self) -> dict[State, int]:
        return _counts(self.findings)

    @property
    def exit_status(self) -> int:
        """1 if an image fails; else 3 if one could not be judged; else 0."""
        strict = [finding for finding in self.findings if not finding.tolerated]
        if any(finding.fails for finding in strict):
            return 1
        return 3 if any(f.state in ("already_wrong", "inconclusive") for f in strict) else 0

    def summary(self, check: str | None = None) -> str:
        """Gaps and the other saved images apart, for one check or for all."""
        findings = [finding for finding in self.findings if check in (None, finding.check)]
        sentences = []
        for was_gap, noun in ((True, "gap"), (False, "gap-free finding")):
            if own := tuple(finding for finding in findings if finding.was_gap == was_gap):
                parts = [f"{count:,} {spoken(state)}" for state, count in _counts(own).items()]
                sentences.append(f"{counted(len(own), noun)}: {', '.join(parts)}.")
        return " ".join(sentences)

    def worst_first(self) -> list[Replayed]:
        return sorted(self.findings, key=lambda one: get_args(State).index(one.state))

    def rows(self) -> list[Row]:
        """One row for each finding, for `pandas.DataFrame`."""
        return [finding.row() for finding in self.findings]

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.summary())

    def _repr_html_(self) -> str:
        columns = "check", "sample", "object", "state", "answer_before", "answer_after", "reason"
        rows = [{name: one.row()[name] for name in columns} for one in self.worst_first()]
        return as_card(f"Replay through {self.model}", [self.summary(), *self.notes], rows)


def _counts(findings: tuple[Replayed, ...]) -> dict[State, int]:
    found = Counter(finding.state for finding in findings)
    return {state: found[state] for state in get_args(State) if found[state]}
