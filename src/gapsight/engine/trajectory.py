"""How a search got to its worst image: the score at each step, and a strip of pictures."""

from typing import Any

import torch

from gapsight.core.history import Query
from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.images import ImageWriter
from gapsight.engine.records import Outcome, Step
from gapsight.engine.searching import SearchResult
from gapsight.engine.verification import pictures_at

_PICTURES_BETWEEN = 4


def trajectory(
    evaluator: ChangeEvaluator, row: int, result: SearchResult, before: Outcome, writer: ImageWriter
) -> dict[str, Any]:
    """The `steps`, `strip` and `strip_steps` of a finding."""
    history, case = result.history, evaluator.cases[row]
    if result.worst is None or history.worst is None:
        return {}
    start = Step(step=0, score=before.score, target_score=before.target_score)
    earlier = [(tried, at) for tried, at in history.milestones.items if tried != history.worst]
    picks = torch.linspace(0, len(earlier) - 1, min(len(earlier), _PICTURES_BETWEEN))
    shown = [earlier[round(pick)] for pick in picks.tolist()]
    images = [case.sample.image, result.worst.picture.image]
    if shown:
        between = pictures_at(evaluator, [row] * len(shown), torch.stack([at for _, at in shown]))
        images[1:1] = [picture.image for picture in between]
    tries = {tried.step: tried for tried in (*history.tries.items, history.worst)}
    return {
        "steps": (start, *(_step(tries[step]) for step in sorted(tries))),
        "strip": writer.save_strip(case.stem, images),
        "strip_steps": (start, *(_step(tried) for tried, _ in shown), _step(history.worst)),
    }


def _step(tried: Query) -> Step:
    target = None if tried.target_score is None else round(tried.target_score, 5)
    return Step(step=tried.step, score=round(tried.score, 5), target_score=target)
