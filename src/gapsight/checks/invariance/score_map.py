"""Choose the parameters that a score depends on most, to draw a map over."""

import torch
from torch import Tensor

from gapsight.checks.invariance.results import ScoreMap
from gapsight.core.space import Space

_BINS = 5


def score_map(
    space: Space, points: Tensor, scores: Tensor, broken: Tensor, worst: Tensor
) -> ScoreMap | None:
    """None if the change has no single numbers to place its draws by."""
    usable = scores.isfinite()
    params = space.unpack(torch.cat([points[usable], worst[None]]))
    scores = scores[usable]
    names = [name for name, one in space.ranges.items() if one.size == 1 and one.count != 1]
    if not names or len(scores) == 0:
        return None
    axes = sorted(names, key=lambda name: -_explained(params[name].flatten()[:-1], scores))[:2]
    columns = torch.stack([params[name].flatten() for name in axes], 1).tolist()
    *places, worst_place = (tuple(round(value, 4) for value in place) for place in columns)
    return ScoreMap(
        axes=tuple(axes),
        places=tuple(places),
        scores=tuple(round(score, 4) for score in scores.tolist()),
        broken=tuple(broken[usable].tolist()),
        worst=worst_place,
    )


def _explained(values: Tensor, scores: Tensor) -> float:
    """The variance between bins of a parameter, which also sees a dip in the middle."""
    bins = scores[values.argsort()].chunk(_BINS)
    return sum(len(part) * float(part.mean() - scores.mean()) ** 2 for part in bins)
