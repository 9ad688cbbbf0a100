"""What gradient searches share."""

import torch
from torch import Tensor

from gapsight.core.problem import Problem

# Behind a saturated softmax, what is left of a gradient has underflowed in most places.
_VANISHED = 1e-25


def is_dead(problem: Problem, rows: Tensor, gradient: Tensor) -> Tensor:
    """Which rows have no slope along any parameter that may move. On the CPU, to index `rows`."""
    free = problem.bounds.free
    steepest = [
        gradient[own].abs().mul_(free[place]).amax(1) for own, place in problem.pieces(rows)
    ]
    return (torch.cat(steepest) < _VANISHED).cpu()
