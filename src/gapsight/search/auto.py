"""The default: a search chosen to fit the change and the model."""

import math
from typing import Literal

from gapsight.core.problem import Problem
from gapsight.search.base import Search, SearchSetup
from gapsight.search.cma import CMA, MOST_PARAMETERS
from gapsight.search.gradient import SMALL_SPACE, Gradient
from gapsight.search.sampling import Grid, Random
from gapsight.search.square import Square


class Auto(Search):
    """Every option if there are few, else gradients if there are some, else `cma` or `square`."""

    kind: Literal["auto"] = "auto"

    def fit(self, setup: SearchSetup) -> Search:
        counts = (one.count or math.inf for one in setup.space.ranges.values())
        scalars = all(one.size == 1 for one in setup.space.ranges.values())
        if scalars and math.prod(counts) <= self.steps:
            return self._as(Grid)
        return self.fallback(setup) if setup.no_gradient else self._as(Gradient)

    def fallback(self, setup: SearchSetup) -> Search:
        size = setup.space.free_size
        if setup.space.has_picture and size > SMALL_SPACE:
            return self._as(Square)
        return self._as(CMA if size <= MOST_PARAMETERS else Random)

    def run(self, problem: Problem) -> None:
        raise TypeError("`auto` only chooses a search. Run the one that `fit` returns.")

    def _as(self, search: type[Search]) -> Search:
        return search(**{name: getattr(self, name) for name in self.model_fields_set - {"kind"}})
