"""`gapsight select`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gapsight.cli.options import BatchSize, Device, SuiteFile
from gapsight.report.console import say

_SHOWN = 5


class By(StrEnum):
    deepgini = "deepgini"
    coverage = "coverage"
    lsa = "lsa"
    mdsa = "mdsa"
    dsa = "dsa"


def select(
    suite: SuiteFile,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the subset and the ranking.")
    ] = Path("gapsight-select"),
    check: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Use the criteria of this coverage check. By default, the suite's first.",
        ),
    ] = None,
    by: Annotated[
        By | None,
        typer.Option(
            help="Rank by uncertainty (deepgini, the default for a classifier), by the "
            "neuron coverage that an image adds, or by surprise (lsa, mdsa, dsa): how unlike it "
            "is to the training images in the coverage check's profile."
        ),
    ] = None,
    batch_size: BatchSize = None,
    device: Device = "auto",
) -> int:
    """Pick a small subset with the same neuron coverage, and rank the images to label first."""
    from gapsight.report.progress import progress_bars
    from gapsight.workflows.select.selecting import select as select_from

    with progress_bars() as progress:
        found = select_from(
            suite,
            out,
            check=check,
            by=None if by is None else by.value,
            batch_size=batch_size,
            device=device,
            progress=progress,
        )
    if found.criteria:
        kept = f"{len(found.subset):,} of {len(found.ranking):,} samples"
        say(f"{kept} have the coverage of all, under {', '.join(found.criteria)}.")
    say(f"Most likely wrong, by {found.ranked_by}: {', '.join(found.ranking[:_SHOWN])}")
    if found.apfd is not None:
        say(f"Against the labels, this order has an APFD of {found.apfd:.3f}; chance has 0.5.")
    for entry in found.unreadable:
        say(f"Could not read {entry.sample}: {entry.reason}")
    say(f"The lists are in {out / 'selection.csv'}")
    return 3 if found.unreadable else 0
