"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer


def in_panel(panel: str, metavar: str, text: str, **settings: Any) -> Any:
    """An option that `--help` lists under the title `panel`."""
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, **settings)


SuiteFile = Annotated[Path, typer.Argument(metavar="SUITE", help="A suite file, in YAML.")]
Images = Annotated[str, typer.Argument(metavar="IMAGES", help="A folder, a file or a glob.")]
Run = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a finished run.")]

Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the report, the results and the images.")
]
Json = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write it all as JSON.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Reuse no work from an earlier run.")]

BatchSize = Annotated[
    int | None, in_panel("Hardware", "N", "Images per pass through the model.", min=1)
]
Device = Annotated[str, in_panel("Hardware", "D", "auto, cpu, cuda, cuda:1 or mps.")]
Workers = Annotated[
    int | None, in_panel("Hardware", "N", "Start N Dask workers on this machine.", min=1)
]
Scheduler = Annotated[str | None, in_panel("Hardware", "ADDRESS", "Join a Dask cluster.")]
