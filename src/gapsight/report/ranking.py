"""A scan's result for a terminal: its sentences, worst first."""

from rich.table import Table

from gapsight.report.console import open_console, plain, say
from gapsight.report.html import REPORT_FILE
from gapsight.report.terminal import print_beside
from gapsight.report.wording import collapsed, counted, duration, reading_lines, scores_read
from gapsight.runner.results import Results

_STYLES = {"failed": "bold red", "inconclusive": "bold yellow"}
_LEGEND = (
    "Common: chance alone finds it, within the change's bounds. Images that were wrong already are "
    "left out, and those on the edge before any change count as no gap."
)


def print_ranking(results: Results) -> None:
    console = open_console()
    model, data = results.model, results.data
    read = f" ({scores_read(len(model.labels), model.outputs)})" if model.outputs else ""
    facts = {
        "Model: ": [f"{model.name}{read}", *reading_lines(model.reading)],
        "Input: ": [model.preprocessing],
        "Data:  ": [
            f"{data.name} ({counted(data.samples, 'sample')})",
            *reading_lines(data.reading),
        ],
    }
    for title, lines in facts.items():
        print_beside(console, plain(title), map(plain, lines))
    console.print()
    table = Table.grid(padding=(0, 1))
    for rank, check in enumerate(results.checks, 1):
        name = plain(check.name, _STYLES.get(check.status, "bold green"))
        sentence = check.headline or check.summary
        if check.status == "inconclusive":
            said = "too few images" in sentence and "Too few to say" in check.summary
            sentence = sentence if said else f"Inconclusive. {sentence} ({check.summary})"
        if console.is_terminal:
            table.add_row(plain(f"{rank:>2}."), name, plain(sentence))
        else:  # A log keeps its lines whole, so that they can be searched.
            say(f"{rank:>2}. {check.name}: {sentence}")
    if console.is_terminal:
        console.print(table)
    console.print()
    unreadable = {each.sample: each.reason for c in results.checks for each in c.unreadable}
    skipped = [f"{sample} could not be read: {reason}" for sample, reason in unreadable.items()]
    for note in (_LEGEND, *collapsed(results.notes), *skipped):
        console.print(plain(note), soft_wrap=not console.is_terminal)
    say(f"\nDone in {duration(results.seconds)}. Look at the pictures before you trust a gap.")
    say(f"Report: {results.folder / REPORT_FILE}")
    say(f"Suite, to edit and keep: {results.suite}")
