"""Rounding to whole pixel values that gradients can pass."""

from typing import Any

import torch
from torch import Tensor


class _RoundToLevels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, levels: int) -> Tensor:
        return (images * levels).round_().clamp_(0, levels).div_(levels)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


def round_to_levels(images: Tensor, levels: int) -> Tensor:
    """The values that a saved file would hold. The gradient is that of no rounding."""
    rounded: Tensor = _RoundToLevels.apply(images, levels)
    return rounded
