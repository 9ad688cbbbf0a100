"""`findings.csv`: one row for each finding or cue."""

import codecs
import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gapsight.core.files import replacing
from gapsight.report.sections import section_for
from gapsight.report.sections.invariance import COLUMNS
from gapsight.report.wording import printable
from gapsight.runner.results import Results

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write_findings(results: Results, path: Path) -> None:
    tables = [section_for(check).table() for check in results.checks]
    columns = list(dict.fromkeys(column for own, _ in tables for column in own))
    write_csv(path, columns or COLUMNS, (row for _, rows in tables for row in rows))


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with replacing(path) as file:
        # Excel takes a file for UTF-8 only if it begins with the byte-order mark.
        stream = codecs.getwriter("utf-8-sig")(file)
        # Text is always quoted, or a spreadsheet that splits at ";" could find a formula in it.
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    runs = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith("\t")
    return f"'{text}" if runs else text
