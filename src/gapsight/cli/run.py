"""`gapsight run`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli.options import BatchSize, Device, Fresh, Out, Scheduler, SuiteFile, Workers


def run(
    suite: SuiteFile,
    out: Out = Path("gapsight-out"),
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Accepted gaps, in place of the suite's `baseline`."),
    ] = None,
    fresh: Fresh = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> int:
    """Run the checks of a suite, and write a report.

    It exits with 1 if a check failed, else 3 if one was inconclusive, else 0; with 2 on bad input.
    """
    from gapsight.report.progress import progress_bars
    from gapsight.report.terminal import print_summary
    from gapsight.workflows.run import run as run_suite

    with progress_bars() as progress:
        results = run_suite(
            suite,
            out,
            baseline=baseline,
            fresh=fresh,
            batch_size=batch_size,
            device=device,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    print_summary(results)
    return results.exit_status
