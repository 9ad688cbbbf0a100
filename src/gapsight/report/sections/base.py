"""What every output asks about a check's result, with the answers that suit any kind of check."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from gapsight.checks.results import CheckResult
from gapsight.core.display import Row
from gapsight.report.quota import Demand, Quota
from gapsight.report.wording import clipped
from gapsight.runner.results import Results

Result = TypeVar("Result", bound=CheckResult)

_MOST_CHARACTERS = 2000


@dataclass(frozen=True)
class Lead:
    """The three answers that a report opens with, each as a main sentence and its details."""

    check: CheckResult | None
    """The check that it speaks of, if one stands out."""
    broke: list[str]
    badly: list[str]
    next_steps: list[str]
    """Markdown, and so without text of the user's. Commands go in `Section.next_commands`."""

    @property
    def answers(self) -> dict[str, list[str]]:
        second = (
            "How badly" if self.check and self.check.status == "failed" else "How far to trust it"
        )
        return {"What broke": self.broke, second: self.badly, "What to do next": self.next_steps}


@dataclass(frozen=True)
class Item:
    """A finding or a cue, for a notebook."""

    title: str
    lines: Sequence[str]
    pictures: Mapping[str, str | None]
    """Paths in the run's folder, by caption."""


@dataclass(frozen=True)
class Cell:
    """What a notebook shows below a check's summary."""

    lines: Sequence[str] = ()
    rows: Sequence[Row] = ()
    items: Sequence[Item] = ()
    rest: str = ""
    """What is not shown, as in `3 more findings`."""


class Section(Generic[Result]):
    """Shows one result. As it is, it lists the result's fields as they are stored."""

    template: ClassVar[str] = "plain.html.j2"
    place: ClassVar[int] = 2
    """The page has the sections with lower numbers first."""
    terms: ClassVar[Mapping[str, str]] = {}
    """For the glossary at the end of the page."""

    def __init__(self, result: Result) -> None:
        self.result = result

    def view(self, run: Results, quota: Quota) -> dict[str, Any]:
        """What the template gets as `view`, beside the result as `check`.

        The list of checks shows its `thumbnails` (pictures by caption) and `outcomes` (counts).
        """
        own = self.result.model_dump(mode="json", exclude=set(CheckResult.model_fields))
        return {"fields": {name: _shown(value) for name, value in own.items()}}

    def demand(self) -> Demand:
        return Demand()

    def terminal_lines(self) -> list[str]:
        """A few lines of plain text to print below the check's summary."""
        return []

    def cell(self) -> Cell:
        return Cell(rows=self.result.rows())

    def table(self) -> tuple[Sequence[str], Iterable[Row]]:
        """Its columns and its rows of `findings.csv`."""
        return (), ()

    def baseline_file(self) -> str | None:
        """The baseline that the run read for it."""
        return None

    def written_suite(self) -> str | None:
        """A suite in the run's folder that states what it found, and is not the one that ran."""
        return None

    def next_commands(self, run: Results) -> dict[str, str]:
        """For the first screen, when it speaks of this check: whole commands, by what they do."""
        return {}

    def severity(self) -> tuple[float, ...]:
        """Of two failed checks, that with the lower value leads the report."""
        return 0, math.inf

    def lead_if_failed(self) -> Lead:
        check = self.result
        if check.headline:
            broke = check.headline
        elif check.statement:
            broke = f"This does not hold: “{clipped(check.statement)}”"
        else:
            broke = f"The check “{check.name}” failed."
        return Lead(check, [broke], [check.summary], ["Read this check's section."])

    def lead_if_inconclusive(self) -> Lead:
        """Its answers follow the sentences which say that this is no pass."""
        check, step = self.result, "Remove the cause that this check's section gives"
        if check.unreadable:
            step = "Repair or remove the files that could not be read"
        return Lead(check, [], [f"{check.name}: {check.summary}"], [f"{step}, and run again."])

    @classmethod
    def lead_if_passed(cls, results: Sequence[Result]) -> Lead | None:
        """For all the checks of its kind. None for a kind that searches for nothing."""
        return None


def _shown(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) > _MOST_CHARACTERS:
        return f"{text[:_MOST_CHARACTERS]}… (the rest is in results.json)"
    return text
