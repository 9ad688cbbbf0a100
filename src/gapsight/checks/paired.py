"""Paired tests of two models on the same images. The image is the unit, whatever it holds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from gapsight.core.intervals import Z_95
from gapsight.core.record import Record

Floats = NDArray[np.float64]

_MOST_EXACT = 1000
_STEPS = 60


class Estimate(Record):
    """One score of both models, and what chance could make of the difference."""

    a: float
    b: float
    images: int
    error: float
    """The standard error of `b - a`, over images."""
    p_worse: float
    """One-sided, and not corrected for other tests."""
    p_better: float

    @property
    def change(self) -> float:
        return self.b - self.a

    @property
    def interval(self) -> tuple[float, float]:
        """Of `change`, at 95%."""
        reach = Z_95 * self.error
        return max(-1, self.change - reach), min(1, self.change + reach)

    def p_worse_than(self, tolerance: float) -> float:
        """For a loss of more than `tolerance`."""
        beyond = float(ndtr((self.change + tolerance) / self.error)) if tolerance else 0
        return max(self.p_worse, beyond)


@dataclass(frozen=True)
class Counts:
    """A score that is a sum of right things over a sum of things, such as accuracy or recall."""

    table: Floats
    """(N, 4), a row for each image: A's right and total, then B's."""

    @classmethod
    def of(cls, rows: ArrayLike) -> Self:
        return cls(np.asarray(rows, np.float64).reshape(-1, 4))

    @classmethod
    def mean(cls, parts: Sequence[Self]) -> Self:
        return cls(np.sum([part.table for part in parts], 0))

    def estimate(self) -> Estimate | None:
        """None if either model had nothing to get right."""
        a_right, a_total, b_right, b_total = self.table[self.table[:, 1::2].any(1)].T
        if not (a_total.any() and b_total.any()):
            return None
        a, b = a_right.sum() / a_total.sum(), b_right.sum() / b_total.sum()
        # The delta method for a ratio of sums, which treats each image as a cluster.
        shares = (b_right - b * b_total) / b_total.sum() - (a_right - a * a_total) / a_total.sum()
        pooled = (a_right.sum() + b_right.sum()) / (a_total.sum() + b_total.sum())
        worse, better = sign_flip_test(b_right - a_right - pooled * (b_total - a_total))
        error = _padded(float(np.square(shares).sum()), len(shares))
        return Estimate(a=a, b=b, images=len(shares), error=error, p_worse=worse, p_better=better)


@dataclass(frozen=True)
class Swapped:
    """Any other score, such as mAP: as measured, and with the models swapped on random images."""

    a: float
    b: float
    images: int
    changes: Floats
    """(B,): `b - a` after each set of swaps."""

    @classmethod
    def mean(cls, parts: Sequence[Self]) -> Self:
        """`parts` must have had the same swaps."""
        a, b = np.mean([(part.a, part.b) for part in parts], 0)
        return cls(a, b, parts[0].images, np.mean([part.changes for part in parts], 0))

    def estimate(self) -> Estimate | None:
        change, changes = self.b - self.a, self.changes[np.isfinite(self.changes)]
        if not (math.isfinite(change) and len(changes)):
            return None
        spread = math.sqrt(np.square(changes).mean())

        def tail(observed: float) -> float:
            # Few swaps cannot show a far tail, and the normal curve misleads with few images.
            counted = float((np.abs(changes) >= observed - 1e-9).mean()) / 2
            return max(counted, float(ndtr(-observed / spread))) if observed > 1e-9 else 1

        return Estimate(
            a=self.a,
            b=self.b,
            images=self.images,
            error=_padded(spread**2, self.images),
            p_worse=tail(-change) if spread else 1,
            p_better=tail(change) if spread else 1,
        )


def sign_flip_test(changes: Floats) -> tuple[float, float]:
    """The chances of a sum this low, and of one this high, if each sign were a coin's toss.

    With changes of one size this is McNemar's exact test.
    """
    changes = changes[np.abs(changes) > 1e-9]
    if not len(changes):
        return 1, 1
    if len(changes) > _MOST_EXACT:
        z = changes.sum() / math.sqrt(np.square(changes).sum())
        return float(ndtr(z)), float(ndtr(-z))
    # The test stays exact for rounded sizes, as rounding takes no notice of the signs.
    sizes = np.rint(np.abs(changes) / np.abs(changes).max() * _STEPS).astype(int).clip(1)
    sizes //= np.gcd.reduce(sizes)
    chances = np.zeros(sizes.sum() + 1)
    chances[0] = 1
    for size in sizes:
        chances[size:] = chances[size:] + chances[:-size]
        chances /= 2
    risen = sizes[changes > 0].sum()
    return min(1, float(chances[: risen + 1].sum())), min(1, float(chances[risen:].sum()))


def _padded(variance: float, images: int) -> float:
    """Two models that agree on a few images may differ on the next, so one image is added that
    only A gets right, and one that only B does (Bonett and Price, 2012)."""
    return math.sqrt(variance + 2 / (images + 2) ** 2)
