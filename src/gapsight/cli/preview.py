"""`gapsight preview`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli.options import BatchSize, Device, Out, SuiteFile
from gapsight.report.console import say


def preview(
    suite: SuiteFile,
    out: Out = Path("gapsight-out"),
    samples: Annotated[
        int, typer.Option(min=1, max=50, metavar="N", help="How many images to show per check.")
    ] = 3,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> int:
    """Show what a suite will do to the images, and estimate how long it will take.

    It draws the regions, the model's crop and each change at its limits. It runs no search.

    An earlier run in DIR stays as it is.
    """
    from gapsight.workflows.preview.page import preview as preview_suite

    shown = preview_suite(suite, out, samples=samples, batch_size=batch_size, device=device)
    say(f"Model: {shown.model}\nInput: {shown.preprocessing}\nData:  {shown.data}")
    for note in shown.notes:
        say(f"Note:  {note}")
    for check in shown.checks:
        say(f"\n{check.name}: {check.timing}")
        say(f"  Expects: {check.expects}")
        for warning in check.warnings:
            say(f"  {warning}")
    say(f"\n{shown.total}\nPreview: {shown.file}")
    return 0
