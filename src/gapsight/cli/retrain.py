"""`gapsight retrain`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli.options import BatchSize, Device, SuiteFile


def retrain(
    suite: SuiteFile,
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="The folder for the new weights and the test results."),
    ] = Path("gapsight-retrained"),
    epochs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Training epochs. By default 3 to 10."),
    ] = None,
    train: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Train on this check only. May be repeated."),
    ] = None,
    held_out: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of the images kept for testing.")
    ] = 0.25,
    steps: Annotated[
        int, typer.Option(metavar="N", help="Search steps for each training image, as in PGD.")
    ] = 8,
    learning_rate: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Adam's peak learning rate. By default found by trial."),
    ] = None,
    probes: Annotated[
        bool,
        typer.Option(help="When training on every check, also test changes that it never saw."),
    ] = True,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> int:
    """Fine-tune a torch classifier on its worst cases (adversarial training), and test it.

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
