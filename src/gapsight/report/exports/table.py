"""`findings.csv`: one row for each finding."""

import csv
import io

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.report.wording import printable
from gapsight.runner.results import Results

_COLUMNS = ["check", *Finding(sample="", verdict="gap", change={}).row()]
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def findings_csv(results: Results) -> str:
    stream = io.StringIO()
    # Text is always quoted, or a spreadsheet that splits at ";" could find a formula inside it.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for check in results.checks:
        for row in check.rows() if isinstance(check, InvarianceResult) else ():
            writer.writerow(_cell(row.get(column)) for column in _COLUMNS)
    return stream.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    runs = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith("\t")
    return f"'{text}" if runs else text
