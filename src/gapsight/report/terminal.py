"""The summary of a run, for a terminal or a log."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from gapsight.checks.results import CheckResult, Status
from gapsight.report.console import open_console, plain, say
from gapsight.report.html import REPORT_FILE
from gapsight.report.sections import section_for
from gapsight.report.wording import counted, duration, headline
from gapsight.runner.results import Results

_COLOURS: dict[Status, str] = {
    "failed": "red",
    "inconclusive": "yellow",
    "passed": "green",
    "measured": "blue",
}
_COLOUR_OF_EXIT_STATUS = {0: "green", 1: "red", 3: "yellow"}
_MOST_NOTES = 5


def print_summary(results: Results) -> None:
    """What was tested, each check's outcome, and where the report is."""
    console, facts = open_console(), _columns()
    facts.add_row("Model", plain(results.model.name))
    facts.add_row("Input", plain(results.model.preprocessing))
    facts.add_row("Data", plain(f"{results.data.name} ({counted(results.data.samples, 'sample')})"))
    for note in _capped(results.notes):
        facts.add_row(plain("Note", "yellow"), plain(note))
    console.print(facts)

    checks = _columns()
    for check in results.checks:
        checks.add_row()
        status = plain(check.status.upper(), f"bold {_COLOURS[check.status]}")
        checks.add_row(status, Text("\n").join(_lines(check)))
    console.print(checks)

    style = f"bold {_COLOUR_OF_EXIT_STATUS[results.exit_status]}"
    console.print()
    outcome = headline([check.status for check in results.checks])
    console.print(plain(outcome, style) + plain(f" in {duration(results.seconds)}"))
    say(f"Report: {results.folder / REPORT_FILE}")


def _columns() -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    return table


def _lines(check: CheckResult) -> list[Text]:
    title = plain(check.name, "bold") + plain(f": {check.statement}" if check.statement else "")
    details = section_for(check.kind).terminal_lines(check)
    unreadable = [f"{each.sample}: {each.reason}" for each in check.unreadable]
    return [
        title,
        plain(check.summary),
        *(plain(f"- {line}") for line in details),
        *(plain("Note: ", "yellow") + plain(note) for note in _capped(check.notes)),
        *(plain("Unreadable: ", "yellow") + plain(line) for line in _capped(unreadable)),
    ]


def _capped(lines: Iterable[str]) -> list[str]:
    listed = list(lines)
    rest = len(listed) - _MOST_NOTES
    return listed if rest <= 1 else [*listed[:_MOST_NOTES], f"{rest:,} more are in results.json."]
