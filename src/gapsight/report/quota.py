"""How much of each check the page shows, so that it stays under its size limit."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_IN_FULL, _LISTED, _LISTED_PER_CHECK = 48, 4000, 1000
_PICTURED = 1200
_WITH_THUMBNAILS = 24
# Up to this many listed items, their pictures have the largest side. More share as many pixels.
_AT_LARGEST, _LARGEST_SIDE, _SMALLEST_SIDE = 200, 320, 128
_URGENT_PER_OTHER = 4


@dataclass(frozen=True)
class Demand:
    """The items, such as findings, that one check would show."""

    count: int = 0
    urgent: int = 0
    """How many of them, from the first on, count against the check."""
    most_in_full: int = 12
    pictured: int = 0
    """How many of them are listed only with small pictures."""


@dataclass(frozen=True)
class Quota:
    in_full: int
    """Items with all their pictures."""
    listed: int
    """Further items."""
    thumbnails: bool
    pictured: int = 0
    """How many of the further items may have small pictures."""
    side: int = _LARGEST_SIDE
    """The longest side of those."""


def share_out(demands: Sequence[Demand], scale: float = 1) -> list[Quota]:
    """A quota for each of `demands`, which come most important first. `scale` shrinks them all."""
    in_full = _in_turns(demands, [one.most_in_full for one in demands], int(_IN_FULL * scale))
    lines = _in_turns(demands, [_LISTED_PER_CHECK] * len(demands), int(_LISTED * scale))
    listed = [max(0, lines[at] - in_full[at]) for at in range(len(demands))]
    wanted = [min(listed[at], one.pictured - in_full[at]) for at, one in enumerate(demands)]
    pictured = _in_turns(demands, wanted, int(_PICTURED * scale))
    # The side does not follow `scale`, so that pictures need not be made again.
    count = min(_PICTURED, sum(min(one.pictured, _LISTED_PER_CHECK) for one in demands))
    side = max(
        _SMALLEST_SIDE, int(_LARGEST_SIDE * math.sqrt(_AT_LARGEST / max(count, _AT_LARGEST)))
    )
    return [
        Quota(in_full[at], listed[at], at < _WITH_THUMBNAILS * scale, pictured[at], side)
        for at in range(len(demands))
    ]


def _in_turns(demands: Sequence[Demand], limits: Sequence[int], total: int) -> Counter[int]:
    """Checks take turns, and an urgent item's turn comes round more often than another's."""
    turns = [
        (rank if rank < demand.urgent else (rank + 1) * _URGENT_PER_OTHER, at)
        for at, (demand, limit) in enumerate(zip(demands, limits, strict=True))
        for rank in range(min(limit, demand.count))
    ]
    return Counter(at for _, at in sorted(turns)[:total])
