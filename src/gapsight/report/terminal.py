"""The summary of a run, for a terminal or a log."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from gapsight.checks.results import CheckResult, Status
from gapsight.report.console import open_console, plain, say
from gapsight.report.html import REPORT_FILE
from gapsight.report.sections import section_for
from gapsight.report.wording import (
    collapsed,
    counted,
    duration,
    headline,
    reading_lines,
    scores_read,
)
from gapsight.runner.results import Results

_COLOURS: dict[Status, str] = {
    "failed": "red",
    "inconclusive": "yellow",
    "passed": "green",
    "measured": "blue",
}
_COLOUR_OF_EXIT_STATUS = {0: "green", 1: "red", 3: "yellow"}
_MOST_NOTES = 5
_LEAST_WIDTH = 20


def print_summary(results: Results) -> None:
    """What was tested, each check's outcome, and where the report is."""
    console = open_console()
    margin = 2 + max(len(check.status) for check in results.checks)
    model, data = results.model, results.data
    scores = [scores_read(len(model.labels), model.outputs)] if model.outputs else []
    facts = {
        "Model": [model.name],
        "Input": [model.preprocessing],
        "Output": [*scores, *reading_lines(model.reading)],
        "Data": [f"{data.name} ({counted(data.samples, 'sample')})", *reading_lines(data.reading)],
        "Note": _capped(results.notes),
    }
    for title, lines in facts.items():
        print_beside(console, plain(title.ljust(margin)), map(plain, lines))

    for check in results.checks:
        console.print()
        status = plain(check.status.upper().ljust(margin), f"bold {_COLOURS[check.status]}")
        print_beside(console, status, _lines(check))

    style = f"bold {_COLOUR_OF_EXIT_STATUS[results.exit_status]}"
    outcome = headline([check.status for check in results.checks])
    console.print()
    console.print(plain(outcome, style) + plain(f" in {duration(results.seconds)}"))
    say(f"Report: {results.folder / REPORT_FILE}")


def print_beside(console: Console, title: Text, lines: Iterable[Text]) -> None:
    width = max(console.width - len(title), _LEAST_WIDTH)
    for line in lines:
        # A log keeps its lines whole, so that they can be searched.
        for part in line.wrap(console, width) if console.is_terminal else line.split():
            console.print(title + part, soft_wrap=True)
            title = plain(" " * len(title))


def _lines(check: CheckResult) -> list[Text]:
    told = check.headline or check.statement
    title = plain(check.name, "bold") + plain(f": {told}" if told else "")
    details = section_for(check).terminal_lines()
    unreadable = [f"{each.sample}: {each.reason}" for each in check.unreadable]
    return [
        title,
        plain(check.summary),
        *(plain(f"- {line}") for line in details),
        *(plain("Note: ", "yellow") + plain(note) for note in _capped(check.notes)),
        *(plain("Unreadable: ", "yellow") + plain(line) for line in _capped(unreadable)),
    ]


def _capped(lines: Iterable[str]) -> list[str]:
    listed = collapsed(lines)
    rest = len(listed) - _MOST_NOTES
    return listed if rest <= 1 else [*listed[:_MOST_NOTES], f"{rest:,} more are in results.json."]
