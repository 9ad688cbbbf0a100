"""When a sweep passes, and the sentence that says so."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from gapsight.checks.results import Status
from gapsight.checks.sweep.results import Curve, Measurement, Point, title_of
from gapsight.core.fields import Share
from gapsight.core.intervals import percent
from gapsight.core.spec import Spec

_FEWEST_IMAGES = 10


class Place(NamedTuple):
    curve: Curve
    point: Point
    measured: Measurement


class PassRule(Spec):
    allow_drop: Share | None = None
    """Fail if any level loses more than this share of the clean score."""
    minimum: Share | None = None
    """Fail if the score is lower than this, clean or at any level."""
    fail_on: Literal["mean", "worst_case"] = "mean"
    """Which curve is judged."""
    beyond_chance: bool = False
    """Pass or fail only if the whole 95% interval does, and be inconclusive in between."""
    health_check: bool = True
    """Be inconclusive if the clean score is at chance, or if the score could never fall."""

    def places(self, curves: Sequence[Curve]) -> list[Place]:
        """What is judged."""
        worst = self.fail_on == "worst_case"
        return [
            Place(curve, point, (worst and point.worst) or point)
            for curve in curves
            for point in curve.points
        ]

    def too_few(self, images: int) -> str | None:
        """With fewer, a single image weighs more than the drop that is allowed."""
        needed = max(
            _FEWEST_IMAGES, math.ceil(1 / self.allow_drop - 1e-9) if self.allow_drop else 0
        )
        if images >= needed:
            return None
        return f"A pass takes at least {needed:,} scored images here, and there are {images:,}."

    def is_below_minimum(self, measured: Measurement, metric: str) -> bool:
        return self.minimum is not None and measured.scores.get(metric, 1) < self.minimum

    def status(self, clean: Measurement, curves: Sequence[Curve], metric: str) -> Status:
        if self.allow_drop is None and self.minimum is None:
            return "measured"
        judged = [clean, *(place.measured for place in self.places(curves))]
        excess = [ends for one in judged for ends in self._excess(one, metric, one is clean)]
        if any(least > 0 for least, _ in excess):
            return "failed"
        return "passed" if excess and all(most <= 0 for _, most in excess) else "inconclusive"

    def _excess(
        self, measured: Measurement, metric: str, is_clean: bool
    ) -> Iterator[tuple[float, float]]:
        """For each bound, the least and the most by which it is overstepped."""
        if metric not in measured.scores:  # Every object has left the picture.
            yield 0, 1
            return
        if self.minimum is not None:
            score = measured.scores[metric]
            low, high = measured.intervals[metric] if self.beyond_chance else (score, score)
            yield self.minimum - high, self.minimum - low
        drop, interval = measured.drop, measured.drop_interval
        if self.allow_drop is not None and drop is not None and interval and not is_clean:
            low, high = interval if self.beyond_chance else (drop, drop)
            yield low - round(self.allow_drop, 6), high - round(self.allow_drop, 6)

    def summary(self, clean: Measurement, curves: Sequence[Curve], metric: str) -> str:
        title = title_of(metric)
        known = [one for one in self.places(curves) if metric in one.measured.scores]
        if metric not in clean.scores or not known:
            return f"No {title} could be measured."
        # Of equally low points, the strongest change says most if nothing was lost.
        curve, point, lowest = min(reversed(known), key=lambda one: one.measured.scores[metric])
        worst = self.fail_on == "worst_case"
        where = "in the worst case" if worst else "on changed ones"
        text = (
            f"The {title} is {percent(clean.scores[metric])} on unchanged images, and at least "
            f"{percent(lowest.scores[metric])} {where}"
            f" ({curve.change}, {point.text})"
        )
        if lowest.drop and lowest.drop > 0:
            text = (
                f"The {title} falls from {percent(clean.scores[metric])} to "
                f"{percent(lowest.scores[metric])} under {curve.change} at {point.text}"
                f"{', in the worst case' * worst}: a drop of {percent(lowest.drop)}"
            )
            if lowest.drop_interval:
                low, high = lowest.drop_interval
                text += f" (95% interval {low:z.0%} to {high:z.0%})"
        bounds = [
            f"{name} is {percent(bound)}"
            for name, bound in (("allowed drop", self.allow_drop), ("minimum", self.minimum))
            if bound is not None
        ]
        return f"{text}." + (f" The {', and the '.join(bounds)}." if bounds else "")

    def chance_note(self, clean: Measurement, curves: Sequence[Curve], metric: str) -> str | None:
        """Says so if other images of the same kind could give another status."""
        strict = PassRule(**{name: getattr(self, name) for name in PassRule.model_fields})
        strict = strict.model_copy(update={"beyond_chance": True})
        if strict.status(clean, curves, metric) != "inconclusive":
            return None
        return (
            "A 95% interval reaches across the bound, so other images of this kind could come out "
            "the other way. More images narrow it."
        )
