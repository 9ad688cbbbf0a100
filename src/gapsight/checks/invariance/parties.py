"""Which cases of a block are searched together."""

from collections.abc import Sequence

import torch

from gapsight.changes import Change
from gapsight.checks.invariance.case import Case, scene_of
from gapsight.core.problem import WIDE

# A larger table of points leaves the cache, and is mapped afresh from the system at every step.
_NUMBERS_PER_THREAD = 1_500_000


def parties(change: Change, cases: Sequence[Case], device: torch.device) -> list[list[int]]:
    """Positions in `cases`: all at once, but few at a time if a CPU must change every pixel."""
    # Smallest first, since every point is padded to the widest of its party.
    by_size = sorted(range(len(cases)), key=lambda k: cases[k].sample.image.numel())
    if device.type != "cpu" or not (share := _numbers_per_value(change, cases[by_size[-1]])):
        return [list(range(len(cases)))]
    room = _NUMBERS_PER_THREAD * torch.get_num_threads()
    found: list[list[int]] = [[]]
    for position in by_size:
        width = share * cases[position].sample.image.numel()
        if found[-1] and (len(found[-1]) + 1) * width > room:
            found.append([])
        found[-1].append(position)
    return found


def _numbers_per_value(change: Change, case: Case) -> float:
    """A wide space's size over its image's, and 0 for any other."""
    size = change.space(scene_of([case])).size
    return size / case.sample.image.numel() if size > WIDE else 0
