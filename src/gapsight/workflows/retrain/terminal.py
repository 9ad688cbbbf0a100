"""A retraining, for a terminal or a log."""

from collections.abc import Sequence

from rich.table import Table

from gapsight.checks.shortcuts.results import Estimate
from gapsight.core.intervals import Rate
from gapsight.report.console import open_console, plain, say
from gapsight.report.wording import counted, interval, percent
from gapsight.workflows.retrain.assessing import group_name, in_points
from gapsight.workflows.retrain.results import (
    PAGE_FILE,
    REPORT_FILE,
    BeforeAndAfter,
    Repair,
    Retraining,
    Statement,
)

_ROLES = {"trained": "trained on", "not_trained": "not trained on", "probe": "not trained on"}


def print_retraining(report: Retraining) -> None:
    say(how_trained(report))
    say(f"On {counted(len(report.held_out), 'held-out image')}, with 95% intervals:\n")
    if report.repair:
        _print_groups(report, report.repair)
    in_cues = {name for cue in report.repair.cues for name in cue.checks} if report.repair else ()
    if statements := [one for one in report.statements if one.name not in in_cues]:
        _print_statements(report, statements)
    for line in report.notes:
        say(line)
    if report.repair:
        _print_verdict(report.repair)
    say(f"\nWeights: {report.weights}")
    say(f"Figures: {report.folder / REPORT_FILE}")
    say(f"Report:  {report.folder / ('' if report.repair else 'after') / PAGE_FILE}")


def how_trained(report: Retraining) -> str:
    images = counted(len(report.trained_on), "image")
    if report.method == "last-layer":
        return f"Fitted the last layer of a copy of {report.model} again, on {images}."
    return (
        f"Trained a copy of {report.model} on {images} for "
        f"{counted(len(report.epochs), 'epoch')}, at a learning rate of {report.learning_rate:g}."
    )


def _print_groups(report: Retraining, repair: Repair) -> None:
    table = _table("accuracy", "before", "after", "change")

    def add(title: str, rates: BeforeAndAfter, gain: Estimate | None) -> None:
        shares = (f"{one.count:,} of {one.total:,}" for one in (rates.before, rates.after))
        table.add_row(*map(plain, (title, *shares, in_points(gain) if gain else "")))

    add("the worst group", repair.worst_group, repair.worst_gain)
    add("the photos as they are", report.accuracy, repair.accuracy_gain)
    for cue in repair.cues:
        table.add_row(plain(cue.name, "bold"))
        for group in (one for one in repair.groups if one.cue == cue.id):
            edited = f" ({group.edited:,} edited)" if group.edited else ""
            add(f"  {group_name(group)}{edited}", group.accuracy, group.gain)
    open_console().print(table)
    say("")
    for name, (before, after) in (one for cue in repair.cues for one in cue.checks.items()):
        say(f"{name}: {before} before, {after} after.")
    wrong = counted(len(repair.now_wrong), "image")
    say(f"{wrong} became wrong, and {repair.now_right:,} became right.")


def _print_verdict(repair: Repair) -> None:
    if repair.rediscovery:
        first, *rest = repair.rediscovery.sentences
        for line in (f"\nA new discovery: {first}", *rest):
            say(line)
    say(f"\n{repair.sentence}")
    for warning in repair.warnings:
        say(f"Warning: {warning}")


def _print_statements(report: Retraining, statements: Sequence[Statement]) -> None:
    table = _table("", "before", "after")
    _add(table, "clean accuracy", report.accuracy)
    for one in statements:
        table.add_row(plain(one.name, "bold"), plain(_ROLES[one.role], "dim"))
        _add(table, "  gap rate", one.gap_rate)
        _add(table, "  right, no gap", one.holds)
        if one.inconclusive.before.count or one.inconclusive.after.count:
            _add(table, "  inconclusive", one.inconclusive)
    open_console().print(table)
    say("")
    sentences = [_fates(one) for one in statements if one.role == "trained"]
    for line in (*sentences, *_losses(report)):
        say(line)


def _table(*titles: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for title in titles:
        table.add_column(title, overflow="fold")
    return table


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
