"""The fast gradient sign method (Goodfellow, Shlens and Szegedy, 2015)."""

from typing import ClassVar, Literal

import torch

from gapsight.core.errors import InputError
from gapsight.core.fields import Intensity
from gapsight.core.problem import Problem
from gapsight.search.base import Search, SearchSetup, Steps
from gapsight.search.slopes import is_dead


class FGSM(Search):
    """One step along the gradient's sign, from the unchanged image."""

    kind: Literal["fgsm"] = "fgsm"
    steps: Steps = 1
    step_size: Intensity | None = None
    """In the parameters' own units. By default, all the way to each bound: `epsilon`."""

    needs_gradients: ClassVar[bool] = True

    def fit(self, setup: SearchSetup) -> Search:
        super().fit(setup)
        bounds = setup.space.bounds(1, torch.device("cpu"))
        starts_unchanged = bounds.unchanged.clamp(bounds.lower, bounds.upper) == bounds.unchanged
        if self.steps > 1 or starts_unchanged.all():
            return self
        if "steps" in self.model_fields_set:
            message = f"With '{setup.change}', the starting image costs a step too. Give 2."
            raise InputError(message, ("steps",))
        return self.model_copy(update={"steps": 2})

    def run(self, problem: Problem) -> None:
        rows = problem.active()
        points, seen = problem.start(rows, gradient=True)
        assert seen.gradient is not None
        problem.stop(rows[is_dead(problem, rows, seen.gradient)], "no_gradient")
        going = torch.isin(rows, problem.active())
        if going.any():
            rows, bounds = rows[going], problem.bounds
            size = self.step_size or bounds.upper[rows] - bounds.lower[rows]
            stepped = points[going] - size * seen.gradient[going].sign()
            problem.evaluate(rows, bounds.clamp(rows, stepped))
            problem.stop(rows, "exhausted")
