"""A retraining, for a terminal or a log."""

from rich.table import Table

from gapsight.core.intervals import Rate
from gapsight.report.console import open_console, plain, say
from gapsight.report.wording import counted, interval, percent
from gapsight.workflows.retrain.results import (
    REPORT_FILE,
    BeforeAndAfter,
    Retraining,
    Statement,
)

_ROLES = {"trained": "trained on", "not_trained": "not trained on", "probe": "not trained on"}


def print_retraining(report: Retraining) -> None:
    say(
        f"Trained a copy of {report.model} on {counted(len(report.trained_on), 'image')} for "
        f"{counted(len(report.epochs), 'epoch')}, at a learning rate of {report.learning_rate:g}."
    )
    say(f"On {counted(len(report.held_out), 'held-out image')}, with 95% intervals:\n")
    table = Table(box=None, pad_edge=False)
    for title in ("", "before", "after"):
        table.add_column(title, overflow="fold")
    _add(table, "clean accuracy", report.accuracy)
    for one in report.statements:
        table.add_row(plain(one.name, "bold"), plain(_ROLES[one.role], "dim"))
        _add(table, "  gap rate", one.gap_rate)
        _add(table, "  right, no gap", one.holds)
        if one.inconclusive.before.count or one.inconclusive.after.count:
            _add(table, "  inconclusive", one.inconclusive)
    open_console().print(table)
    say("")
    sentences = [_fates(one) for one in report.statements if one.role == "trained"]
    for line in (*sentences, *_losses(report), *report.notes):
        say(line)
    say(f"\nWeights: {report.weights}")
    say(f"Figures: {report.folder / REPORT_FILE}")
    say(f"Report:  {report.folder / 'after' / 'report.html'}")


def _add(table: Table, title: str, rates: BeforeAndAfter) -> None:
    table.add_row(plain(title), plain(_in_words(rates.before)), plain(_in_words(rates.after)))


def _in_words(rate: Rate) -> str:
    if rate.total == 0:
        return "nothing to test"
    return f"{percent(rate.value)} of {rate.total:,} ({interval(rate)})"


def _fates(statement: Statement) -> str:
    fates = statement.earlier_gaps
    parts = {
        "still a gap": fates.remain,
        "now wrong on the unchanged image, which is no repair": fates.now_wrong,
        "inconclusive": fates.inconclusive,
    }
    others = "".join(f"; {count:,} {words}" for words, count in parts.items() if count)
    earlier = counted(statement.gap_rate.before.count, "earlier gap")
    new = f" New gaps: {statement.new_gaps:,}." if statement.new_gaps else ""
    return f"{statement.name}: {fates.repaired:,} of {earlier} repaired{others}.{new}"


def _losses(report: Retraining) -> list[str]:
    """What fell by more than its interval allows for."""
    lines = [
        f"Warning: fewer images hold under '{one.name}' than before."
        for one in report.statements
        if one.holds.after.high < one.holds.before.value
    ]
    if report.accuracy.after.high < report.accuracy.before.value:
        lines.append(
            "Warning: clean accuracy fell. Either the model had relied on what the statements "
            "rule out, or it needs more images or a lower --learning-rate."
        )
    return lines
