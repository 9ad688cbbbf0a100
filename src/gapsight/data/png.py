"""PNG files that hold an image's values exactly."""

import struct
import zlib
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.data.images import read_image
from gapsight.data.reduction import Array

_FAST = 1


def write_png(path: str | Path, image: Tensor, levels: int = 255) -> None:
    """Save (C, H, W) in [0, 1], grey or RGB, in 8 bits, or in 16 if `levels` is 65535."""
    if levels not in (255, 65535) or image.ndim != 3 or len(image) not in (1, 3):
        raise ValueError(f"No PNG has the shape {tuple(image.shape)} and {levels} levels.")
    whole = (image.detach().to("cpu", torch.float32) * levels).round_().clamp_(0, levels)
    values, file = whole.permute(1, 2, 0).numpy(), Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    if levels == 65535:
        file.write_bytes(_in_16_bits(values))
    else:
        pixels = (values[..., 0] if len(image) == 1 else values).astype(np.uint8, order="C")
        Image.fromarray(pixels).save(file, "PNG", compress_level=_FAST)


def read_png(path: str | Path) -> Tensor:
    """The (C, H, W) image that `write_png` saved."""
    try:
        return read_image(Path(path), str(path)).image
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _in_16_bits(values: Array) -> bytes:
    """Pillow cannot write 16-bit colour."""
    height, width, channels = values.shape
    rows = values.astype(">u2", order="C").reshape(height, -1).view(np.uint8)
    unfiltered = np.pad(rows, ((0, 0), (1, 0)))
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 0 if channels == 1 else 2, 0, 0, 0),
        b"IDAT" + zlib.compress(unfiltered.tobytes(), _FAST),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
