"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer


def in_panel(panel: str, metavar: str, text: str, **settings: Any) -> Any:
    """An option that `--help` lists under the title `panel`."""
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, **settings)


SuiteFile = Annotated[Path, typer.Argument(metavar="SUITE", help="A suite file, in YAML.")]
Images = Annotated[
    str, typer.Argument(metavar="IMAGES", help="A folder of images, one file, or a glob.")
]
Run = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a finished run.")]

Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the report, the results and the images.")
]
Json = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the outcome to this JSON file.")
]
Fresh = Annotated[
    bool, typer.Option("--fresh", help="Compute everything again, and reuse no stored work.")
]

BatchSize = Annotated[
    int | None,
    in_panel("Hardware", "N", "Images in one batch. By default chosen from their size.", min=1),
]
Device = Annotated[
    str, in_panel("Hardware", "DEVICE", "Where the model runs: auto, cpu, cuda, cuda:1 or mps.")
]
Workers = Annotated[
    int | None, in_panel("Hardware", "N", "Run in N processes on this machine, with Dask.", min=1)
]
Scheduler = Annotated[
    str | None, in_panel("Hardware", "ADDRESS", "Run on the Dask cluster at this address.")
]
