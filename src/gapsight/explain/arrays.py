"""From whatever holds a batch to a tensor, and back."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from gapsight.core.errors import InputError, one_line

Layout = Literal["NCHW", "NHWC"]

_MOST_CHANNELS = 4


@dataclass(frozen=True)
class Form:
    """How the user holds a batch, so that their own code gets it back that way."""

    numpy: bool = False
    layout: Layout | None = None

    def __post_init__(self) -> None:
        if self.layout not in (None, "NCHW", "NHWC"):
            raise InputError(f"There is no layout {self.layout!r}. Write 'NCHW' or 'NHWC'.")

    def channels_last(self, batch: Tensor) -> bool:
        if batch.ndim != 4:
            return False
        if self.layout:
            return self.layout == "NHWC"
        first, last = (batch.shape[axis] <= _MOST_CHANNELS for axis in (1, 3))
        if first == last:
            raise InputError(
                f"In a batch of shape {tuple(batch.shape)}, the channels could be the second axis "
                "or the last. Give layout='NCHW' or layout='NHWC'."
            )
        return last

    def give(self, batch: Tensor) -> Any:
        return batch.cpu().numpy() if self.numpy else batch


def as_tensor(values: Any, name: str, dtype: torch.dtype = torch.float32) -> Tensor:
    """A tensor with a batch axis. It may share the user's memory, so never write to it."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], Tensor):
        values = [row.detach().cpu() for row in values]
    if not isinstance(values, Tensor):
        try:
            precision = np.float64 if dtype == torch.float64 else np.float32
            array = np.require(values, precision, ["C", "W", "E"])
            values = torch.from_numpy(array.copy() if min(array.strides, default=0) < 0 else array)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"The {name} are no array of numbers ({one_line(error)}). Give one array, with a "
                "row for each input."
            ) from None
    if values.ndim == 0 or values.numel() == 0:
        raise InputError(f"The {name} hold no rows. Give an array with a row for each input.")
    tensor: Tensor = values.detach().to(dtype)
    return tensor.clone() if tensor.is_inference() else tensor


def gather(inputs: Any, targets: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor | None, bool]:
    """The inputs and targets of arrays or of a data set, and whether they came as torch's."""
    if isinstance(inputs, Dataset) and not isinstance(inputs, IterableDataset):
        inputs, singly = [inputs[row] for row in range(len(inputs))], True  # type: ignore[arg-type]
    else:
        singly = False
    if not hasattr(inputs, "__array__") and isinstance(inputs, Iterable):
        inputs = list(inputs)
        if inputs and _is_pair(inputs[0]):
            if targets is not None:
                raise InputError("The data set holds targets already. Leave `targets` out.")
            singly = singly or np.ndim(inputs[0][1]) == 0
            batches, labels = (
                _joined([pair[side] for pair in inputs], name, dtype, singly)
                for side, name in enumerate(("inputs", "targets"))
            )
            return _checked(batches, labels, isinstance(inputs[0][0], Tensor))
    first = inputs[0] if isinstance(inputs, list) and inputs else inputs
    if isinstance(targets, Integral):
        targets = [targets] * len(inputs)
    labels_given = None if targets is None else as_tensor(targets, "targets", dtype)
    return _checked(as_tensor(inputs, "inputs", dtype), labels_given, isinstance(first, Tensor))


def _is_pair(item: Any) -> bool:
    return (
        isinstance(item, tuple | list)
        and len(item) == 2
        and np.ndim(item[0]) > 0
        and (hasattr(item[0], "shape"))
    )


def _joined(parts: list[Any], name: str, dtype: torch.dtype, singly: bool) -> Tensor:
    tensors = [as_tensor([part] if singly else part, name, dtype) for part in parts]
    if len({tensor.shape[1:] for tensor in tensors}) > 1:
        raise InputError(f"The data set's {name} differ in shape. Give it batches of one shape.")
    return torch.cat(tensors)


def _checked(
    inputs: Tensor, targets: Tensor | None, from_torch: bool
) -> tuple[Tensor, Tensor | None, bool]:
    if inputs.ndim < 2:
        raise InputError("The inputs have one axis only. Give them the shape (inputs, features).")
    if targets is not None and len(targets) != len(inputs):
        raise InputError(
            f"There are {len(inputs)} inputs but {len(targets)} targets. Give one for each input."
        )
    for name, values in (("inputs", inputs), ("targets", targets)):
        if values is not None and not all(bound.isfinite() for bound in values.aminmax()):
            raise InputError(f"The {name} hold NaN or infinite values. Replace or remove them.")
    return inputs, targets, from_torch


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` is {value!r}. Make it a whole number, {least} or more.")
    return int(value)


def spans(count: int, size: int | None) -> list[slice]:
    """`count` rows in batches of `size`, or all at once."""
    size = size or max(count, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def pairs(count: int, each: int, size: int | None) -> Iterable[tuple[Tensor, Tensor]]:
    """Batches of (input, variant) positions, where each of `count` inputs has `each` variants."""
    for span in spans(count * each, size):
        flat = torch.arange(span.start, span.stop)
        yield flat // each, flat % each
