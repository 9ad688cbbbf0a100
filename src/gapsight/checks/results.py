"""What every check reports."""

from typing import Literal

from gapsight.core.record import Record
from gapsight.core.sample import Unreadable

Status = Literal["failed", "inconclusive", "passed", "measured"]


class CheckResult(Record):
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

    def explain_failure(self) -> str:
        """What a failing test prints."""
        return "\n".join(filter(None, [self.statement, self.summary]))
