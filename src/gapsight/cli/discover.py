"""`gapsight discover`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli import inputs
from gapsight.cli.options import BatchSize, Device, Fresh, Images, Out, Scheduler, Workers
from gapsight.report.console import say


def discover(
    model: inputs.ModelSource,
    images: Images,
    out: Out = Path("gapsight-out"),
    toward: Annotated[
        list[str] | None,
        typer.Option("--for", metavar="CLASS", help="Look only at this class. May be repeated."),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(metavar="N", help="Passes of one image through the model; 4,000 by default."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Only these families: overlay, capture, part, probe."),
    ] = None,
    seed: inputs.Seed = 0,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Settled cues. By default, DIR/suite.baseline.json."),
    ] = None,
    weights: inputs.Weights = None,
    classes: inputs.Classes = None,
    task: inputs.Task = None,
    resize: inputs.Resize = None,
    crop: inputs.Crop = None,
    mean: inputs.Mean = None,
    std: inputs.Std = None,
    labels: inputs.Labels = None,
    fresh: Fresh = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> int:
    """Find a classifier's shortcuts in labelled photos, and prove them.

    It leaves a suite that tests for each. The exit status is that of `run`.
    """
    from gapsight.report.progress import progress_bars
    from gapsight.report.terminal import print_summary
    from gapsight.workflows.discover.discovering import SUITE_FILE
    from gapsight.workflows.discover.discovering import discover as run_discovery

    lists = {"resize": resize, "crop": crop, "mean": mean, "std": std}
    with progress_bars() as progress:
        results = run_discovery(
            inputs.stated_model(model, weights, classes, task, **lists),
            {"images": images, **({"labels": labels} if labels else {})},
            out,
            classes=toward or (),
            budget=budget,
            only=[word for words in only or () for word in words.replace(",", " ").split()],
            seed=seed,
            baseline=baseline,
            fresh=fresh,
            batch_size=batch_size,
            device=device,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    print_summary(results)
    say(f"Suite: {out / SUITE_FILE}")
    return results.exit_status
