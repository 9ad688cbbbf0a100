"""`gapsight scan`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gapsight.cli.options import BatchSize, Device, Fresh, Images, Out, Scheduler, Workers, in_panel
from gapsight.core.errors import InputError
from gapsight.report.console import say
from gapsight.workflows.scan import DEFAULT_BUDGET


def scan(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="timm:NAME, nets.py:builder, net.onnx and so on.")
    ],
    images: Images,
    out: Out = Path("gapsight-out"),
    budget: Annotated[
        int, typer.Option(min=1, metavar="N", help="Passes of one image through the model, in all.")
    ] = DEFAULT_BUDGET,
    only: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Try only these changes.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Keys every random draw.")] = 0,
    weights: Annotated[str | None, in_panel("Model", "FILE", "Weights for its builder.")] = None,
    classes: Annotated[
        str | None, in_panel("Model", "A,B|FILE", "The names of its classes, in its own order.")
    ] = None,
    task: Annotated[
        str | None, in_panel("Model", "TASK", "Such as detection or multilabel.")
    ] = None,
    resize: Annotated[str | None, in_panel("Model", "N|H,W", "The short side, or both.")] = None,
    crop: Annotated[str | None, in_panel("Model", "N|H,W", "The centre crop.")] = None,
    mean: Annotated[
        str | None, in_panel("Model", "R,G,B", "Subtracted from values of 0 to 1.")
    ] = None,
    std: Annotated[str | None, in_panel("Model", "R,G,B", "Divides them after that.")] = None,
    labels: Annotated[
        str | None,
        in_panel("Data", "FILE", "The images' labels. By default, their folders' names."),
    ] = None,
    masks: Annotated[
        list[str] | None, in_panel("Data", "[NAME=]DIR", "Masks of the object. May be repeated.")
    ] = None,
    coco: Annotated[
        str | None, in_panel("Data", "FILE", "COCO annotations of the objects.")
    ] = None,
    yolo: Annotated[str | None, in_panel("Data", "DIR", "YOLO annotations.")] = None,
    labelme: Annotated[str | None, in_panel("Data", "DIR", "LabelMe annotations.")] = None,
    fresh: Fresh = False,
    batch_size: BatchSize = None,
    device: Device = "auto",
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> int:
    """Try realistic changes on a model, with no suite, and rank what they break.

    It leaves the suite that it used, to edit and keep. The exit status is that of `run`.
    """
    from gapsight.report.progress import progress_bars
    from gapsight.report.ranking import print_ranking
    from gapsight.workflows.scan.scanning import scan as run_scan

    lists = {"resize": resize, "crop": crop, "mean": mean, "std": std}
    of_model = {"source": model, "weights": weights, "task": task, "labels": _classes(classes)}
    of_model |= {name: _listed(given) for name, given in lists.items()}
    of_data = {"images": images, "labels": labels, "masks": _named(masks or [])}
    of_data |= {"coco": coco, "yolo": yolo, "labelme": labelme}
    say(f"Scanning within a budget of {budget:,} passes through the model (--budget).")
    with progress_bars() as progress:
        results = run_scan(
            {name: value for name, value in of_model.items() if value},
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


def _classes(given: str | None) -> Any:
    """A lone word that names no file is the class of a model with one score."""
    from gapsight.models.label_files import BUILT_IN

    word = given and given not in BUILT_IN and not set(given) & set(",./\\")
    return [given] if given and word and not Path(given).exists() else _listed(given)


def _listed(given: str | None) -> Any:
    return [part.strip() for part in given.split(",")] if given and "," in given else given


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
