"""Bring tensors and arrays into one layout, without copying them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gapsight.core.errors import InputError, at_field
from gapsight.data.reduction import Array

Planes = Sequence[Array | Image.Image | None] | Array

_CHANNELS = (1, 3)


def as_array(given: Any) -> Array:
    if isinstance(given, Tensor):
        return (given.float() if given.dtype == torch.bfloat16 else given).numpy(force=True)
    if not hasattr(given, "__array__"):
        raise InputError(
            f"A {type(given).__name__} is no image. Give a tensor, an array or a Pillow image."
        )
    return np.asarray(given)


def image_block(given: Any) -> Array:
    """NCHW, NHWC or NHW images as an (N, H, W, C) view."""
    block = as_array(given)
    if block.ndim == 2 or (block.ndim == 3 and block.shape[2] in _CHANNELS):
        raise InputError(
            f"The shape {block.shape} is that of a single image. Put it in a list, or give a "
            "batch as (N, C, H, W), (N, H, W, C) or (N, H, W)."
        )
    return _channels_last(block, isinstance(given, Tensor), block.shape)


def single_image(given: Any) -> Array | Image.Image:
    """A CHW, HWC or HW image as an (H, W, C) view. A Pillow image stays as it is."""
    if isinstance(given, Image.Image):
        return given
    image = as_array(given)
    view: Array = _channels_last(image[None], isinstance(given, Tensor), image.shape)[0]
    return view


def named_planes(masks: Mapping[str, Any], count: int) -> dict[str, Planes]:
    planes = {}
    for name, given in masks.items():
        with at_field("masks", name):
            planes[name] = _mask_planes(given, count)
    return planes


def _mask_planes(given: Any, count: int) -> Planes:
    """An (H, W) mask for each of `count` images. A single mask serves them all."""
    masks: Planes
    if isinstance(given, list | tuple):
        masks = [m if m is None or isinstance(m, Image.Image) else _plane(m) for m in given]
    elif isinstance(given, Image.Image):
        masks = [given] * count
    elif (block := as_array(given)).ndim == 2:
        masks = [block] * count
    else:
        masks = _without_channel(block, 3)
    if len(masks) != count:
        raise InputError(f"There are {len(masks)} masks for {count} images. Give one for each.")
    return masks


def _plane(given: Any) -> Array:
    return _without_channel(as_array(given), 2)


def _without_channel(masks: Array, dimensions: int) -> Array:
    if masks.ndim == dimensions + 1 and 1 in (masks.shape[-3], masks.shape[-1]):
        masks = masks.squeeze(-3 if masks.shape[-3] == 1 else -1)
    if masks.ndim != dimensions or not masks.size:
        raise InputError(f"The shape {masks.shape} is no mask's. Give (H, W) for each image.")
    return masks


def _channels_last(block: Array, prefer_first: bool, shape: tuple[int, ...]) -> Array:
    if not block.size:
        raise InputError(f"The shape {shape} holds no pixels. Give at least one image.")
    if block.ndim == 3:
        return block[..., None]
    if block.ndim == 4:
        first, last = block.shape[1] in _CHANNELS, block.shape[3] in _CHANNELS
        if first and (prefer_first or not last):
            return block.transpose(0, 2, 3, 1)
        if last:
            return block
    raise InputError(
        f"The shape {shape} is not that of grey or RGB images. "
        "Give each one or three channels, first or last."
    )
