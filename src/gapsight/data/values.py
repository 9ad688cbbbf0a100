"""Turn stored pixel values into the range from 0 to 1."""

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.rounding import round_to_levels
from gapsight.data.reduction import Array

ValueRange = tuple[float, float]
"""The stored values that stand for black and for white."""

_NEARLY_FLAT = 0.1
_ROUNDING_ERROR = 1e-4


def levels_of(values: Array) -> int:
    """The greatest value in a PNG that does these values justice."""
    return 65535 if values.dtype.kind in "iu" and values.dtype.itemsize > 1 else 255


def white_of(values: Array) -> int:
    return levels_of(values) if values.dtype.kind in "iu" else 1


def require_known_range(values: Array, value_range: ValueRange | None) -> None:
    """Refuse values whose black and white would be a guess."""
    kind = values.dtype.kind
    if kind not in "biuf":
        raise InputError(f"The values are of type {values.dtype}. Give numbers.")
    if kind == "b" or (kind == "u" and values.dtype.itemsize <= 2):
        return
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise InputError("Some values are NaN or infinite. Replace them with numbers.")
    if value_range or (kind == "f" and low >= -_ROUNDING_ERROR and high <= 1 + _ROUNDING_ERROR):
        return
    advice = "Give 'value_range: [black, white]'"
    if kind != "f":
        advice += ", or convert them to uint8 or uint16"
    elif low < 0:
        advice += ". If they are normalised, undo that and give the model 'mean' and 'std'"
    else:
        advice += ", or divide them by the value of white, such as 255"
    raise InputError(
        f"The values are {values.dtype} from {low:g} to {high:g}, and images must be uint8, "
        f"uint16, or floats from 0 to 1. {advice}."
    )


def to_unit_range(values: Array, value_range: ValueRange | None = None) -> Tensor:
    """A new float32 tensor in [0, 1]. Whole numbers land exactly on their levels."""
    if value_range is None:
        images = torch.from_numpy(np.array(values, dtype=np.float32, order="C"))
        return images.clamp_(0, 1) if values.dtype.kind == "f" else images.div_(white_of(values))
    black, white = value_range
    stretched = (values.astype(np.float64) - black) / (white - black)
    images = torch.from_numpy(stretched.astype(np.float32, order="C")).clamp_(0, 1)
    return images if values.dtype.kind == "f" else round_to_levels(images, levels_of(values))


def flatness_notes(images: Tensor, values: Array) -> dict[int, str]:
    """A warning for each row of `images` that is nearly flat; `values` are its stored ones."""
    pixels = images.flatten(1)
    flat_rows = (pixels.amax(1) - pixels.amin(1) < _NEARLY_FLAT).nonzero()[:, 0].tolist()
    return {row: _flatness_note(values[row]) for row in flat_rows}


def _flatness_note(values: Array) -> str:
    low, high = float(values.min()), float(values.max())
    if low == high:
        return f"The image is flat: every value is {low:g}."
    return (
        f"The image is nearly flat: its values span only {low:g} to {high:g}. If those stand for "
        f"black and white, set 'value_range: [{low:g}, {high:g}]' in the data."
    )
