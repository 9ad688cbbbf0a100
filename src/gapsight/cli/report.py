"""`gapsight report`."""

from pathlib import Path

from gapsight.cli.options import Run
from gapsight.report.console import say


def report(folder: Run = Path("gapsight-out")) -> int:
    """Rebuild the HTML report and the CI files of a run. It needs no model and no data."""
    from gapsight.workflows.rebuild import rebuild

    say(f"Report: {rebuild(folder)}")
    return 0
