"""`gapsight report`."""

from pathlib import Path

from gapsight.cli.options import Run
from gapsight.report.console import say


def report(folder: Run = Path("gapsight-out")) -> int:
    """Write a finished run's report and CI files again, without its model or its data."""
    from gapsight.workflows.rebuild import rebuild

    say(f"Report: {rebuild(folder)}")
    return 0
