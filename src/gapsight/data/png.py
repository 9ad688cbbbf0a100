"""PNG files that hold an image's values exactly."""

import struct
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.data.images import read_image
from gapsight.data.reduction import Array

_UP = 2
"""PNG's filter that stores each row as its difference from the one above."""


def write_png(path: str | Path, image: Tensor, levels: int = 255) -> None:
    """Save (C, H, W) in [0, 1], grey or RGB, in 8 bits, or in 16 if `levels` is 65535."""
    if levels not in (255, 65535) or image.ndim != 3 or len(image) not in (1, 3):
        raise ValueError(f"No PNG has the shape {tuple(image.shape)} and {levels} levels.")
    whole = (image.detach().to("cpu", torch.float32) * levels).round_().clamp_(0, levels)
    planes, file = whole.numpy().astype("u1" if levels == 255 else ">u2"), Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(_encoded(np.stack(list(planes), axis=2, dtype=planes.dtype)))


def read_png(path: str | Path) -> Tensor:
    """The (C, H, W) image that `write_png` saved."""
    try:
        return read_image(Path(path), str(path)).image
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _encoded(values: Array) -> bytes:
    """Pillow cannot write 16-bit colour, and spends most of its time on choosing filters."""
    height, width, channels = values.shape
    rows = np.ascontiguousarray(values).reshape(height, -1).view(np.uint8)
    lines = np.full((height, 1 + rows.shape[1]), _UP, np.uint8)
    lines[0, 1:], lines[1:, 1:] = rows[0], rows[1:] - rows[:-1]
    packer = zlib.compressobj(1, memLevel=9, strategy=zlib.Z_RLE)
    depth, colour = 8 * values.itemsize, 0 if channels == 1 else 2
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0),
        b"IDAT" + packer.compress(lines.tobytes()) + packer.flush(),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
