"""`findings.csv`: one row for each finding."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.report.wording import printable
from gapsight.runner.results import Results

_COLUMNS = ["check", *Finding(sample="", verdict="gap", change={}).row()]
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def findings_csv(results: Results) -> str:
    searched = (check for check in results.checks if isinstance(check, InvarianceResult))
    rows = ({"check": c.name, **finding.row()} for c in searched for finding in c.findings)
    return as_csv(_COLUMNS, rows)


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    stream = io.StringIO()
    # Text is always quoted, or a spreadsheet that splits at ";" could find a formula inside it.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return stream.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    runs = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith("\t")
    return f"'{text}" if runs else text
