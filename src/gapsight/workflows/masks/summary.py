"""What `gapsight masks` says when it is done."""

from pathlib import Path

from gapsight.data.listing import some_of
from gapsight.workflows.masks.making import PREVIEWS, Outcome


def summary(outcome: Outcome, out: Path, foreground: bool = False) -> str:
    count = len(outcome.made)
    lines = [f"Wrote {count} model-labelled mask{'' if count == 1 else 's'} to {out}."]
    if outcome.current:
        lines.append(f"Up to date already: {len(outcome.current)}.")
    if outcome.edited:
        lines.append(
            f"Kept your own or edited masks for {some_of(outcome.edited)}. "
            "--overwrite replaces them."
        )
    if outcome.skipped:
        lines.append(f"Skipped, as they are no images: {some_of(outcome.skipped)}.")
    if outcome.empty:
        what, remedy = (
            ("No clear foreground", "--class") if foreground else ("Nothing", "a lower --score")
        )
        lines.append(f"{what} was found in these. Try {remedy}, or --box or --point:")
        lines += [f"  {name}" for name in outcome.empty]
    if outcome.failed:
        lines.append("No mask could be made for these:")
        lines += [f"  {name}: {reason}" for name, reason in outcome.failed.items()]
    if outcome.made or outcome.current or outcome.edited:
        lines.append(
            f"Models make mistakes, so review the previews in {out / PREVIEWS}. "
            f"Then add this to the suite's data:\n  masks: {{NAME: {out}}}"
        )
    return "\n".join(lines)
