"""`gapsight accept`."""

from pathlib import Path
from typing import Annotated

import typer

from gapsight.core.errors import InputError
from gapsight.report.console import say


def accept(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A finished run, or a folder of them.")
    ] = Path("gapsight-out"),
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The file to write. By default, the run's baseline."),
    ] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this check. May be repeated.")
    ] = None,
    sample: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this sample. May be repeated.")
    ] = None,
    object: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this object, such as 'car 2'.")
    ] = None,
    gaps: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Accept these gaps. The report writes this from marks."),
    ] = None,
    invalid_gaps: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Mark these gaps invalid, likewise.")
    ] = None,
    cue: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Only this cue, by its id in the report. May be repeated."),
    ] = None,
    invalid: Annotated[
        bool,
        typer.Option("--invalid", help="Mark these samples: the change did alter their label."),
    ] = False,
    rightly_used: Annotated[
        bool, typer.Option("--rightly-used", help="Mark these cues: the model should use them.")
    ] = False,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your reason, to store with the entries.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Add nothing; remove what is no longer found.")
    ] = False,
    other_terms: Annotated[
        bool,
        typer.Option(
            "--other-terms",
            help="With --prune: also remove entries for another change, region or expectation.",
        ),
    ] = False,
) -> int:
    """Accept a run's gaps and shortcuts into a baseline file, so that only new ones fail."""
    from gapsight.data.listing import some_of
    from gapsight.workflows.accept import accept as accept_run

    files, left_over = accept_run(
        folder,
        baseline,
        checks=check or (),
        samples=sample or (),
        object=object,
        gaps=_ids(gaps),
        invalid_gaps=_ids(invalid_gaps),
        cues=cue or (),
        invalid=invalid,
        rightly_used=rightly_used,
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
            how = (
                "to `discover` as --baseline"
                if done.discovery
                else "in the suite's `baseline:` field"
            )
            say(f"The run did not use this file. Name it {how}.")
        if edits and done.discovery:
            say(
                f"Run `gapsight discover` again with --out {done.discovery} to apply it, and to "
                "write its suite anew. Finished work is reused."
            )
        elif edits:
            say("Run the suite again to apply it. No search is redone.")
    return 0


def _ids(given: list[str] | None) -> list[str]:
    ids = [word for words in given or () for word in words.lower().replace(",", " ").split()]
    if given and not ids:  # Or an empty variable in a script would accept every gap.
        raise InputError("--gaps and --invalid-gaps each need at least one id.")
    return ids
