"""Searches for the worst image that a change allows."""

from gapsight.core.problem import Evaluation, Problem
from gapsight.core.space import Bounds
from gapsight.search.auto import Auto
from gapsight.search.base import Search
from gapsight.search.bim import BIM
from gapsight.search.cma import CMA
from gapsight.search.cw import CW
from gapsight.search.fgsm import FGSM
from gapsight.search.gradient import Gradient
from gapsight.search.guided import Guided
from gapsight.search.jsma import JSMA
from gapsight.search.sampling import Grid, Random
from gapsight.search.square import Square

__all__ = [
    "BIM",
    "CMA",
    "CW",
    "FGSM",
    "JSMA",
    "Auto",
    "Bounds",
    "Evaluation",
    "Gradient",
    "Grid",
    "Guided",
    "Problem",
    "Random",
    "Search",
    "Square",
]
