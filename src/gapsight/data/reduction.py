"""Work on a smaller copy of a photo that the model would shrink anyway."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gapsight.core.sample import Box

Array = NDArray[Any]
Size = tuple[int, int]
"""Height and width."""

_REDUCED_FROM, _REDUCED_TO = 4, 2  # Short sides, in multiples of the model's input.
_ROWS_AT_ONCE = 512


def reduced_size(size: Size, input_side: int | None) -> Size | None:
    """The size to work at, or None if the photo stays as it is."""
    if not input_side or min(size) <= _REDUCED_FROM * input_side:
        return None
    scale = _REDUCED_TO * input_side / min(size)
    return round(size[0] * scale), round(size[1] * scale)


def reduction_note(full_size: Size, size: Size) -> str:
    return (
        f"The photo has {in_words(full_size)} pixels, far more than the model takes in, so a copy "
        f"reduced to {in_words(size)} was tested. Set 'reduce: false' in the data to turn this off."
    )


def in_words(size: Size) -> str:
    return f"{size[1]}×{size[0]}"


def shrink(values: Array, size: Size) -> Array:
    """(H, W, C) values averaged by area, in their own type."""
    small = np.stack([by_area(values[..., c], size) for c in range(values.shape[2])], axis=2)
    return small if values.dtype.kind == "f" else small.round().astype(values.dtype)


def by_area(plane: Array, size: Size) -> Array:
    """An (H, W) plane averaged by area into float32, without a float copy of the whole."""
    strips = [
        _box_filter(plane[top : top + _ROWS_AT_ONCE], size[1])
        for top in range(0, len(plane), _ROWS_AT_ONCE)
    ]
    return np.ascontiguousarray(_box_filter(np.concatenate(strips).T, size[0]).T)


def scale_box(box: Box, full_size: Size, size: Size) -> Box:
    """A box on the whole photo, moved onto its reduced copy."""
    down, across = size[0] / full_size[0], size[1] / full_size[1]
    return box[0] * across, box[1] * down, box[2] * across, box[3] * down


def _box_filter(rows: Array, width: int) -> Array:
    image = Image.fromarray(np.ascontiguousarray(rows, dtype=np.float32))
    return np.asarray(image.resize((width, len(rows)), Image.Resampling.BOX))
