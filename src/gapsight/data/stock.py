"""A few photos that come with scikit-image, for trials that the user's data must not decide."""

from collections.abc import Iterator

import torch
from skimage import data
from torch import Tensor


def stock_photos() -> Iterator[Tensor]:
    """Each is (3, H, W), in [0, 1]."""
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        yield torch.from_numpy(getattr(data, name)()).permute(2, 0, 1) / 255
