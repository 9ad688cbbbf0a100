"""How far apart two maps are, and whether a map says anything at all."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.core.errors import InputError, suggest
from gapsight.explain.arrays import Form

Distance = Callable[[Tensor, Tensor], Tensor]
"""From two batches of maps to one number per pair."""

SCALE_FREE = ("cosine", "rank")

_FLAT = 1e-6


def _norm(order: int, first: Tensor, second: Tensor) -> Tensor:
    difference = (first - second).flatten(1)
    if order == 1:
        return difference.abs_().sum(1)
    # Squares of a saturated model's gradients would underflow in float32.
    norms: Tensor = torch.linalg.vector_norm(difference, dim=1)
    if bool(((norms < 1e-15) | (norms > 1e18)).any()):
        norms = torch.linalg.vector_norm(difference.cpu().double(), dim=1).to(norms)
    return norms


def cosine(first: Tensor, second: Tensor) -> Tensor:
    """One minus the cosine of their angle. An empty map is at right angles to any other."""
    one, other = (F.normalize(m.flatten(1).cpu().double(), eps=1e-300) for m in (first, second))
    return (1 - (one * other).sum(1)).clamp(0, 2).to(first)


def rank(first: Tensor, second: Tensor) -> Tensor:
    """One minus Spearman's correlation."""
    return cosine(_centred_ranks(first), _centred_ranks(second)).where(
        first.flatten(1).isfinite().all(1) & second.flatten(1).isfinite().all(1), torch.nan
    )


def _centred_ranks(maps: Tensor) -> Tensor:
    values = maps.flatten(1).contiguous()
    ordered = values.sort().values
    below, up_to = (torch.searchsorted(ordered, values, right=side) for side in (False, True))
    return (below + up_to - values.shape[1]).to(maps)  # Ties share their mean rank.


_NAMED: dict[str, Distance] = {
    "l1": partial(_norm, 1),
    "l2": partial(_norm, 2),
    "cosine": cosine,
    "rank": rank,
}


def distance_named(distance: str | Callable[[Any, Any], Any], form: Form) -> Distance:
    if isinstance(distance, str) and distance.lower() in _NAMED:
        return _NAMED[distance.lower()]
    if not callable(distance):
        raise InputError(f"There is no distance {distance!r}. {suggest(distance, _NAMED)}")

    def one_by_one(first: Tensor, second: Tensor) -> Tensor:
        values = []
        for pair in zip(first, second, strict=True):
            value = distance(*(form.give(one.clone()) for one in pair))
            try:
                values.append(float(value))
            except (TypeError, ValueError, RuntimeError):
                raise InputError("`distance` must give one number for two maps.") from None
        return first.new_tensor(values)

    return one_by_one


def is_blank(maps: Tensor) -> Tensor:
    """Which maps are empty, constant or not finite. They single nothing out."""
    blank = _is_flat(maps)
    channel_axes = [axis for axis in (1, 3) if maps.ndim == 4 and maps.shape[axis] <= 4]
    if len(channel_axes) == 1 and maps.shape[channel_axes[0]] > 1:
        # Channels that differ do not make up for a map that is the same at every pixel.
        blank |= torch.stack([_is_flat(one) for one in maps.unbind(channel_axes[0])]).all(0)
    return blank


def _is_flat(maps: Tensor) -> Tensor:
    flat = maps.flatten(1)
    least, most = flat.amin(1), flat.amax(1)
    if flat.shape[1] == 1:
        least = torch.zeros_like(least)
    return ~((most - least).abs() > _FLAT * torch.maximum(least.abs(), most.abs()))
