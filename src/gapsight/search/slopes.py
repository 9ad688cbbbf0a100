"""What gradient searches share."""

from torch import Tensor

from gapsight.core.problem import Problem


def is_dead(problem: Problem, rows: Tensor, gradient: Tensor) -> Tensor:
    """Which rows have no slope along any parameter that may move. On the CPU, to index `rows`."""
    return ~(gradient.ne(0) & problem.bounds.free[rows]).any(1).cpu()
