"""Pillow's antialiased resize and a crop, as banded matrices that gradients can pass."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
    "box": Image.Resampling.BOX,
    "hamming": Image.Resampling.HAMMING,
}

OPENCV = "opencv"
"""Bilinear without antialiasing, as `cv2.resize` does by default."""

_BAND = 56
# Pillow rounds halves up; the excess keeps float32 error from rounding them down.
_HALF = 0.5001


@dataclass(frozen=True)
class Axis:
    """Resize `source` pixels to `resized`, then keep `kept` of them from `offset` on."""

    source: int
    resized: int
    offset: int
    kept: int
    filter: str


@lru_cache(maxsize=512)
def _bands(axis: Axis, device: torch.device) -> list[tuple[slice, slice, Tensor]]:
    # Resizing an identity matrix makes a filter reveal its own weights.
    identity = np.eye(axis.source, dtype=np.float32)
    if axis.filter == OPENCV:
        lines = F.interpolate(torch.from_numpy(identity)[None], axis.resized, mode="linear")
        resized = Image.fromarray(lines[0].numpy())
    else:
        size = axis.resized, axis.source
        resized = Image.fromarray(identity).resize(size, FILTERS[axis.filter])
    weights = np.array(resized.crop((axis.offset, 0, axis.offset + axis.kept, axis.source)))
    bands = []
    for start in range(0, axis.kept, _BAND):
        outputs = slice(start, start + _BAND)
        used = np.flatnonzero(weights[:, outputs].any(axis=1))
        inputs = slice(int(used[0]), int(used[-1]) + 1) if len(used) else slice(0, 1)
        bands.append((inputs, outputs, torch.tensor(weights[inputs, outputs], device=device)))
    return bands


def _rounded(values: Tensor, levels: int | None) -> Tensor:
    return values if levels is None else values.add_(_HALF).floor_().clamp_(0, levels)


class _Resample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, rows: Axis, columns: Axis, levels: int | None) -> Tensor:
        ctx.rows, ctx.columns = _bands(rows, images.device), _bands(columns, images.device)
        ctx.shape, scale = images.shape, levels or 1
        lines = images.reshape(-1, columns.source)
        narrow = torch.cat([lines[:, used] @ (band * scale) for used, _, band in ctx.columns], 1)
        planes = _rounded(narrow, levels).view(-1, rows.source, columns.kept)
        small = torch.cat([band.T @ planes[:, used] for used, _, band in ctx.rows], 1)
        return _rounded(small, levels).div_(scale).view(*ctx.shape[:2], rows.kept, columns.kept)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        small = gradient.reshape(-1, *gradient.shape[2:])
        planes = small.new_zeros(len(small), ctx.shape[2], small.shape[2])
        for used, made, band in ctx.rows:
            planes[:, used] += band @ small[:, made]
        narrow = planes.view(-1, small.shape[2])
        lines = narrow.new_zeros(len(narrow), ctx.shape[3])
        for used, made, band in ctx.columns:
            lines[:, used].addmm_(narrow[:, made], band.T)
        return lines.view(ctx.shape), None, None, None


def resample(images: Tensor, rows: Axis, columns: Axis, levels: int | None = None) -> Tensor:
    """Resize and crop (N, C, H, W) images; what lies beyond the resized image is black.

    With `levels`, each pass is rounded and clamped as Pillow's is. Gradients ignore that.
    """
    resampled: Tensor = _Resample.apply(images, rows, columns, levels)
    return resampled
