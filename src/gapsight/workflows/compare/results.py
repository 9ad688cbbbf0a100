"""What a comparison of two runs reports."""

from collections import Counter

from gapsight.checks.comparison import ComparedCheck, Turned, counted_names
from gapsight.core.display import Row
from gapsight.core.errors import first_few
from gapsight.core.record import Record
from gapsight.core.version import FORMAT
from gapsight.report.notebook import as_card
from gapsight.workflows.compare.gate import Verdict, distinct_clean, in_words

_MOST_CLASSES = 5


class Comparison(Record):
    """Two runs, A and B, side by side."""

    format: int = FORMAT
    a: str
    b: str
    checks: tuple[ComparedCheck, ...]
    notes: tuple[str, ...] = ()
    """How the runs differ as wholes."""
    verdict: Verdict = "too_small"
    """Of B."""
    reasons: tuple[str, ...] = ()
    """The figures or the differences that the verdict rests on."""
    unfair: tuple[str, ...] = ()
    """Whatever could favour one model. With any, B can only be `worse` where it is fair."""
    tolerance: float = 0
    newly_wrong: tuple[Turned, ...] = ()
    """The clean images, or their annotated objects, that A gets right and B does not."""
    newly_right: tuple[Turned, ...] = ()

    @property
    def exit_status(self) -> int:
        """As with `--strict`: 1 if B is worse; else 3 if that cannot be told; else 0."""
        return {"worse": 1, "unfair": 3, "too_small": 3}.get(self.verdict, 0)

    def rows(self) -> list[Row]:
        """One row for each figure of each check, for `pandas.DataFrame`."""
        return [
            {"check": check.name, "measure": one.name, **one.model_dump(exclude={"name"})}
            for check in self.checks
            for one in check.measures
        ]

    def _repr_html_(self) -> str:
        lines = [f"{check.name}: {line}" for check in self.checks for line in check.sentences()]
        rows: list[Row] = [
            {
                "check": row["check"],
                "measure": row["measure"],
                "A": row["a_text"],
                "B": row["b_text"],
            }
            for row in self.rows()
        ]
        lead = [*on_clean_images(self), headline(self), *grounds(self), *other_notes(self)]
        return as_card(f"A: {self.a}. B: {self.b}.", [*lead, *lines], rows)


def headline(comparison: Comparison) -> str:
    return in_words(comparison.verdict, comparison.tolerance)


def grounds(comparison: Comparison) -> list[str]:
    """The verdict's reasons, and what is unfair besides."""
    rest = [f"Unfair: {line}" for line in comparison.unfair if line not in comparison.reasons]
    return [*comparison.reasons, *rest]


def other_notes(comparison: Comparison) -> list[str]:
    return [note for note in comparison.notes if note not in comparison.unfair]


def on_clean_images(comparison: Comparison) -> list[str]:
    """What every form of a comparison opens with. Nothing if no check knows the right answers."""
    clean = distinct_clean(comparison.checks)
    if not clean:
        return []
    wrong, right = comparison.newly_wrong, comparison.newly_right
    names = counted_names([one.title() for one in wrong]) if wrong else "none"
    lines = [f"Newly wrong on clean images: {names}. Newly right: {len(right) or 'none'}."]
    if classes := classes_of(wrong):
        counts = [f"{label} {count:,}" for label, count in classes.items()]
        lines.append(f"Newly wrong by class: {first_few(counts, _MOST_CLASSES)}.")
    repeated = Counter(one.title for _, one in clean)
    for name, one in clean:
        title = f"{one.title} in {name}" if repeated[one.title] > 1 else one.title
        lines.append(f"Clean {title}: {one.scores_text()}, {one.change_text()}.")
    return lines


def classes_of(turned: tuple[Turned, ...]) -> dict[str, int]:
    return dict(Counter(one.label for one in turned if one.label).most_common())
