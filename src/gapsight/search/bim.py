"""The basic iterative method: repeated FGSM, as Vietz et al. use it."""

from typing import ClassVar, Literal

import torch

from gapsight.core.fields import Intensity
from gapsight.core.problem import Problem
from gapsight.search.base import Search, Steps
from gapsight.search.slopes import is_dead

_PATIENCE = 10


class BIM(Search):
    """Steps of one size along the gradient's sign, from the unchanged image."""

    kind: Literal["bim"] = "bim"
    steps: Steps = 15
    step_size: Intensity | None = None
    """In the parameters' own units. For `pixels`, by default half of `epsilon` or 16/255."""

    needs_gradients: ClassVar[bool] = True

    def run(self, problem: Problem) -> None:
        rows = problem.active()
        points, seen = problem.start(rows, gradient=True)
        lowest, stale = seen.loss, torch.zeros_like(seen.loss)
        while True:
            assert seen.gradient is not None
            problem.stop(rows[is_dead(problem, rows, seen.gradient)], "no_gradient")
            problem.stop(rows[(stale >= _PATIENCE).cpu()], "plateau")
            going = torch.isin(rows, problem.active())
            if not going.any():
                return
            rows, lowest, stale = rows[going], lowest[going], stale[going]
            size = self.step_size or problem.bounds.stride[rows] / 2
            points = problem.bounds.clamp(rows, points[going] - size * seen.gradient[going].sign())
            seen = problem.evaluate(rows, points, gradient=True)
            stale = (stale + 1) * (seen.loss >= lowest)
            lowest = lowest.minimum(seen.loss)
