"""`gapsight retrain`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli.options import BatchSize, Device, SuiteFile


def retrain(
    suite: SuiteFile,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the new weights and the figures.")
    ] = Path("gapsight-retrained"),
    epochs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Passes over the images. By default 3 to 10."),
    ] = None,
    train: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Train on this check only. May be repeated."),
    ] = None,
    held_out: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of the images to test on.")
    ] = 0.25,
    steps: Annotated[
        int, typer.Option(metavar="N", help="The budget of each search while training.")
    ] = 8,
    learning_rate: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Adam's peak rate. By default a short trial finds it."),
    ] = None,
    probes: Annotated[
        bool, typer.Option(help="If it trains on every check, also test some everyday changes.")
    ] = True,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> int:
    """Fine-tune a torch classifier on its worst cases, and test it on held-out images.

    Writes DIR/model.safetensors. The suite's own weights are never overwritten.
    """
    from gapsight.report.progress import progress_bars
    from gapsight.workflows.retrain.retraining import retrain as retrain_suite
    from gapsight.workflows.retrain.terminal import print_retraining

    with progress_bars() as progress:
        report = retrain_suite(
            suite,
            out,
            epochs=epochs,
            train=train or (),
            held_out=held_out,
            steps=steps,
            learning_rate=learning_rate,
            probes=probes,
            batch_size=batch_size,
            device=device,
            progress=progress,
        )
    print_retraining(report)
    return 0
