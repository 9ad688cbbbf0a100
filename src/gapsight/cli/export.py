"""`gapsight export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gapsight.report.console import say
from gapsight.report.wording import counted


def export(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="The folder of a finished run, or a discovery's suite."),
    ] = Path("gapsight-out"),
    out: Annotated[
        Path, typer.Option("--out", metavar="OUT", help="A new or empty folder for the images.")
    ] = Path("gapsight-gaps"),
    checks: Annotated[
        list[str] | None,
        typer.Option("--check", metavar="NAME", help="Only this check's gaps. May be repeated."),
    ] = None,
    weakest: Annotated[
        str,
        typer.Option(
            metavar="GRADE",
            help="The lowest grade to export: borderline, fragile, sturdy or common.",
        ),
    ] = "borderline",
    model_labelled: Annotated[
        bool,
        typer.Option(
            "--model-labelled", help="Label with the detector's own boxes, not the annotations."
        ),
    ] = False,
    data: Annotated[
        str | None,
        typer.Option(metavar="IMAGES", help="For a discovery: balance these photos, not its own."),
    ] = None,
) -> int:
    """Write the images that the model failed on as a training set: class folders, or COCO.

    Of a discovery, it writes each photo with and without the shortcuts.
    """
    from gapsight.report.exports.carriers import CARRIERS_FILE
    from gapsight.runner.suite_cues import NothingToRepair
    from gapsight.workflows.export.manifest import MANIFEST_FILE
    from gapsight.workflows.export.writing import export as export_run

    grade: Any = weakest.strip().lower()
    try:
        made = export_run(
            folder,
            out,
            checks=checks or (),
            weakest=grade,
            data=data,
            model_labelled=model_labelled,
        )
    except NothingToRepair as news:
        say(f"{news} Nothing was written.")
        return 0
    if CARRIERS_FILE in made.sha256:
        sources = counted(len({image.sample for image in made.balanced}), "photo")
        say(
            f"Wrote {counted(len(made.balanced), 'image')} of {sources} to {out}, in class folders."
        )
        say(f"{out / CARRIERS_FILE} lists the photos that carry each cue.")
    elif made.gaps:
        sources = counted(len({gap.sample for gap in made.gaps}), "source image")
        layout = "as COCO" if made.layout == "coco" else "in class folders"
        say(f"Wrote {counted(len(made.gaps), 'gap')} of {sources} to {out}, {layout}.")
        say(f"{out / MANIFEST_FILE} says where each came from.")
    else:
        say(f"There are no gaps to export, so {out} holds no images.")
    for note in made.notes:
        say(note)
    return 0
