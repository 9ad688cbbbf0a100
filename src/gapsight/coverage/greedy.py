"""Few inputs that cover much. Each input is given as the numbers of its cells."""

import heapq
from collections.abc import Sequence

import numpy as np

from gapsight.coverage.activations import Array


def renumbered(cells: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The distinct cells, and each input's cells as positions among those."""
    distinct, numbers = np.unique(np.concatenate(cells), return_inverse=True)
    return distinct, np.split(numbers, np.cumsum([len(own) for own in cells])[:-1])


def by_added_cells(cells: Sequence[Array]) -> tuple[list[int], list[int]]:
    """Take the input that adds most, again and again. Gives the order, and what each added.

    `cells` are each input's cells, numbered from 0. Inputs that add none are left out.
    """
    covered = np.zeros(_cell_count(cells), bool)
    # A gain can only fall, so one that still leads after a recount leads for certain.
    queue = [(-len(own), row) for row, own in enumerate(cells)]
    heapq.heapify(queue)
    order, gains = [], []
    while queue:
        _, row = heapq.heappop(queue)
        gain = int(np.count_nonzero(~covered[cells[row]]))
        if gain and queue and (-gain, row) > queue[0]:
            heapq.heappush(queue, (-gain, row))
        elif gain:
            covered[cells[row]] = True
            order.append(row)
            gains.append(gain)
    return order, gains


def without_redundant(order: Sequence[int], cells: Sequence[Array]) -> list[int]:
    """Drop the inputs whose every cell the others cover, which early greedy picks often are."""
    counts = np.zeros(_cell_count(cells), np.int32)
    for row in order:
        counts[cells[row]] += 1
    kept = []
    for row in reversed(order):
        if (counts[cells[row]] > 1).all():
            counts[cells[row]] -= 1
        else:
            kept.append(row)
    return sorted(kept)


def _cell_count(cells: Sequence[Array]) -> int:
    return 1 + max((int(own.max()) for own in cells if len(own)), default=0)
