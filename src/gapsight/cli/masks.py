"""`gapsight masks`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gapsight.cli.options import Device, Images
from gapsight.core.files import resolve_path
from gapsight.report.console import say


def _repeated(name: str, metavar: str, purpose: str) -> Any:
    return typer.Option(name, metavar=metavar, help=f"{purpose} May be repeated.")


def masks(
    images: Images,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the masks.")] = Path(
        "gapsight-masks"
    ),
    classes: Annotated[
        list[str] | None, _repeated("--class", "NAME", "A COCO class to find, such as car.")
    ] = None,
    boxes: Annotated[
        list[str] | None, _repeated("--box", "L,T,R,B", "A box around an object, in pixels or %.")
    ] = None,
    points: Annotated[
        list[str] | None, _repeated("--point", "X,Y", "A point on the object, in pixels or %.")
    ] = None,
    score: Annotated[
        float, typer.Option(min=0, max=1, metavar="P", help="The least score of a found object.")
    ] = 0.7,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace every mask, even those you edited.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Take only the first images.")
    ] = None,
    device: Device = "auto",
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Outline the main objects, whatever they are.")
    ] = False,
) -> int:
    """Make masks for your images without drawing, and previews to check them by.

    --foreground is quick, and needs no class name. --class, --box and --point are slower and
    more exact. Models make these masks, so look at the previews.
    """
    from gapsight.report.progress import progress_bars
    from gapsight.workflows.masks import labellers
    from gapsight.workflows.masks.making import MaskMaker
    from gapsight.workflows.masks.prompts import Request
    from gapsight.workflows.masks.summary import summary

    request = Request.parse(classes or (), boxes or (), points or (), score, foreground)
    here = Path.cwd()
    maker = MaskMaker(resolve_path(images, here), resolve_path(out, here), request, overwrite)
    with progress_bars() as progress:
        outcome = maker.make(labellers.Labellers(device), progress, limit)
    say(summary(outcome, out, foreground))
    return 0
