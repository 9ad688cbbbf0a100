"""`gapsight compare`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli.options import Json
from gapsight.core.errors import InputError
from gapsight.core.files import write_atomically
from gapsight.report.console import say


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="The folder of the earlier run.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The folder of the later run.")],
    json: Json = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the page here, and not to B/comparison.html."),
    ] = None,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict",
            help="Exit with 1 if B is worse beyond chance, and else with 3 if the comparison is "
            "unfair or too small to rule out a loss of 5 points.",
        ),
    ] = False,
    tolerance: Annotated[
        str, typer.Option(metavar="SHARE", help="A loss that does not count: 1% is one point.")
    ] = "0",
) -> int:
    """Compare two runs, and say whether the later model is worse."""
    from pydantic import TypeAdapter, ValidationError

    from gapsight.core.fields import Share
    from gapsight.runner import Results
    from gapsight.workflows.compare.comparing import compare as compare_runs
    from gapsight.workflows.compare.page import PAGE_FILE
    from gapsight.workflows.compare.terminal import print_comparison

    try:
        share = TypeAdapter(Share).validate_python(tolerance)
    except ValidationError:
        raise InputError(f"--tolerance is '{tolerance}'. Write it like 1% or 0.01.") from None
    first, second = Results.load(a), Results.load(b)
    # An archived run may be read-only, and can be compared all the same.
    page = html or (second.folder / PAGE_FILE if os.access(second.folder, os.W_OK) else None)
    comparison = compare_runs(first, second, tolerance=share, html=page)
    print_comparison(comparison)
    if json:
        write_atomically(json, comparison.model_dump_json().encode())
    say(f"\nPage: {page}" if page else "\nB's folder is read-only. --html FILE writes the page.")
    return comparison.exit_status if strict else 0
