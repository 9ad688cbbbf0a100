"""Backgrounds from photos that have objects of their own."""

from functools import lru_cache
from pathlib import Path

import torch.nn.functional as F
from torch import Tensor

from gapsight.changes import pictures
from gapsight.changes.filling import filled
from gapsight.core.errors import InputError
from gapsight.models.foreground import foreground

_WANTED, _TRIED = 16, 64
_MOST_COVERED = 0.6
_SIDE = 256
_MARGIN = 0.025
"""Of the long side. Fur and thin parts reach beyond a mask."""


@lru_cache(maxsize=16)
def backdrops(folder: Path) -> tuple[tuple[str, Tensor], ...]:
    """The first photos of a folder that show enough background, by name, with no foreground."""
    found = []
    for index in range(min(_TRIED, pictures.count(folder))):
        photo = pictures.photo(folder, index, _SIDE)
        if (mask := foreground(photo)) is not None and mask.mean() <= _MOST_COVERED:
            holes, reach = mask[None, None], round(_MARGIN * max(mask.shape))
            for side, padding in (
                ((1, 2 * reach + 1), (0, reach)),
                ((2 * reach + 1, 1), (reach, 0)),
            ):
                holes = F.max_pool2d(holes, side, 1, padding)
            found.append((pictures.name(folder, index), filled(photo[None], holes)[0]))
        if len(found) == _WANTED:
            break
    if not found:
        raise InputError(
            f"The photos in {folder} show no clear foreground with a background around it. "
            "If they are backgrounds already, remove 'erase_foreground'."
        )
    return tuple(found)
