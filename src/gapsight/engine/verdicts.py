"""The rule that gives a search its verdict."""

from gapsight.engine.plan import Searched
from gapsight.engine.records import Verdict
from gapsight.engine.screening import NOT_FINITE
from gapsight.engine.verification import Verified

# The search's margin and the saved file's may differ by this much before one is in doubt.
_AGREEMENT = 0.02


def verdict_of(searched: Searched, worst: Verified | None) -> tuple[Verdict, str | None]:
    """The verdict, and the reason if it is `inconclusive`."""
    history, altered = searched.history, searched.altered
    if worst is not None and worst.broken:
        return "gap", None
    if history.unusable or (worst is not None and worst.outcome is None):
        reason = f"{NOT_FINITE} on {max(history.unusable, 1)} of the changed images."
    elif searched.obstacle:
        reason = searched.obstacle
    elif history.stopped == "no_gradient":
        reason = "The gradients are zero. Leave `search` out to get one that needs none."
    elif worst is None or worst.outcome is None or history.worst is None or not altered:
        reason = "The change left this image as it was, so nothing was tested."
    elif not worst.within_bounds:
        reason = "The saved image lies outside the change's bounds."
    elif history.worst.broken and (history.stopped == "goal" or worst.outcome.margin > _AGREEMENT):
        reason = "The search broke the expectation, but the saved image does not confirm it."
    else:
        return "no_gap_found", None
    return "inconclusive", reason
