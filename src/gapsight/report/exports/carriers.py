"""`cues.csv`: one row for each photo that carries a cue."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gapsight.report.exports.table import write_csv

CARRIERS_FILE = "cues.csv"
CARRIERS_HEADER = b'"cue","sample","label","data"'


class Carrier(NamedTuple):
    cue: str
    sample: str
    label: str
    data: str


def write_carriers(folder: Path, carriers: Iterable[Carrier]) -> None:
    write_csv(folder / CARRIERS_FILE, Carrier._fields, (one._asdict() for one in sorted(carriers)))
