"""What gradient searches share."""

import torch
from torch import Tensor

from gapsight.core.problem import Problem


def is_dead(problem: Problem, rows: Tensor, gradient: Tensor) -> Tensor:
    """Which rows have no slope along any parameter that may move. On the CPU, to index `rows`."""
    free = problem.bounds.free
    sloped = [(gradient[own].ne(0) & free[place]).any(1) for own, place in problem.pieces(rows)]
    return ~torch.cat(sloped).cpu()
