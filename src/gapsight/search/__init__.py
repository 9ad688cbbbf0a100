"""Searches for the worst image that a change allows."""

from gapsight.core.problem import Problem
from gapsight.search.auto import Auto
from gapsight.search.base import Search
from gapsight.search.bim import BIM
from gapsight.search.gradient import Gradient
from gapsight.search.sampling import Grid, Random

__all__ = ["BIM", "Auto", "Gradient", "Grid", "Problem", "Random", "Search"]
