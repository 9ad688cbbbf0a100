"""`gapsight replay`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli.options import BatchSize, Device, Json, Run
from gapsight.core.files import write_atomically


def replay(
    folder: Run = Path("gapsight-out"),
    model: Annotated[
        str | None,
        typer.Option(
            metavar="OTHER",
            help="A model as a suite names it, or a suite file. By default, the run's own.",
        ),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Other weights for that model.")
    ] = None,
    check: Annotated[str | None, typer.Option(metavar="NAME", help="Only this check.")] = None,
    sample: Annotated[str | None, typer.Option(metavar="ID", help="Only this sample.")] = None,
    object: Annotated[str | None, typer.Option(metavar="NAME", help="Only this object.")] = None,
    json: Json = None,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> int:
    """Send a run's saved images through a model, and tell fixed from still failing.

    It exits with 1 if an image fails, else 3 if one could not be judged, else 0.
    """
    from gapsight.report.progress import progress_bars
    from gapsight.workflows.replay.replaying import replay as replay_run
    from gapsight.workflows.replay.terminal import print_replay

    with progress_bars() as progress:
        replayed = replay_run(
            folder,
            model,
            weights=weights,
            check=check,
            sample=sample,
            object=object,
            batch_size=batch_size,
            device=device,
            progress=progress,
        )
    print_replay(replayed)
    if json:
        write_atomically(json, replayed.model_dump_json().encode())
    return replayed.exit_status
