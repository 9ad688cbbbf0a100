"""Expectations: what must stay true of the model's answer."""

from gapsight.expectations.base import Expectation
from gapsight.expectations.classes import KeepsLabel, StaysIn

__all__ = ["Expectation", "KeepsLabel", "StaysIn"]


def default_expectation(task: str) -> Expectation:
    """What must hold for a model of this task when the suite does not say."""
    defaults: dict[str, Expectation] = {"classification": KeepsLabel()}
    return defaults[task]
