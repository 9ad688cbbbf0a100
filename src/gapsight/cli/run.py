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
        typer.Option(metavar="FILE", help="Known gaps that fail no check, from `gapsight accept`."),
    ] = None,
    fresh: Fresh = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> int:
    """Run the checks of a suite, and write a report.

    Exit status: 0 all passed, 1 a check failed, 2 bad input, 3 a check was inconclusive.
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
