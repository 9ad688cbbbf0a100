"""How far a trace lies from the training traces: the arithmetic of surprise adequacy."""

from collections.abc import Callable, Iterator

import numpy as np

from gapsight.coverage.activations import Array

Scorer = Callable[[Array, Array], Array]
"""From traces (N, D) and the model's answers (N,) to surprise (N,)."""

_PAIRS_AT_ONCE = 2**21
_EPSILON = float(np.finfo(np.float64).eps)


class _Whitening:
    """Coordinates in which the training traces have unit covariance.

    A direction in which they never vary gets the least variance of the others, and at most `spare`,
    since a few traces put all their variance into a few directions. So singular data has finite
    scores, and leaving its span still counts.
    """

    def __init__(self, traces: Array, divisor: int, spare: float) -> None:
        self._mean = traces.mean(0)
        centred, width = (traces - self._mean) / np.sqrt(max(divisor, 1)), traces.shape[1]
        if len(traces) > width:
            variances, axes = np.linalg.eigh(centred.T @ centred)
        else:
            variances, mixtures = np.linalg.eigh(centred @ centred.T)
            axes = centred.T @ mixtures
        # The second term is what subtracting the mean leaves of a constant.
        noise = width * _EPSILON * (variances.max() + _EPSILON * (self._mean @ self._mean))
        variances, axes = variances[variances > noise], axes[:, variances > noise]
        self._axes, self._deviations = axes / np.linalg.norm(axes, axis=0), np.sqrt(variances)
        self._flat, self._floor = width - len(variances), variances.min(initial=spare)
        self.log_determinant = np.log(variances).sum() + self._flat * np.log(self._floor)

    def __call__(self, traces: Array) -> tuple[Array, Array]:
        """The coordinates within the training traces' span, and the squared distance from it."""
        centred = traces - self._mean
        along = centred @ self._axes
        off = _squares(centred - along @ self._axes.T) if self._flat else np.zeros(len(traces))
        return along / self._deviations, off / self._floor


def mahalanobis(training: Array, spare: float) -> Scorer:
    """The squared Mahalanobis distance from the mean."""
    whitened = _Whitening(training, len(training), spare)

    def score(traces: Array, answers: Array) -> Array:
        within, off = whitened(traces)
        distances: Array = _squares(within) + off
        return distances

    return score


def log_density(training: Array, spare: float, neurons: int) -> Scorer:
    """−log of a Gaussian kernel density, with Scott's bandwidth, over the most varied `neurons`."""
    columns = np.argsort(training.var(0))[-neurons:]
    count, width = len(training), len(columns)
    whitened = _Whitening(training[:, columns], count - 1, spare)
    centres, spread = whitened(training[:, columns])[0], 2 * count ** (-2 / (width + 4))
    constant = np.log(count) + (width * np.log(np.pi * spread) + whitened.log_determinant) / 2

    def score(traces: Array, answers: Array) -> Array:
        within, off = whitened(traces[:, columns])
        surprise: Array = constant + (_squares(within) + off) / spread
        for rows, block in _relative_distances(within, centres):
            # In logarithms, since the density itself soon underflows.
            least = block.min(1)
            block -= least[:, None]
            block /= -spread
            surprise[rows] += least / spread - np.log(np.exp(block, out=block).sum(1))
        return surprise

    return score


def by_class(fit: Callable[[Array], Scorer], training: Array, classes: Array) -> Scorer:
    """One fit for each class. An answer that no training input got is infinitely surprising."""
    fitted: dict[int, Scorer] = {}

    def score(traces: Array, answers: Array) -> Array:
        surprise = np.full(len(traces), np.inf)
        for answer in np.intersect1d(answers, classes).tolist():
            if answer not in fitted:
                fitted[answer] = fit(training[classes == answer])
            rows = answers == answer
            surprise[rows] = fitted[answer](traces[rows], answers[rows])
        return surprise

    return score


def distance_ratio(training: Array, classes: Array) -> Scorer:
    """The distance to the nearest trace of the same class, over that from there to another."""
    mean = training.mean(0)
    centred = training - mean  # Products of large numbers would drown small distances.
    shortest = _EPSILON * (float(np.abs(centred).max()) or 1)

    def score(traces: Array, answers: Array) -> Array:
        known = np.isin(answers, classes)
        traces, answers = traces[known] - mean, answers[known]
        nearest = np.empty(len(traces), np.int64)
        for answer in np.unique(answers):
            own, rows = np.flatnonzero(classes == answer), np.flatnonzero(answers == answer)
            for part, block in _relative_distances(traces[rows], centred[own]):
                nearest[rows[part]] = own[block.argmin(1)]
        starts, back = np.unique(nearest, return_inverse=True)
        rivals = np.empty_like(starts)
        for part, block in _relative_distances(centred[starts], centred):
            block[classes[starts[part], None] == classes] = np.inf
            rivals[part] = block.argmin(1)
        margins = np.sqrt(_squares(centred[starts] - centred[rivals])).clip(min=shortest)
        surprise = np.full(len(known), np.inf)
        surprise[known] = np.sqrt(_squares(traces - centred[nearest])) / margins[back]
        return surprise

    return score


def _relative_distances(points: Array, others: Array) -> Iterator[tuple[slice, Array]]:
    """A few points at a time: their squared distances to `others`, less their own squared norm."""
    norms, step = _squares(others), max(16, _PAIRS_AT_ONCE // len(others))
    for first in range(0, len(points), step):
        rows = slice(first, first + step)
        block = (-2 * points[rows]) @ others.T
        block += norms
        yield rows, block


def _squares(rows: Array) -> Array:
    sums: Array = np.einsum("ij,ij->i", rows, rows)
    return sums
