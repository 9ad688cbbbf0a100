"""Kinds of training photo, and how many of the tests are of each kind."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gapsight.coverage import Activations
from gapsight.coverage.activations import Array

_MOST_CLUSTERS = 24
_CHANCE = 0.02


@dataclass(frozen=True, eq=False)
class Group:
    members: Array
    """Positions among the training photos."""
    tests: int
    rare: bool
    """Whether the tests have under half of their share, by more than chance."""
    label: str | None = None
    """For the photos of one label. The others are clusters."""


def rare_labels(training: Sequence[str], tests: Sequence[str]) -> list[Group]:
    """The labels that the tests lack, the most frequent first."""
    names, tested = np.array(training), Counter(tests)
    return [
        Group(np.flatnonzero(names == label), tested[label], True, label)
        for label, count in Counter(training).most_common()
        if _is_rare(count, len(training), tested[label], len(tests))
    ]


def clusters(training: Activations, tests: Activations) -> list[Group]:
    """Photos that look alike to the model.

    Both sets are clustered together. Clusters of the training photos alone would fit those more
    closely than any others, and so make the tests seem to avoid some.
    """
    from sklearn.cluster import KMeans

    layout = training.layout
    layers = dict.fromkeys([layout.traced(), layout.layers[-1].name])
    points = np.hstack(
        [_directions(np.vstack([training.of_layer(x), tests.of_layer(x)])) for x in layers]
    )
    distinct = len(np.unique(points.sum(1).round(5)))
    count = min(_MOST_CLUSTERS, round(math.sqrt(len(training) / 2)), distinct)
    found = KMeans(count, n_init=3, random_state=0).fit_predict(points)
    ours, tested = found[: len(training)], Counter(found[len(training) :].tolist())
    return [
        Group(members, tested[k], _is_rare(len(members), len(training), tested[k], len(tests)))
        for k in range(count)
        if len(members := np.flatnonzero(ours == k))
    ]


def _directions(values: Array) -> Array:
    centred = values - values.mean(0, dtype=np.float64)
    unit: Array = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-30)
    return unit


def _is_rare(training: int, all_training: int, tests: int, all_tests: int) -> bool:
    """By Fisher's exact test."""
    from scipy.stats import hypergeom

    if 2 * tests * all_training >= training * all_tests:
        return False
    chance = hypergeom.cdf(tests, all_training + all_tests, training + tests, all_tests)
    return bool(chance < _CHANCE)
