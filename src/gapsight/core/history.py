"""What a search has tried on one sample."""

import math
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeVar

from torch import Tensor

Stop = Literal["budget", "goal", "plateau", "exhausted", "no_gradient"]

_Item = TypeVar("_Item")

_PROGRESS = 0.01


class Query(NamedTuple):
    step: int
    loss: float
    margin: float
    score: float
    target_score: float | None

    @property
    def broken(self) -> bool:
        return self.margin < 0

    def is_worse_than(self, other: "Query | None") -> bool:
        """A broken image always beats an intact one, so that no gap is lost to a lower loss."""
        return other is None or (self.broken, -self.loss) > (other.broken, -other.loss)


class Subsampled(Generic[_Item]):
    """Evenly spaced items from a sequence of unknown length, in bounded memory."""

    def __init__(self, most: int) -> None:
        self.items: list[_Item] = []
        self._most, self._every, self._seen = most, 1, 0

    def add(self, item: _Item) -> None:
        if self._seen % self._every == 0:
            self.items.append(item)
        self._seen += 1
        if len(self.items) > self._most:
            self.items, self._every = self.items[::2], self._every * 2


@dataclass
class History:
    queries: int = 0
    stopped: Stop | None = None
    worst: Query | None = None
    worst_point: Tensor | None = None
    unusable: int = 0
    """How many tries gave outputs that were not finite."""
    resumed: bool = False
    """Whether a second search took over from one that gave up."""
    tries: Subsampled[Query] = field(default_factory=lambda: Subsampled(98))
    milestones: Subsampled[tuple[Query, Tensor]] = field(default_factory=lambda: Subsampled(8))
    """Some of the tries that were the worst so far, with their points."""
    _lowest: float = math.inf
    _highest: float = -math.inf

    @property
    def flat(self) -> bool:
        """Whether half of the tries, or more, only repeated another's loss."""
        losses = [tried.loss for tried in self.tries.items]
        return 0 < 2 * len(set(losses)) <= len(losses)

    @property
    def least_progress(self) -> float:
        """The least fall of the loss that counts. It vanishes faster than the loss's range does,
        so that a faint signal is no plateau."""
        return _PROGRESS * min(1, max(0, self._highest - self._lowest)) ** 2

    def note(
        self, loss: float, margin: float, score: float, target: float | None = None
    ) -> Query | None:
        """Count one more try, and return it unless its output was unusable."""
        self.queries += 1
        if not (math.isfinite(loss) and math.isfinite(margin)):
            self.unusable += 1
            return None
        tried = Query(self.queries, loss, margin, score, target)
        self.tries.add(tried)
        self._lowest, self._highest = min(self._lowest, loss), max(self._highest, loss)
        return tried

    def keep(self, tried: Query, point: Tensor) -> None:
        self.worst, self.worst_point = tried, point.clone()
        self.milestones.add((tried, self.worst_point))
