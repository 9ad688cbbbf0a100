"""Whether a search that met a flat loss had nothing to find, or could not see.

A model that ignores a region gives a flat loss, and so does one whose outputs are one-hot, rounded
or saturated. Only the first answers a faint change of the whole image with a faint change.
"""

from collections.abc import Sequence

import torch

from gapsight.core.problem import Problem
from gapsight.core.streams import stream
from gapsight.engine.cases import Case, Picture
from gapsight.engine.prediction import Oracle
from gapsight.search import Grid, Guided, Random, Search

# Among so few numbers, corners and even draws are a fair test without any signal.
_FEW_NUMBERS = 16
_PROBES = 6
_FAINT = 2 / 255


def blind_rows(
    problem: Problem, searches: Sequence[Search], cases: Sequence[Case], oracle: Oracle
) -> set[int]:
    """The rows whose search ended without a gap where it needed a loss to follow, and had none."""
    rows = [row for row, search in enumerate(searches) if _met_a_flat_loss(problem, row, search)]
    if not rows:
        return set()
    losses = [oracle.assess([_probe(cases[row], k) for row in rows]).loss for k in range(_PROBES)]
    by_row = zip(rows, torch.stack(losses, 1).tolist(), strict=True)
    # One pair may agree by chance.
    return {row for row, own in by_row if len(set(own)) < _PROBES - 1}


def _met_a_flat_loss(problem: Problem, row: int, search: Search) -> bool:
    history = problem.histories[row]
    if history.worst is None or history.worst.broken or history.stopped == "no_gradient":
        return False
    if history.stopped != "plateau" and problem.bounds.free[row].count_nonzero() <= _FEW_NUMBERS:
        return False
    return history.resumed or (history.flat and not isinstance(search, Grid | Guided | Random))


def _probe(case: Case, number: int) -> Picture:
    """The image under faint noise, and a faint colour cast, since noise alone may average out."""
    image, generator = case.sample.image.cpu(), stream(case.seed, "faint change", number)
    noise = torch.rand(image.shape, generator=generator)
    cast = torch.rand(len(image), 1, 1, generator=generator)
    return Picture(case, (image + _FAINT * (noise + cast - 1)).clamp(0, 1))
