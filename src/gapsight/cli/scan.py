"""`gapsight scan`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli import inputs
from gapsight.cli.options import BatchSize, Device, Fresh, Images, Out, Scheduler, Workers, in_panel
from gapsight.core.errors import InputError
from gapsight.report.console import say
from gapsight.workflows.scan import DEFAULT_BUDGET


def scan(
    model: inputs.ModelSource,
    images: Images,
    out: Out = Path("gapsight-out"),
    budget: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many images may go through the model.")
    ] = DEFAULT_BUDGET,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="Try only these changes. `swap` swaps classes' backgrounds."
        ),
    ] = None,
    seed: inputs.Seed = 0,
    weights: inputs.Weights = None,
    classes: inputs.Classes = None,
    task: inputs.Task = None,
    resize: inputs.Resize = None,
    crop: inputs.Crop = None,
    mean: inputs.Mean = None,
    std: inputs.Std = None,
    labels: inputs.Labels = None,
    masks: Annotated[
        list[str] | None, in_panel("Data", "[NAME=]DIR", "Masks of the object. May be repeated.")
    ] = None,
    coco: Annotated[
        str | None, in_panel("Data", "FILE", "COCO annotations of the objects.")
    ] = None,
    yolo: Annotated[str | None, in_panel("Data", "DIR", "YOLO annotations.")] = None,
    labelme: Annotated[str | None, in_panel("Data", "DIR", "LabelMe annotations.")] = None,
    voc: inputs.Voc = None,
    kitti: inputs.Kitti = None,
    split: inputs.Split = None,
    fps: inputs.Fps = None,
    fresh: Fresh = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> int:
    """Try realistic changes on a model, with no suite, and rank what they break.

    It writes a report, and a suite that repeats the scan. The exit status is that of `run`.
    To look for shortcuts that a model has learnt, use `discover`.
    """
    from gapsight.report.progress import progress_bars
    from gapsight.report.ranking import print_ranking
    from gapsight.workflows.scan.scanning import scan as run_scan

    lists = {"resize": resize, "crop": crop, "mean": mean, "std": std}
    of_data = {"images": images, "labels": labels, "masks": _named(masks or [])}
    of_data |= {"coco": coco, "yolo": yolo, "labelme": labelme, "voc": voc, "kitti": kitti}
    of_data |= {"split": split, "fps": fps}
    say(f"Scanning within a budget of {budget:,} passes through the model (--budget).")
    with progress_bars() as progress:
        results = run_scan(
            inputs.stated_model(model, weights, classes, task, **lists),
            {name: value for name, value in of_data.items() if value},
            out,
            budget=budget,
            only=[word for words in only or () for word in words.replace(",", " ").split()],
            seed=seed,
            fresh=fresh,
            batch_size=batch_size,
            device=device,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    print_ranking(results)
    return results.exit_status


def _named(masks: list[str]) -> dict[str, str]:
    named = {}
    for given in masks:
        name, equals, folder = given.partition("=")
        if not equals or Path(given).exists():
            name, folder = Path(given).absolute().name if len(masks) > 1 else "object", given
        if name in named:
            raise InputError(f"Two masks are called '{name}'. Name each, as in --masks NAME=DIR.")
        named[name] = folder
    return named
