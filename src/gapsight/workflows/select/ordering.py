"""Orders of inputs, and how soon an order meets the faults."""

from collections.abc import Sequence

import numpy as np

from gapsight.coverage.activations import Array


def deep_gini(probabilities: Array) -> Array:
    """The chance that two draws from each row's classes differ (Feng et al. 2020)."""
    impurity: Array = 1 - np.square(probabilities, dtype=np.float64).sum(1)
    return impurity


def apfd(is_fault: Sequence[bool] | Array) -> float:
    """The average percentage of faults detected, for inputs in this order. Chance gives 0.5."""
    places, count = np.flatnonzero(is_fault) + 1, len(is_fault)
    return float(1 - places.mean() / count + 1 / (2 * count))
