"""Write a finished run's report again, with neither its model nor its data."""

from pathlib import Path

from gapsight.report.html import write_report
from gapsight.runner import Results
from gapsight.runner.store import Store


def rebuild(folder: str | Path) -> Path:
    """Returns the report's path."""
    results = Results.load(folder)
    Store(results.folder).restore()
    return write_report(results)
