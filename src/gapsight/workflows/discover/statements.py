"""States each shortcut as ordinary invariance checks."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gapsight.checks import Invariance
from gapsight.checks.shortcuts.results import Cue, Effect, ShortcutsResult, least_effect
from gapsight.core.hashing import digest_path
from gapsight.cues.base import Edit
from gapsight.cues.stated import AboutCue, CueFile
from gapsight.cues.stored import loaded, stored
from gapsight.data import Data
from gapsight.expectations import KeepsLabel, NotDrawnTo
from gapsight.models import Model
from gapsight.search import Grid

_SHARE_ALLOWED = 0.35
"""Of the photos that may pass the bound. With the shortcut most do, and without it few."""
_MOST_RIVALS = 20
_SAMPLES = 200


def checks_for(result: ShortcutsResult, model: Model, data: Data, folder: Path) -> list[Invariance]:
    wrongly_used = (cue for cue in result.cues if cue.review != "rightly_used")
    shortcuts = (cue for cue in wrongly_used if cue.verdict == "shortcut")
    return [check for cue in shortcuts for check in _checks(cue, result, model, data, folder)]


def _checks(
    cue: Cue, result: ShortcutsResult, model: Model, data: Data, folder: Path
) -> Iterator[Invariance]:
    assert cue.put_in is not None
    assert cue.label is not None
    candidate = loaded(_copied(cue.recipe, folder, cue.id), folder)
    recipe = stored(candidate, folder / "cues")
    described = CueFile(name=cue.name, label=cue.label, families=result.families, recipe=recipe)
    file = described.save(folder / "cues", cue.id)
    bound = max(0.1, round(cue.put_in.pull.value / 2, 1))
    # Among few classes, any damage to the true one lifts the others, so a gap must be a flip too.
    only_flips = cue.put_in.top == 1

    def allowed(effect: Effect, adding: bool) -> float:
        if not only_flips:
            return _SHARE_ALLOWED
        least = least_effect(result.min_effect, adding)
        return effect.turned.value / 2 if effect.net.value >= least else least

    yield _check(
        candidate.adding,
        data,
        name=f"{cue.id}-put-in",
        cue=AboutCue(id=cue.id, edit="put_in", file=file),
        statement=f"{cue.name} must not draw other photos toward {cue.toward}.",
        expect=NotDrawnTo(classes=(cue.label,), max_rise=bound, only_flips=only_flips),
        except_classes=(cue.label,) if cue.occurrence else None,
        allow_gaps=round(allowed(cue.put_in, adding=True), 2),
    )
    if not (candidate.removing and cue.taken_out and cue.occurrence):
        return
    own = model.labels.find(cue.label)
    rivals = tuple(model.labels.spelling(k) for k in range(len(model.labels)) if k not in own)
    bound = max(bound, round(cue.taken_out.pull.value / 2, 1))
    # A part's region is empty in photos that lack it, and those are not counted.
    carrying = 1 if cue.family == "part" else cue.occurrence.inside.value
    few = len(rivals) <= _MOST_RIVALS
    yield _check(
        candidate.removing,
        data,
        name=f"{cue.id}-taken-out",
        cue=AboutCue(id=cue.id, edit="taken_out", file=file),
        statement=f"{cue.name} must not be needed to know {cue.toward}.",
        expect=NotDrawnTo(classes=rivals, max_rise=bound, only_flips=True) if few else KeepsLabel(),
        classes=(cue.label,),
        allow_gaps=round(min(1, allowed(cue.taken_out, adding=False)) * max(carrying, 0.5), 2),
    )


def _check(edit: Edit, data: Data, **fields: Any) -> Invariance:
    return Invariance(
        change=edit.change,
        region=edit.region,
        search=Grid(steps=2),
        evidence=False,
        samples=_SAMPLES if len(data) > _SAMPLES else None,
        allow_inconclusive=0.9 if edit.region else 0.5,
        **fields,
    )


def _copied(value: Any, folder: Path, cue: str) -> Any:
    """A recipe whose pictures lie in `cues/`, as the next run in this folder clears `details/`.

    They are named by their content, so nothing that an earlier suite names is overwritten.
    """
    if isinstance(value, dict):
        return {key: _copied(one, folder, cue) for key, one in value.items()}
    if not (isinstance(value, str) and value.startswith("details/")):
        return value
    source = folder / value
    copy = Path("cues", f"{cue}-{digest_path(source)[:8]}", source.name)
    (folder / copy).parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, folder / copy, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, folder / copy)
    return copy.as_posix()
