"""Find the tensors of a forward pass that still have a place for each part of the image."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

Size = tuple[int, int]

_CONVOLUTIONS = {"conv2d", "convolution"}
_NORMS = {"layer_norm", "native_layer_norm", "rms_norm"}
_MOST_EXTRA_TOKENS = 8


@dataclass(frozen=True)
class FeatureMap:
    values: Tensor
    channels_last: bool = False
    grid: Size | None = None
    """Of the patches, where `values` are (N, tokens, C). Any class tokens come before them."""

    def as_planes(self, tensor: Tensor) -> Tensor:
        """`values` or their gradient, as (N, C, h, w)."""
        if self.grid:
            patches = tensor[:, -math.prod(self.grid) :].transpose(1, 2)
            return patches.reshape(len(tensor), -1, *self.grid)
        return tensor.permute(0, 3, 1, 2) if self.channels_last else tensor


class Watcher(TorchFunctionMode):
    """Keeps what follows each convolution at its size, and what each token norm gives.

    It watches functions, not modules: `tanh(conv(x))` is the output of no module.
    """

    def __init__(self, size: Size, most: int | None = None) -> None:
        super().__init__()
        self.size = size
        self.found: deque[FeatureMap] = deque(maxlen=most)
        self._convolved: Size | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and result.requires_grad:
            name = getattr(func, "__name__", "").partition(".")[0]
            if name in _CONVOLUTIONS and result.ndim == 4 and math.prod(result.shape[2:]) > 1:
                self._convolved = (result.shape[2], result.shape[3])
            if result.ndim == 4 and result.shape[2:] == self._convolved:
                self.found.append(FeatureMap(result))
            elif result.ndim == 4 and result.shape[1:3] == self._convolved:
                self.found.append(FeatureMap(result, channels_last=True))
            elif name in _NORMS and (found := self.read(result, channels_last=True)):
                self.found.append(found)
        return result

    def read(self, values: Tensor, *, channels_last: bool) -> FeatureMap | None:
        """`values` as a feature map, if they can be one."""
        if values.ndim == 3:
            grid = _patch_grid(values.shape[1], self._convolved or self.size)
            return FeatureMap(values, grid=grid) if grid else None
        if values.ndim != 4:
            return None
        found = FeatureMap(values, channels_last)
        return found if math.prod(found.as_planes(values).shape[2:]) > 1 else None


def _patch_grid(tokens: int, finer: Size) -> Size | None:
    """The grid of about `tokens` patches that a finer grid was divided into."""
    for factor in range(1, max(finer)):
        for rounded in (math.floor, math.ceil):
            rows, columns = (rounded(side / factor) for side in finer)
            if rows * columns > 1 and 0 <= tokens - rows * columns <= _MOST_EXTRA_TOKENS:
                return rows, columns
    return None


def has_channels_last(values: Tensor, size: Size) -> bool:
    """Whether the middle axes, rather than the last two, have the proportions of the image."""

    def distortion(rows: int, columns: int) -> float:
        return abs(math.log(rows * size[1] / (columns * size[0])))

    shape = values.shape
    return values.ndim == 4 and distortion(shape[1], shape[2]) < distortion(shape[2], shape[3])
