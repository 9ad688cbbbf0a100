"""A share of trials, with the uncertainty that comes from their number."""

import math
from typing import Self

from gapsight.core.record import Record

Z_95 = 1.959964


def percent(share: float) -> str:
    """A share that is never rounded to none or to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def wilson(count: float, total: float) -> tuple[float, float]:
    """The 95% interval of `count` in `total` trials."""
    centre = count + Z_95**2 / 2
    reach = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4)
    low, high = (round(max(0, centre + sign * reach) / (total + Z_95**2), 4) for sign in (-1, 1))
    return low, high


class Rate(Record):
    """`count` of `total`, with Wilson's 95% interval."""

    count: int
    total: int
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> Self:
        if total == 0:
            return cls(count=0, total=0, low=0, high=1)
        low, high = wilson(count, total)
        return cls(count=count, total=total, low=low, high=high)

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else 0

    @property
    def span(self) -> str:
        ends = (
            f"{end:.0%}" if 0.02 < end < 0.98 else percent(end) for end in (self.low, self.high)
        )
        return " to ".join(ends)

    def __str__(self) -> str:
        return f"{self.count:,} of {self.total:,} (95% interval {self.low:.0%} to {self.high:.0%})"
