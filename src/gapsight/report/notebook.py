"""How results, checks and findings show themselves in a notebook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.checks.results import CheckResult
from gapsight.core.display import Displayed, Row
from gapsight.report import phrases
from gapsight.report.html import REPORT_FILE
from gapsight.report.lead import in_reading_order, lead_of
from gapsight.report.pictures import embed, read_image
from gapsight.report.sections import section_for
from gapsight.report.templating import environment
from gapsight.report.wording import headline, printable
from gapsight.runner.results import Results

_MOST_FINDINGS = 3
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
        lines = [
            *(line.replace("`", "") for line in lead),
            f"Report: {record.folder / REPORT_FILE}",
        ]
        return as_card(_title(record), lines, rows)
    if isinstance(record, Finding):
        return _render(None, findings=[_pictured(record, folder)])
    assert isinstance(record, CheckResult)
    lines = [line for line in (record.headline, record.statement, record.summary) if line]
    if not isinstance(record, InvarianceResult):
        return as_card(_title(record), lines, record.rows())
    worst = phrases.worst_first(record.findings)
    if rate := phrases.gap_rate(record):
        lines.append(f"Gap rate: {rate}")
    shown = [_pictured(finding, folder) for finding in worst[:_MOST_FINDINGS]]
    return _render(_title(record), lines, findings=shown, rest=phrases.more(worst[len(shown) :]))


def as_text(record: Displayed) -> str:
    lines = [_title(record)]
    if isinstance(record, Results):
        lines += map(_title, in_reading_order(record))
    elif isinstance(record, CheckResult):
        lines += section_for(record.kind).terminal_lines(record)
    elif isinstance(record, Finding):
        lines += phrases.evidence_lines(record)
    return printable("\n  ".join(lines))


def as_card(title: str, lines: Sequence[str], rows: Sequence[Row]) -> str:
    """A title, some sentences and a table."""
    rest = f"{len(rows) - _MOST_ROWS:,} more in rows()" if len(rows) > _MOST_ROWS else ""
    return _render(title, lines, rows[:_MOST_ROWS], rest=rest)


def _title(record: Displayed) -> str:
    if isinstance(record, Results):
        return headline([check.status for check in record.checks])
    if isinstance(record, Finding):
        return phrases.in_one_line(record)
    assert isinstance(record, CheckResult)
    return f"{record.name}: {record.status}"


def _pictured(finding: Finding, folder: Path | None) -> dict[str, Any]:
    smallest = finding.evidence and finding.evidence.smallest
    paths = {
        "Original": finding.original,
        "Worst image": finding.image,
        "Smallest failing change": smallest.image if smallest else None,
    }
    pictures = {
        title: picture
        for title, path in paths.items()
        if folder and (picture := embed(read_image(folder, path), _SIDE))
    }
    return {
        "title": _title(finding),
        "lines": phrases.evidence_lines(finding),
        "pictures": pictures,
    }


def _render(
    title: str | None,
    lines: Sequence[str] = (),
    rows: Sequence[Row] = (),
    findings: Sequence[dict[str, Any]] = (),
    rest: str = "",
) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return (
        environment()
        .get_template("notebook.html.j2")
        .render(title=title, lines=lines, rows=rows, columns=columns, findings=findings, rest=rest)
    )
