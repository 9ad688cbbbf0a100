"""`gapsight retrain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gapsight.cli.options import BatchSize, Device, SuiteFile
from gapsight.report.console import say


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
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="last-layer or fine-tune. By default fine-tune; for a discovery, a trial chooses.",
        ),
    ] = None,
    train_data: Annotated[
        str | None,
        typer.Option(metavar="IMAGES", help="Train on these, and test on the suite's images."),
    ] = None,
    test_data: Annotated[
        str | None,
        typer.Option(metavar="IMAGES", help="Test on these, and train on the suite's images."),
    ] = None,
    rediscover: Annotated[
        bool, typer.Option(help="After a repair of shortcuts, look for shortcuts again.")
    ] = True,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> int:
    """Train a torch classifier against its shortcuts or worst cases (adversarial training).

    Writes DIR/model.safetensors, and tests it on held-out images. The suite's own weights are
    never overwritten.
    """
    from gapsight.report.progress import progress_bars
    from gapsight.runner.suite_cues import NothingToRepair
    from gapsight.workflows.retrain.retraining import retrain as retrain_suite
    from gapsight.workflows.retrain.terminal import print_retraining

    stated: Any = method and method.strip().lower().replace("_", "-")
    try:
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
                method=stated,
                train_data=train_data,
                test_data=test_data,
                rediscover=rediscover,
                batch_size=batch_size,
                device=device,
                progress=progress,
            )
    except NothingToRepair as news:
        say(f"{news} No weights were written.")
        return 0
    print_retraining(report)
    return 0
