"""`gapsight export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gapsight.cli.options import Run
from gapsight.report.console import say
from gapsight.report.wording import counted


def export(
    folder: Run = Path("gapsight-out"),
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
) -> int:
    """Write the images that the model failed on as a training set: class folders, or COCO."""
    from gapsight.workflows.export.manifest import MANIFEST_FILE
    from gapsight.workflows.export.writing import export as export_run

    grade: Any = weakest.strip().lower()
    made = export_run(
        folder, out, checks=checks or (), weakest=grade, model_labelled=model_labelled
    )
    if made.gaps:
        sources = counted(len({gap.sample for gap in made.gaps}), "source image")
        layout = "as COCO" if made.layout == "coco" else "in class folders"
        say(f"Wrote {counted(len(made.gaps), 'gap')} of {sources} to {out}, {layout}.")
        say(f"{out / MANIFEST_FILE} says where each came from.")
    else:
        say(f"There are no gaps to export, so {out} holds no images.")
    for note in made.notes:
        say(note)
    return 0
