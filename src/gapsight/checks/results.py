"""What every check reports."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from gapsight.checks.comparison import ComparedCheck, side_by_side
from gapsight.checks.comparison import Figures as Figures
from gapsight.core.display import Displayed, Row
from gapsight.core.sample import Unreadable

Status = Literal["failed", "inconclusive", "passed", "measured"]


class CheckResult(Displayed):
    """The outcome of one check. Each kind of check adds its own fields."""

    name: str
    kind: str
    status: Status
    summary: str
    """One sentence that says what was found."""
    headline: str | None = None
    """A scan's plain sentence about this check, which leads where it is given."""
    statement: str | None = None
    notes: tuple[str, ...] = ()
    unreadable: tuple[Unreadable, ...] = ()
    seconds: float = 0

    gates: ClassVar[bool] = False
    """Whether its comparison tests if B is worse."""

    def rows(self) -> list[Row]:
        """Flat rows for a data frame: one for each of its `scores`, or else one for the check."""
        own = self.model_dump(mode="json", include={"scores"}).get("scores")
        return [
            {
                "check": self.name,
                **{key: value for key, value in each.items() if not isinstance(value, list | dict)},
            }
            for each in own or [{"status": self.status, "summary": self.summary}]
        ]

    def figures(self) -> Figures:
        """What a comparison of two runs sets side by side."""
        return {}

    def differences(self, other: Self) -> list[str]:
        """How this check (A) was measured unlike its namesake in another run (B)."""
        return []

    def compare(self, other: Self | None) -> ComparedCheck:
        """This check (A) beside its namesake in another run (B), if that has one."""
        a, b = ({"status": (None, x.status), **x.figures()} if x else {} for x in (self, other))
        notes = self.differences(other) if other else []
        return ComparedCheck(
            name=self.name, kind=self.kind, measures=side_by_side(a, b), notes=tuple(notes)
        )

    def json_parts(self) -> Iterator[bytes]:
        """Its JSON in pieces, so that a long result need not fit into memory."""
        yield self.model_dump_json().encode()

    def explain_failure(self) -> str:
        """What a failing test prints."""
        return "\n".join(filter(None, [self.statement, self.summary]))
