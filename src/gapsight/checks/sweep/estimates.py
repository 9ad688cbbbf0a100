"""From the outcomes of each image to scores with their intervals.

An image's objects and draws are not independent, so whole images are resampled. The spread says
how many independent trials a score is worth, and Wilson's interval takes it from there. That keeps
an interval around its score, where resampling alone would lift an mAP, and open at 0 and 1.
"""

import math

import numpy as np

from gapsight.checks.sweep.outcomes import CLASS, IMAGE, SIZE, SIZES, TOTAL, Outcomes
from gapsight.checks.sweep.results import Measurement, Scores
from gapsight.core.intervals import Z_95, wilson
from gapsight.data.reduction import Array

_RESAMPLES, _RESAMPLES_OF_BOXES = 400, 200
_TOO_FEW_TO_RESAMPLE = 10


class Estimator:
    """Every level gets the resamples of the clean images, so that its drop is a paired one."""

    def __init__(self, clean: Outcomes, metric: str) -> None:
        count, self._metric = len(clean.samples), metric
        resamples = _RESAMPLES_OF_BOXES if clean.counted == "objects" else _RESAMPLES
        random = np.random.default_rng(0)
        draws = (random.integers(count, size=count) for _ in range(resamples))
        self._weights = np.stack([np.bincount(one, None, count).astype(np.uint8) for one in draws])
        self._clean = float(clean.scores()[metric][0, -1]), clean.resampled(metric, self._weights)

    def measure(self, outcomes: Outcomes) -> Measurement:
        resampled = outcomes.scores(self._weights)
        *by_class, whole = _scores(outcomes, outcomes.scores(), resampled, 0)
        by_size = {}
        for size, name in enumerate(SIZES[1:] if outcomes.counted == "objects" else (), 1):
            figures = outcomes.scores(size=size), outcomes.scores(self._weights, size)
            if part := _scores(outcomes, *figures, size)[-1]:
                by_size[name] = part
        if whole is None:
            return Measurement()
        drop, interval = self._drop(whole.scores[self._metric], resampled[self._metric][:, -1])
        return Measurement(
            **dict(whole),
            by_class={k: one for k, one in zip(outcomes.classes, by_class, strict=True) if one},
            by_size=by_size,
            drop=drop,
            drop_interval=interval,
        )

    def _drop(
        self, score: float, resampled: Array
    ) -> tuple[float, tuple[float, float]] | tuple[None, None]:
        clean, clean_resampled = self._clean
        if not clean > 0:
            return None, None
        drop = 1 - score / clean
        # The error of a ratio, to first order. The ratio itself fails where a resample scores 0.
        variance = _variance(((1 - drop) * clean_resampled - resampled)[:, None] / clean)[0]
        # Where no image changed its outcome, others still could. This gives the rule of three.
        reach = Z_95 * math.sqrt(variance + 2 / self._weights.shape[1] ** 2)
        return round(drop, 6), (round(drop - reach, 4), round(min(drop + reach, 1), 4))


def _scores(
    outcomes: Outcomes, values: dict[str, Array], resampled: dict[str, Array], size: int
) -> list[Scores | None]:
    """Of each class, and then of all. None where there is nothing to find."""
    rows = outcomes.counts[(outcomes.counts[:, SIZE] == size) & (outcomes.counts[:, TOTAL] > 0)]
    pairs = np.unique(rows[:, [IMAGE, CLASS]].astype(int), axis=0)
    images = [*np.bincount(pairs[:, 1], None, len(outcomes.classes)), len(set(pairs[:, 0]))]
    objects = outcomes.summed(TOTAL, by=CLASS, size=size) / outcomes.draws
    counts = [*objects, objects.sum()] if outcomes.counted == "objects" else images
    one_trial_each = outcomes.counted != "pixels" and outcomes.total.max() == 1
    variances = {name: _variance(table) for name, table in resampled.items()}
    found: list[Scores | None] = []
    for column, (holders, count) in enumerate(zip(images, counts, strict=True)):
        scores, intervals = {}, {}
        for name, table in values.items() if holders else ():
            value, variance, trials = float(table[0, column]), variances[name][column], holders
            share = min(max(value, 0), 1)
            exact = one_trial_each and name in ("accuracy", "agreement")
            if not exact and holders >= _TOO_FEW_TO_RESAMPLE and variance > 1e-12 and 0 < share < 1:
                trials = share * (1 - share) / variance
            scores[name], intervals[name] = round(value, 6), wilson(share * trials, trials)
        part = Scores(scores=scores, intervals=intervals, count=round(count))
        found.append(part if holders else None)
    return found


def _variance(resampled: Array) -> Array:
    """Of each column, over the resamples that have a score."""
    known = np.isfinite(resampled)
    count = known.sum(0).clip(1)
    spread = np.where(known, resampled - np.nansum(resampled, 0) / count, 0)
    variance: Array = (spread**2).sum(0) / count
    return variance
