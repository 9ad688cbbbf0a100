"""What a comparison of two runs reports."""

from gapsight.core.display import Row
from gapsight.core.record import Record
from gapsight.core.version import FORMAT
from gapsight.report.notebook import as_card


class Measure(Record):
    """One figure of a check in both runs. None where a run does not have it."""

    name: str
    a: float | None = None
    b: float | None = None
    a_text: str
    b_text: str


class Pairs(Record):
    """The findings of the two runs, matched by sample and object. Invalid ones are left out."""

    both: tuple[str, ...]
    only_a: tuple[str, ...]
    """A gap in A, and none found in B."""
    only_b: tuple[str, ...]
    neither: int
    unjudged_in_b: tuple[str, ...]
    """A gap in A that is already wrong, inconclusive or absent in B, and so is not fixed."""
    unjudged_in_a: tuple[str, ...]
    p_value: float | None
    """McNemar's exact test of `only_a` against `only_b`."""


class ComparedCheck(Record):
    name: str
    kind: str
    measures: tuple[Measure, ...]
    pairs: Pairs | None = None
    notes: tuple[str, ...] = ()

    def sentences(self) -> list[str]:
        """What the pairs show, then the notes."""
        if (pairs := self.pairs) is None:
            return list(self.notes)
        groups = {
            "Gap in B, none found in A": pairs.only_b,
            "Gap in A, none found in B": pairs.only_a,
            "Gap in both": pairs.both,
            "Gap in A, and no verdict in B (already wrong, inconclusive or absent)": (
                pairs.unjudged_in_b
            ),
            "Gap in B, and no verdict in A": pairs.unjudged_in_a,
        }
        lines = [f"{title}: {_some(names)}" for title, names in groups.items() if names]
        if pairs.p_value is not None:
            fewer = "B" if len(pairs.only_b) < len(pairs.only_a) else "A"
            told = (
                f"{fewer} has fewer gaps, by more than chance"
                if pairs.p_value < 0.05
                else "Chance could explain the difference"
            )
            lines.append(f"{told} (McNemar's exact test, p = {pairs.p_value:.2g}).")
        return [*lines, *self.notes]


class Comparison(Record):
    """Two runs, A and B, side by side."""

    format: int = FORMAT
    a: str
    b: str
    checks: tuple[ComparedCheck, ...]
    notes: tuple[str, ...] = ()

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
        return as_card(f"A: {self.a}. B: {self.b}.", [*self.notes, *lines], rows)


def _some(names: tuple[str, ...], most: int = 3) -> str:
    return f"{len(names):,} ({', '.join(names[:most])}{', …' if len(names) > most else ''})"
