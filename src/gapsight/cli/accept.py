"""`gapsight accept`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.report.console import say


def accept(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A finished run, or a folder of them.")
    ] = Path("gapsight-out"),
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default, the baseline that the run used."),
    ] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this check. May be repeated.")
    ] = None,
    sample: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this sample. May be repeated.")
    ] = None,
    object: Annotated[str | None, typer.Option(metavar="NAME", help="Only this object.")] = None,
    invalid: Annotated[
        bool, typer.Option("--invalid", help="The change really did alter these samples' label.")
    ] = False,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why, for whoever reviews the file.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Add nothing; remove gaps that are no longer found.")
    ] = False,
    other_terms: Annotated[
        bool,
        typer.Option(
            "--other-terms",
            help="With --prune: also remove entries for another change, region or expectation.",
        ),
    ] = False,
) -> int:
    """Accept a run's gaps into a baseline file, so that only new ones fail."""
    from gapsight.data.listing import some_of
    from gapsight.workflows.accept import accept as accept_run

    files, left_over = accept_run(
        folder,
        baseline,
        checks=check or (),
        samples=sample or (),
        object=object,
        invalid=invalid,
        note=note,
        prune=prune,
        other_terms=other_terms,
    )
    if left_over:
        names = some_of([one.relative_to(folder).as_posix() for one in left_over])
        say(f"Left out, as pytest's latest invocation did not run them: {names}.")
    for done in files:
        edits = ", ".join(f"{count:,} {edit}" for edit, count in done.edits.items() if count)
        say(f"{done.file}: {edits or 'nothing to change'}.")
        for name, count in (+done.spared).items():
            say(
                f"Kept, as made for other terms of '{name}': {count:,}. If no other suite needs "
                "them, add --other-terms to remove them."
            )
        if not done.in_use:
            say("The run did not use this file. Name it in the suite's `baseline:` field.")
        if edits:
            say("Run the suite again to apply it. No search is redone.")
    return 0
