"""How much of each check the page shows, so that it stays under its size limit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_IN_FULL, _LISTED, _LISTED_PER_CHECK = 48, 4000, 1000
_WITH_THUMBNAILS = 24
_URGENT_PER_OTHER = 4


@dataclass(frozen=True)
class Demand:
    """The items, such as findings, that one check would show."""

    count: int = 0
    urgent: int = 0
    """How many of them, from the first on, count against the check."""
    most_in_full: int = 12


@dataclass(frozen=True)
class Quota:
    in_full: int
    """Items with their pictures."""
    listed: int
    """Further items, without them."""
    thumbnails: bool


def share_out(demands: Sequence[Demand], scale: float = 1) -> list[Quota]:
    """A quota for each of `demands`, which come most important first. `scale` shrinks them all."""
    in_full = _in_turns(demands, [one.most_in_full for one in demands], int(_IN_FULL * scale))
    lines = _in_turns(demands, [_LISTED_PER_CHECK] * len(demands), int(_LISTED * scale))
    return [
        Quota(in_full[at], max(0, lines[at] - in_full[at]), at < _WITH_THUMBNAILS * scale)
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
