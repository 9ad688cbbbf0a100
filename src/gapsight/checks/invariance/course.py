"""How a search got to its worst image: the score at each step, and a strip of pictures."""

from typing import Any

import torch

from gapsight.checks.invariance.album import Album
from gapsight.checks.invariance.hunt import Catch
from gapsight.checks.invariance.results import Outcome, Step
from gapsight.checks.invariance.trial import ChangeTrial
from gapsight.checks.invariance.verifying import pictures_at
from gapsight.core.trail import Try

_PICTURES_BETWEEN = 4


def course(
    trial: ChangeTrial, row: int, catch: Catch, before: Outcome, album: Album
) -> dict[str, Any]:
    """The `steps`, `strip` and `strip_steps` of a finding."""
    trail, case = catch.trail, trial.cases[row]
    if catch.worst is None or trail.worst is None:
        return {}
    start = Step(step=0, score=before.score, target_score=before.target_score)
    earlier = [(tried, at) for tried, at in trail.milestones.items if tried != trail.worst]
    picks = torch.linspace(0, len(earlier) - 1, min(len(earlier), _PICTURES_BETWEEN))
    shown = [earlier[round(pick)] for pick in picks.tolist()]
    images = [case.sample.image, catch.worst.picture.image]
    if shown:
        between = pictures_at(trial, [row] * len(shown), torch.stack([at for _, at in shown]))
        images[1:1] = [picture.image for picture in between]
    tries = {tried.step: tried for tried in (*trail.tries.items, trail.worst)}
    return {
        "steps": (start, *(_step(tries[step]) for step in sorted(tries))),
        "strip": album.save_strip(case.stem, images),
        "strip_steps": (start, *(_step(tried) for tried, _ in shown), _step(trail.worst)),
    }


def _step(tried: Try) -> Step:
    target = None if tried.target_score is None else round(tried.target_score, 5)
    return Step(step=tried.step, score=round(tried.score, 5), target_score=target)
