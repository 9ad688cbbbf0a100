"""Search on copies of the size that the model sees. A gap still comes from the full image."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace

import torch
from torch import Tensor

from gapsight.core.history import Query
from gapsight.core.sample import Downscaled, Sample
from gapsight.core.scene import Scene
from gapsight.engine.cases import Picture
from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.plan import Searched, worst_points
from gapsight.engine.records import Outcome
from gapsight.engine.sharing import SharingEvaluator
from gapsight.engine.verification import Verified, verify
from gapsight.models import Model
from gapsight.models.resampling import OPENCV, Axis, resample

_WORTH_IT = 1.25
"""The least ratio of an image's short side to the model's."""
_CLEAR = 0.8
"""A copy that keeps this share of the unchanged image's margin is far from a gap."""


class DownscaledEvaluator(SharingEvaluator):
    """Takes points for the full images, and renders them on the copies."""

    def __init__(self, full: SharingEvaluator, copies: ChangeEvaluator) -> None:
        vars(self).update(vars(full))  # Its own set-up would copy every full image once more.
        self.copies, self.altered, self._scenes = copies, copies.altered, copies._scenes
        self._known = {}

    def render(self, rows: Sequence[int], points: Tensor) -> Iterator[tuple[list[int], Scene]]:
        # Some bounds are in pixels, so a point keeps its place between them.
        full, small, at = self.bounds, self.copies.bounds, list(rows)
        same = (full.lower[at] == small.lower[at]) & (full.upper[at] == small.upper[at])
        shares = (points - full.lower[at]) / (full.upper[at] - full.lower[at]).clamp(min=1e-12)
        return self.copies.render(rows, points.where(same, small.at(torch.tensor(at), shares)))

    def pictures(self, points: Iterable[tuple[int, Tensor]]) -> list[Picture]:
        """Of the copies, so they only serve expectations that ask for no place."""
        pairs = list(points)
        made = zip(pairs, super().pictures(pairs), strict=True)
        return [Picture(self.copies.cases[row], one.image) for (row, _), one in made]


def downscaled(full: SharingEvaluator) -> SharingEvaluator:
    """An evaluator on copies, or `full` itself if they would not do."""
    samples = {id(case.sample): case.sample for case in full.cases}
    copies = {key: _copy(sample, full.model) for key, sample in samples.items()}
    if all(copies[key] is sample for key, sample in samples.items()):
        return full
    cases = [replace(case, sample=copies[id(case.sample)]) for case in full.cases]
    small = ChangeEvaluator(full.change, cases, full.oracle, full.model)
    if [space.size for space in small.spaces] != [space.size for space in full.spaces]:
        return full  # Its points are pictures, and fit one size only.
    return DownscaledEvaluator(full, small)


def far_from_gaps(
    copies: SharingEvaluator, searched: Sequence[Searched], befores: Mapping[int, Outcome]
) -> dict[int, Verified]:
    """Of the rows in `befores`, those that the user's model holds so clearly on the copy that the
    full image need not be rendered."""

    def is_far(row: int, worst: Query | Outcome | None) -> bool:
        return row in befores and worst is not None and worst.margin > _CLEAR * befores[row].margin

    points = worst_points(searched).items()
    far = {row: point for row, point in points if is_far(row, searched[row].history.worst)}
    return {row: one for row, one in verify(copies, far, None).items() if is_far(row, one.outcome)}


def defer_to(verified: Verified, searched: Searched) -> None:
    """A copy may break where the full image holds. That is no doubt about the full image."""
    history, outcome = searched.history, verified.outcome
    if history.worst is not None and outcome is not None:
        history.worst = history.worst._replace(margin=outcome.margin, score=outcome.score)


def _copy(sample: Sample, model: Model) -> Sample:
    steps, short = model.preprocessing, min(sample.size)
    if steps.input_side is None or short < _WORTH_IT * steps.input_side:
        return sample
    # Without antialiasing, the model sees fine detail that a change acts on and a copy lacks.
    if steps.interpolation in (OPENCV, "nearest") or not steps.faithful:
        return sample
    height, width = (int(steps.input_side * side / short) for side in sample.size)
    if steps.input_size((height, width)) != steps.input_size(sample.size):
        return sample
    rows, columns = (
        Axis(side, length, 0, length, steps.interpolation)
        for side, length in zip(sample.size, (height, width), strict=True)
    )
    own = {field.name: getattr(sample, field.name) for field in fields(Sample)}
    own |= {"masks": {}, "objects": (), "full_size": sample.full_size or sample.size}
    own["image"] = resample(sample.image[None], rows, columns, sample.levels)[0]
    return Downscaled(**own, source_size=sample.size)
