"""How results, checks and findings show themselves in a notebook."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gapsight.checks.invariance.results import Finding
from gapsight.checks.results import CheckResult
from gapsight.core.display import Displayed, Row
from gapsight.report.html import REPORT_FILE
from gapsight.report.lead import in_reading_order, lead_of
from gapsight.report.pictures import Picture, embed, read_image
from gapsight.report.sections import section_for
from gapsight.report.sections.base import Cell, Item
from gapsight.report.sections.invariance import item_of
from gapsight.report.templating import environment
from gapsight.report.wording import headline, printable
from gapsight.runner.results import Results

_MOST_ROWS = 50
_SIDE = 240


def as_html(record: Displayed, folder: Path | None) -> str:
    """Without styles or scripts of its own, which would leak into the notebook or be removed."""
    if isinstance(record, Results):
        checks = in_reading_order(record)
        rows: list[Row] = [
            {
                "status": check.status,
                "check": check.name,
                "statement": check.statement,
                "result": check.headline or check.summary,
            }
            for check in checks
        ]
        lead = [f"{ask}: {' '.join(lines)}" for ask, lines in lead_of(record).answers.items()]
        return as_card(_title(record), [*lead, f"Report: {record.folder / REPORT_FILE}"], rows)
    if isinstance(record, Finding):
        return _render(None, Cell(items=[item_of(record)]), folder)
    assert isinstance(record, CheckResult)
    cell = section_for(record).cell()
    lines = [*filter(None, (record.headline, record.statement, record.summary)), *cell.lines]
    return _render(_title(record), replace(cell, lines=lines), folder)


def as_text(record: Displayed) -> str:
    if isinstance(record, Results):
        lines = [_title(record), *map(_title, in_reading_order(record))]
    elif isinstance(record, Finding):
        item = item_of(record)
        lines = [item.title, *item.lines]
    else:
        assert isinstance(record, CheckResult)
        lines = [_title(record), *section_for(record).terminal_lines()]
    return printable("\n  ".join(lines))


def as_card(title: str, lines: Sequence[str], rows: Sequence[Row]) -> str:
    """A title, some sentences and a table."""
    return _render(title, Cell(lines, rows), None)


def _title(record: Results | CheckResult) -> str:
    if isinstance(record, Results):
        return headline([check.status for check in record.checks])
    return f"{record.name}: {record.status}"


def _pictures(item: Item, folder: Path | None) -> dict[str, Picture]:
    return {
        title: picture
        for title, path in item.pictures.items()
        if folder and (picture := embed(read_image(folder, path), _SIDE))
    }


def _render(title: str | None, cell: Cell, folder: Path | None) -> str:
    rows, unlisted = cell.rows[:_MOST_ROWS], len(cell.rows) - _MOST_ROWS
    return (
        environment()
        .get_template("notebook.html.j2")
        .render(
            title=title,
            lines=cell.lines,
            rows=rows,
            columns=list(dict.fromkeys(name for row in rows for name in row)),
            items=[(item, _pictures(item, folder)) for item in cell.items],
            rest=f"{unlisted:,} more in rows()" if unlisted > 0 else cell.rest,
        )
    )
