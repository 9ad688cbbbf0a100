"""The default: a search chosen to fit the change and the model."""

from typing import Literal

from gapsight.core.problem import Problem
from gapsight.search.base import Search, Terrain
from gapsight.search.gradient import Gradient
from gapsight.search.sampling import Random


class Auto(Search):
    """Gradients where there are some, else a search that needs none."""

    kind: Literal["auto"] = "auto"

    def fit(self, terrain: Terrain) -> Search:
        chosen = self.fallback(terrain) if terrain.no_gradient else self._as(Gradient)
        return chosen.fit(terrain)

    def fallback(self, terrain: Terrain) -> Search:
        return self._as(Random)

    def run(self, problem: Problem) -> None:
        raise TypeError("`auto` only chooses a search. Run the one that `fit` returns.")

    def _as(self, search: type[Search]) -> Search:
        return search(**{name: getattr(self, name) for name in self.model_fields_set - {"kind"}})
