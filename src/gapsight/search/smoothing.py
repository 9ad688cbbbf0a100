"""Gradients that look as far ahead as a large step goes.

A step across many pixels switches many ReLUs and max pools, and the exact gradient knows nothing
of those that are about to switch. Only the backward pass is altered (as by Wang et al., 2023,
"Rethinking the backward propagation for adversarial transferability"), so every output, and
every verdict, is the network's own.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_RELUS = {F.relu, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_}
_MAX_POOLS = {F.max_pool2d, torch.max_pool2d}
# A ReLU's slope rises from 0.12 to 0.88 within half a standard deviation to either side of zero.
_STEEPNESS = 4.0
_AVERAGED = 0.6
_SAMPLED_SIDE = 14


class SmoothGradients(TorchFunctionMode):
    """Within it, feature maps pass gradients through a ReLU as through a softplus, and through a
    max pool partly as through an average."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        maps = args[0] if args and (func in _RELUS or func in _MAX_POOLS) else None
        if (
            maps is None
            or maps.ndim != 4
            or not maps.requires_grad
            or torch.compiler.is_compiling()
        ):
            return func(*args, **(kwargs or {}))
        # Before the call, which may overwrite the maps.
        slope = _soft_slope(maps.detach()) if func in _RELUS else None
        result = func(*args, **(kwargs or {}))
        node = getattr(result, "grad_fn", None)
        if node is not None and slope is not None and node.name() == "ReluBackward0":
            node.register_hook(lambda _, given: None if given[0] is None else (given[0] * slope,))
        elif node is not None and node.name() == "MaxPool2DWithIndicesBackward0":
            _average_backward(node)
        return result


def _soft_slope(maps: Tensor) -> Tensor:
    """Each image and channel has its own scale, so that no row depends on its batch."""
    every = max(1, min(maps.shape[2:]) // _SAMPLED_SIDE)
    some = maps[..., ::every, ::every]
    spread = (some - some.mean((2, 3), keepdim=True)).square_().mean((2, 3), keepdim=True).sqrt_()
    return (maps / spread.div_(_STEEPNESS).clamp_(min=torch.finfo(maps.dtype).tiny)).sigmoid_()


def _average_backward(node: Any) -> None:
    if max(node._saved_dilation) > 1:
        return
    window = node._saved_kernel_size, node._saved_stride, node._saved_padding, node._saved_ceil_mode

    def spread(exact: tuple[Tensor | None], given: tuple[Tensor | None]) -> tuple[Tensor] | None:
        if exact[0] is None:
            return None
        averaged = torch.ops.aten.avg_pool2d_backward(given[0], exact[0], *window, False, None)
        return (averaged.lerp_(exact[0], 1 - _AVERAGED),)

    node.register_hook(spread)
