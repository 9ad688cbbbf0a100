"""Search on copies of the size that the model sees. The verdict still comes from the full image."""

from dataclasses import replace

from gapsight.core.sample import Sample
from gapsight.engine.plan import OnProgress, Plan, Searched
from gapsight.engine.sharing import SharingEvaluator
from gapsight.engine.verification import Verified
from gapsight.models import Model
from gapsight.models.resampling import Axis, resample

_WORTH_IT = 1.25
"""The least ratio of an image's short side to the model's."""


def explore_downscaled(
    plan: Plan, full: SharingEvaluator, on_progress: OnProgress | None = None
) -> list[Searched]:
    """As `plan.explore`, with the worst points restated for the images of `full`."""
    samples = {id(case.sample): case.sample for case in full.cases}
    copies = {key: _downscaled(sample, full.model) for key, sample in samples.items()}
    cases = [replace(case, sample=copies[id(case.sample)]) for case in full.cases]
    small = plan.evaluator(cases, full.oracle)
    if [space.size for space in small.spaces] != [space.size for space in full.spaces]:
        small = full  # Its points are pictures, and fit one size only.
    searched = plan.explore(small, plan.search.until, on_progress)
    full.altered = small.altered
    for row, one in enumerate(searched):
        history, lower, upper = one.history, small.bounds.lower[row], small.bounds.upper[row]
        if history.worst_point is not None:
            # Some bounds are in pixels, so a point keeps its place between them.
            shares = ((history.worst_point - lower) / (upper - lower)).nan_to_num(0, 0, 0)
            same = (lower == full.bounds.lower[row]) & (upper == full.bounds.upper[row])
            moved = full.bounds.lower[row].lerp(full.bounds.upper[row], shares)
            history.worst_point = history.worst_point.where(same, moved)
            history.milestones.items.clear()
    return searched


def defer_to(verified: Verified, searched: Searched) -> None:
    """A copy may break where the full image holds. That is no doubt about the full image."""
    history, outcome = searched.history, verified.outcome
    if history.worst is not None and outcome is not None:
        history.worst = history.worst._replace(margin=outcome.margin, score=outcome.score)


def _downscaled(sample: Sample, model: Model) -> Sample:
    steps, short = model.preprocessing, min(sample.size)
    if steps.input_side is None or short < _WORTH_IT * steps.input_side:
        return sample
    height, width = (int(steps.input_side * side / short) for side in sample.size)
    if steps.input_size((height, width)) != steps.input_size(sample.size):
        return sample
    rows, columns = (
        Axis(side, length, 0, length, steps.interpolation)
        for side, length in zip(sample.size, (height, width), strict=True)
    )
    image = resample(sample.image[None], rows, columns, sample.levels)[0]
    full_size = sample.full_size or sample.size
    return replace(sample, image=image, masks={}, objects=(), full_size=full_size)
