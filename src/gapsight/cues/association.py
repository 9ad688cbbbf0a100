"""Whether something goes with a class, from scores in the class and outside it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import hypergeom

_FEWEST_CARRIERS = 4
_LEAST_DIFFERENCE = 0.2
_LEAST_RATIO = 2.5


@dataclass(frozen=True)
class Split:
    """The shares of photos, in the class and outside, that score above `threshold`."""

    threshold: float
    inside: float
    outside: float
    p_value: float
    """Optimistic, since the threshold was chosen to make it small."""


def fisher(inside: ArrayLike, of_inside: int, outside: ArrayLike, of_outside: int) -> np.ndarray:
    """Fisher's exact one-sided p-value that carriers are more frequent inside."""
    carriers = np.add(inside, outside)
    tail = hypergeom.sf(np.subtract(inside, 1), of_inside + of_outside, carriers, of_inside)
    return np.asarray(tail)


def best_split(inside: ArrayLike, outside: ArrayLike, most_p: float) -> Split | None:
    """The threshold that best tells the class, if any does. A third of a class is enough."""
    own, others = np.asarray(inside, float), np.asarray(outside, float)
    values = np.unique(np.concatenate([own, others]))
    cuts = (values[:-1] + values[1:]) / 2
    above, above_outside = ((scores > cuts[:, None]).sum(1) for scores in (own, others))
    share, share_outside = above / len(own), above_outside / len(others)
    fit = (
        (above >= _FEWEST_CARRIERS)
        & (share - share_outside >= _LEAST_DIFFERENCE)
        & (share >= _LEAST_RATIO * share_outside)
    )
    if not fit.any():
        return None
    p_values = fisher(above[fit], len(own), above_outside[fit], len(others))
    best = np.flatnonzero(fit)[p_values.argmin()]
    if p_values.min() > most_p:
        return None
    return Split(*map(float, (cuts[best], share[best], share_outside[best], p_values.min())))
