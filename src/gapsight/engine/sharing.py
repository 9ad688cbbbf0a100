"""One prediction serves every claim on an image: each picture is judged for all its objects."""

import math
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from gapsight.changes import Change
from gapsight.core.claim import Assessment
from gapsight.core.history import Query
from gapsight.core.problem import SLACK, WIDE, Problem
from gapsight.engine.cache import content_key
from gapsight.engine.cases import Case, group_by, scene_of
from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.prediction import Oracle
from gapsight.models import Model

# A larger table of points leaves the cache, and is mapped afresh from the system at every step.
_NUMBERS_PER_THREAD = 1_500_000
# What one image's objects may take together. It is fixed, so that no finding depends on threads.
_NUMBERS_PER_IMAGE = 12_000_000
_MOST_KNOWN = 20_000


class SharingEvaluator(ChangeEvaluator):
    """A point that was tried for one claim on an image is known for all the others."""

    def __init__(self, change: Change, cases: Sequence[Case], oracle: Oracle, model: Model) -> None:
        super().__init__(change, cases, oracle, model)
        alike = group_by(case.picture_key for case in cases)
        self._siblings = {row: rows for rows in alike for row in rows}
        self._shares = len(alike) < len(cases)
        self._known: dict[tuple[int, Hashable], Assessment] = {}
        self._worst: dict[int, tuple[Query, Tensor]] = {}
        self._problem: Problem | None = None

    def __call__(self, rows: Tensor, points: Tensor) -> Assessment:
        if not self._shares:
            return super().__call__(rows, points)
        if len(self._known) > _MOST_KNOWN:
            self._known.clear()
        listed = rows.tolist()
        keys = [self._key(row, point) for row, point in zip(listed, points, strict=True)]
        # A gradient belongs to one row's point, so that pass cannot be spared.
        sloped = points.requires_grad
        new = [[k] for k in range(len(keys))] if sloped else group_by(keys)
        new_at = [same[0] for same in new if sloped or keys[same[0]] not in self._known]
        own = self._try([listed[k] for k in new_at], points[new_at]) if new_at else []
        if sloped:
            return Assessment.join(own)
        return Assessment.join(
            [
                self._known[key].take(self._siblings[row].index(row))
                for row, key in zip(listed, keys, strict=True)
            ]
        )

    def watch(self, problem: Problem) -> None:
        """From now on, what one row of `problem` tries counts for its siblings too."""
        self._problem, self._worst = problem, {}

    def share_worst(self, problem: Problem) -> None:
        """Give each row the worst picture that any search of its image tried."""
        for row, (query, point) in self._worst.items():
            history = problem.histories[row]
            if query.is_worse_than(history.worst) and (
                problem.keeps_worst or not (history.worst and history.worst.broken)
            ):
                history.keep(query, point)
        self._problem = None

    def _key(self, row: int, point: Tensor) -> tuple[int, Hashable]:
        return self._siblings[row][0], content_key(point)

    def _try(self, rows: list[int], points: Tensor) -> list[Assessment]:
        """Judge each point for every sibling of its row. Gives the rows' own assessments."""
        own: dict[int, Assessment] = {}
        for positions, outputs, motion in self.outputs(self.render(rows, points)):
            for k, position in enumerate(positions):
                row, siblings = rows[position], self._siblings[rows[position]]
                output, moved = outputs[k : k + 1], None if motion is None else motion[k : k + 1]
                parts = [
                    self.expect.assess(
                        output if other == row else output.detach(), [self.claims[other]], moved
                    )
                    for other in siblings
                ]
                own[position] = parts[siblings.index(row)]
                every = Assessment.join([part.detach() for part in parts])
                self._known[self._key(row, points[position])] = every
                self._offer(row, points[position], every)
        return [own[position] for position in range(len(rows))]

    def _offer(self, row: int, point: Tensor, every: Assessment) -> None:
        table = torch.stack([every.loss, every.margin, every.score], 1).tolist()
        kept = point.detach().clone()
        for other, (loss, margin, score) in zip(self._siblings[row], table, strict=True):
            self.altered[other] |= self.altered[row]
            if self._problem is None or other == row or not math.isfinite(loss + margin):
                continue
            query = Query(max(1, self._problem.histories[other].queries), loss, margin, score, None)
            if query.is_worse_than(self._worst[other][0] if other in self._worst else None):
                self._worst[other] = query, kept
            if self._problem.until == "broken" and margin < -SLACK:
                self._problem.stop(torch.tensor([other]), "goal")


def search_groups(change: Change, cases: Sequence[Case], model: Model) -> list[list[int]]:
    """Positions in `cases`: all at once, but few at a time if a CPU must change every pixel."""
    sizes = [case.sample.image.numel() for case in cases]
    largest = cases[sizes.index(max(sizes))]
    numbers = change.space(scene_of([largest], model)).size
    if model.device.type != "cpu" or numbers <= WIDE:
        return [list(range(len(cases)))]
    room = _NUMBERS_PER_THREAD * torch.get_num_threads()
    found: list[list[int]] = [[]]
    # Smallest first, since every point is padded to the widest of its group.
    for siblings in sorted(group_by(c.picture_key for c in cases), key=lambda own: sizes[own[0]]):
        width = numbers * sizes[siblings[0]] / max(sizes)
        most = max(1, int(_NUMBERS_PER_IMAGE / width))
        for first in range(0, len(siblings), most):
            together = siblings[first : first + most]
            if found[-1] and (first or (len(found[-1]) + len(together)) * width > room):
                found.append([])
            found[-1] += together
    return found
