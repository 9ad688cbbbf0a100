"""Look for shortcuts again, since removing one can feed another (Li et al. 2023)."""

from collections import Counter
from collections.abc import Callable, Sequence

from gapsight.checks import Shortcuts
from gapsight.checks.shortcuts.results import ShortcutsResult
from gapsight.core.errors import InputError
from gapsight.cues.versions import StatedCue
from gapsight.data import Data
from gapsight.runner import Results, Suite
from gapsight.runner.suite_cues import baseline_file
from gapsight.workflows.retrain.results import Rediscovery

_ENOUGH_PER_CLASS = 60


def rediscovered(
    repaired: Suite,
    cues: Sequence[StatedCue],
    held_out: Data,
    training: Data,
    run: Callable[[Suite], Results],
) -> Rediscovery:
    """`repaired` is the user's suite with the new weights."""
    families = tuple(dict.fromkeys(family for cue in cues for family in cue.families))
    own = (check for check in repaired.checks if isinstance(check, Shortcuts))
    check = next(own, Shortcuts(name="shortcuts", families=families))
    enough = min(Counter(held_out.row_labels()).values()) >= _ENOUGH_PER_CLASS
    data = held_out if enough else training
    fields = {
        "data": data,
        "checks": (check,),
        "baseline": baseline_file(repaired),
        "seed": repaired.seed,
    }
    try:
        result = run(Suite(model=repaired.model, **fields))[check.name]
    except InputError as error:  # Such as too few photos. The repair stands without it.
        return Rediscovery(
            status="inconclusive", sentences=(f"It could not run. {error}",), ran=False
        )
    assert isinstance(result, ShortcutsResult)
    trained = {cue.id for cue in cues}
    found = [cue for cue in result.cues if cue.is_suspect() and cue.review is None]
    sentences = [
        result.summary,
        *(
            f"{'Still there' if cue.id in trained else 'Not in the suite'}: {cue.sentence}"
            for cue in found
        ),
    ]
    if not enough:
        sentences.append(
            f"With fewer than {_ENOUGH_PER_CLASS} test photos of a class, it looked at photos "
            "that were trained on too, which flatters the model."
        )
    return Rediscovery(status=result.status, sentences=tuple(sentences))
