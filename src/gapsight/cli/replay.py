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
            metavar="MODEL",
            help="Such as timm:resnet50, net.py:build or a suite file. By default the run's own.",
        ),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Other weights for that model.")
    ] = None,
    check: Annotated[
        str | None, typer.Option(metavar="NAME", help="Replay only this check.")
    ] = None,
    sample: Annotated[
        str | None, typer.Option(metavar="ID", help="Replay only this image.")
    ] = None,
    object: Annotated[
        str | None, typer.Option(metavar="NAME", help="Replay only this object.")
    ] = None,
    json: Json = None,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> int:
    """Test a model on the worst images of a run, to see which gaps are fixed.

    Exit status: 0 all passed, 1 an image failed, 2 bad input, 3 an image could not be judged.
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
