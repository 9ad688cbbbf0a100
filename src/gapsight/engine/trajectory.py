"""How a search got to its worst image: the score at each step, and a strip of pictures."""

from typing import NamedTuple

import torch

from gapsight.core.history import History, Query
from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.images import ImageWriter
from gapsight.engine.records import Outcome, Step
from gapsight.engine.verification import Verified

_PICTURES_BETWEEN = 4


class Trajectory(NamedTuple):
    steps: tuple[Step, ...]
    strip: str
    strip_steps: tuple[Step, ...]


def trajectory(
    evaluator: ChangeEvaluator,
    row: int,
    history: History,
    before: Outcome | None,
    worst: Verified | None,
    writer: ImageWriter,
) -> Trajectory | None:
    if before is None or worst is None or history.worst is None:
        return None
    case = evaluator.cases[row]
    start = Step(step=0, score=before.score, target_score=before.target_score)
    earlier = [(tried, at) for tried, at in history.milestones.items if tried != history.worst]
    picks = torch.linspace(0, len(earlier) - 1, min(len(earlier), _PICTURES_BETWEEN))
    shown = [earlier[round(pick)] for pick in picks.tolist()]
    between = evaluator.pictures((row, at) for _, at in shown)
    images = [case.sample.image, *(one.image for one in between), worst.picture.image]
    tries = {tried.step: tried for tried in (*history.tries.items, history.worst)}
    return Trajectory(
        (start, *(_step(tries[step]) for step in sorted(tries))),
        writer.save_strip(case.stem, images),
        (start, *(_step(tried) for tried, _ in shown), _step(history.worst)),
    )


def broken_share(history: History) -> float:
    tries = history.tries.items
    return sum(tried.broken for tried in tries) / max(len(tries), 1)


def _step(tried: Query) -> Step:
    target = None if tried.target_score is None else round(tried.target_score, 5)
    return Step(step=tried.step, score=round(tried.score, 5), target_score=target)
