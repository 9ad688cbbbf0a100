"""Hide one window at a time, and see how far the score drops."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.explain.arrays import Layout, pairs, whole_number
from gapsight.explain.base import Explainer, Question

_WINDOWS_PER_SIDE = 6


class Occlusion(Explainer):
    """Each window that fits whole adds its drop to its entries (Zeiler and Fergus, 2014).

    A window spans all channels of an image. For other inputs it has an extent on every axis.
    """

    def __init__(
        self,
        model: Any,
        *,
        patch_size: int | Sequence[int] = 3,
        patch_stride: int | Sequence[int] = 3,
        occlusion_value: float = 0.0,
        batch_size: int | None = 64,
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, batch_size, layout)
        self.patch_size, self.patch_stride = patch_size, patch_stride
        self.occlusion_value = occlusion_value

    def attribute(self, question: Question) -> Tensor:
        inputs = question.inputs
        maps = inputs.new_zeros((inputs[:, :1] if inputs.ndim == 4 else inputs).shape)
        windows = self._windows(inputs.shape[2:] if inputs.ndim == 4 else inputs.shape[1:])
        whole = question.scores(inputs)
        for rows, picks in pairs(len(inputs), len(windows), self.batch_size):
            hidden, chosen = inputs[rows], [windows[pick] for pick in picks.tolist()]
            for variant, window in zip(hidden, chosen, strict=True):
                variant[..., *window] = self.occlusion_value
            drops = whole[rows] - question.scores(hidden, rows)
            for row, window, drop in zip(rows.tolist(), chosen, drops.tolist(), strict=True):
                maps[row, ..., *window] += drop
        return maps

    def _windows(self, sides: Sequence[int]) -> list[tuple[slice, ...]]:
        sizes = _per_axis(self.patch_size, "patch_size", len(sides))
        strides = _per_axis(self.patch_stride, "patch_stride", len(sides))
        along = [
            [slice(start, start + size) for start in range(0, side - size + 1, stride)]
            for side, size, stride in zip(sides, sizes, strides, strict=True)
        ]
        if not all(along):
            raise InputError(
                f"A window of {sizes} does not fit into inputs of {tuple(sides)}. Give a smaller "
                "`patch_size`."
            )
        return list(product(*along))


def coarse_window(size: Sequence[int]) -> list[int]:
    """A window that takes few passes, whatever the image's size."""
    return [max(1, side // _WINDOWS_PER_SIDE) for side in size]


def _per_axis(given: int | Sequence[int], name: str, axes: int) -> tuple[int, ...]:
    values = given if isinstance(given, Sequence) else [given] * axes
    if len(values) != axes:
        raise InputError(f"`{name}` has {len(values)} entries. Give one number, or {axes}.")
    return tuple(whole_number(value, name) for value in values)
