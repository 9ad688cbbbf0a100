"""Whether a search that met a flat loss had nothing to find, or could not see.

A model that ignores a region gives a flat loss, and so does one whose outputs are one-hot, rounded
or saturated. Only the first answers a faint change of the whole image with a faint change.
"""

import torch

from gapsight.core.problem import Problem
from gapsight.core.streams import stream
from gapsight.engine.cases import Case, Picture
from gapsight.engine.prediction import Oracle
from gapsight.search import Grid, Guided, Random, Search
from gapsight.search.gradient import SMALL_SPACE

_PROBES = 6
_FAINT = 1 / 255


def was_blind(problem: Problem, row: int, search: Search, case: Case, oracle: Oracle) -> bool:
    """Whether `search` ended without a gap where it needed a loss to follow, and had none."""
    history = problem.histories[row]
    if history.worst is None or history.worst.broken or history.stopped == "no_gradient":
        return False
    if history.stopped != "plateau" and problem.bounds.free[row].count_nonzero() <= SMALL_SPACE:
        return False  # The whole budget, bounds and corners included, covers so small a space.
    follows_loss = not isinstance(search, Grid | Guided | Random)
    in_doubt = history.resumed or (follows_loss and history.flat)
    return in_doubt and not _is_graded(case, oracle)


def _is_graded(case: Case, oracle: Oracle) -> bool:
    """Whether faint changes of the whole image give losses that differ."""
    image, generator = case.sample.image.cpu(), stream(case.seed, "graded")
    probes = []
    for _ in range(_PROBES):
        # Noise alone would average out in a model that pools.
        noise, cast = (
            torch.rand(s, generator=generator) for s in (image.shape, (len(image), 1, 1))
        )
        probes.append(Picture(case, (image + 2 * _FAINT * (noise + cast - 1)).clamp(0, 1)))
    return len(oracle.assess(probes).loss.unique()) >= _PROBES - 1
