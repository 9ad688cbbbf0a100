"""A comparison, for a terminal or a log."""

from rich.padding import Padding
from rich.table import Table

from gapsight.report.console import open_console, plain, say
from gapsight.report.terminal import print_beside
from gapsight.workflows.compare.results import Comparison


def print_comparison(comparison: Comparison) -> None:
    console = open_console()
    for line in (f"A: {comparison.a}", f"B: {comparison.b}", *comparison.notes):
        say(line)
    for check in comparison.checks:
        table = Table(box=None, pad_edge=False)
        for title in ("", "A", "B"):
            table.add_column(title, overflow="fold", min_width=18)
        for measure in check.measures:
            style = "" if measure.a_text == measure.b_text else "bold"
            table.add_row(plain(measure.name), plain(measure.a_text), plain(measure.b_text, style))
        console.print()
        console.print(plain(check.name, "bold") + plain(f" ({check.kind})"), soft_wrap=True)
        console.print(Padding.indent(table, 2))
        for line in check.sentences():
            print_beside(console, plain("  - "), [plain(line)])
