"""`gapsight compare`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli.options import Json
from gapsight.core.files import write_atomically


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="The folder of the earlier run.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The folder of the later run.")],
    json: Json = None,
) -> int:
    """Compare two runs: their gaps, neuron coverage and explanation stability."""
    from gapsight.workflows.compare.comparing import compare as compare_runs
    from gapsight.workflows.compare.terminal import print_comparison

    comparison = compare_runs(a, b)
    print_comparison(comparison)
    if json:
        write_atomically(json, comparison.model_dump_json().encode())
    return 0
