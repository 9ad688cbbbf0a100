"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the report, the results and the images.")
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Reuse no work from an earlier run.")]
BatchSize = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Images per pass through the model.", show_default=False),
]
Device = Annotated[str, typer.Option(metavar="D", help="auto, cpu, cuda, cuda:1 or mps.")]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Start N Dask workers on this machine.", show_default=False
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Join a Dask cluster.", show_default=False)
]
Run = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a finished run.")]
Json = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write it all as JSON.")]
