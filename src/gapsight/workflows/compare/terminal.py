"""A comparison, for a terminal or a log."""

from rich.padding import Padding
from rich.table import Table

from gapsight.checks.comparison import ComparedCheck, Line
from gapsight.core.intervals import percent
from gapsight.report.console import open_console, plain, say
from gapsight.report.terminal import print_beside
from gapsight.workflows.compare.results import (
    Comparison,
    grounds,
    headline,
    on_clean_images,
    other_notes,
)

_MOST_GROUNDS = 8
_COLOURS = {0: "green", 1: "red", 3: "yellow"}


def print_comparison(comparison: Comparison) -> None:
    console = open_console()
    say(f"A: {comparison.a}")
    say(f"B: {comparison.b}")
    if clean := on_clean_images(comparison):
        console.print()
        console.print(plain(clean[0], "bold"), soft_wrap=True)
        for line in clean[1:]:
            print_beside(console, plain("  "), [plain(line)])
    console.print()
    style = f"bold {_COLOURS[comparison.exit_status]}"
    console.print(plain(headline(comparison), style), soft_wrap=True)
    lines = grounds(comparison)
    if rest := len(lines[_MOST_GROUNDS:]):
        lines[_MOST_GROUNDS:] = [f"and {rest:,} more"]
    for line in (*lines, *other_notes(comparison)):
        print_beside(console, plain("  - "), [plain(line)])
    for check in comparison.checks:
        console.print()
        console.print(plain(check.name, "bold") + plain(f" ({check.kind})"), soft_wrap=True)
        console.print(Padding.indent(_table(check), 2))
        for line in check.sentences():
            print_beside(console, plain("  - "), [plain(line)])


def _table(check: ComparedCheck) -> Table:
    table = Table(box=None, pad_edge=False)
    for title in ("", "A", "B"):
        table.add_column(title, overflow="fold", min_width=18)
    rows = [(one.name, one.a_text, one.b_text) for one in check.measures]
    rows += [(f"{one.title}, by level", _levels(one.a), _levels(one.b)) for one in check.curves]
    for title, a, b in rows:
        table.add_row(plain(title), plain(a), plain(b, "" if a == b else "bold"))
    return table


def _levels(line: Line) -> str:
    return " ".join("–" if score is None else percent(score) for score in line.scores[1:])
