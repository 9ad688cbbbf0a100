"""Read a mask, however it was encoded, and fit it to its sample."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.sample import Sample
from gapsight.data.decode import deep_values, in_plain_mode, opened, upright
from gapsight.data.faults import PassingFault
from gapsight.data.reduction import Array, Size, by_area, in_words

MaskSource = Path | Image.Image | Array
"""A file, a Pillow image or (H, W) values."""

_LOSSY = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")
_MOST_CLASSES = 32
_CODEC_NOISE = 8


def with_masks(sample: Sample, sources: Mapping[str, MaskSource | None]) -> Sample:
    """`sample` with each mask that fits it, and a note for each that does not."""
    masks, notes = {}, list(sample.notes)
    for name, source in sources.items():
        if source is None:
            notes.append(f"There is no mask '{name}' for this image. Add one.")
            continue
        try:
            masks[name] = read_mask(source, sample.full_size or sample.size, sample.size)
        except InputError as error:
            file = f" ({source})" if isinstance(source, Path) else ""
            if isinstance(error, PassingFault):
                raise PassingFault(f"The mask '{name}'{file}: {error}") from None
            notes.append(f"The mask '{name}'{file} was left out. {error}")
    return replace(sample, masks=masks, notes=tuple(notes))


def read_mask(source: MaskSource, full_size: Size, size: Size) -> Tensor:
    """Float32 weights in [0, 1] of `size`, from a mask that must be of `full_size`."""
    if isinstance(source, Path | Image.Image):
        with opened(source) as image:
            weights = upright(_weights_of_image(image, source), image)
    else:
        weights = _weights(source)
    if weights.shape != full_size:
        turned = weights.shape == full_size[::-1]
        raise InputError(
            f"It has {in_words(weights.shape)} pixels, and its image {in_words(full_size)}. "
            + ("Draw it on the upright image." if turned else "Save it at the image's size.")
        )
    plane = (
        np.array(weights, np.float32, order="C") if size == full_size else by_area(weights, size)
    )
    return torch.from_numpy(plane).div_(255 if weights.dtype == np.uint8 else 1).clamp_(0, 1)


def _weights_of_image(image: Image.Image, source: Path | Image.Image) -> Array:
    values = deep_values(image, source)
    if values is None:
        values = np.atleast_3d(np.asarray(in_plain_mode(image)))
    colour, alpha = (values, None) if values.shape[2] % 2 else (values[..., :-1], values[..., -1])
    brightness = colour[..., 0]
    for channel in range(1, colour.shape[2]):
        brightness = np.maximum(brightness, colour[..., channel])
    if alpha is not None and alpha.min() < max(alpha.max(), 1):
        if not _is_black_and_white(brightness[alpha > 0]):
            return _weights(alpha)
        brightness = np.where(alpha > 0, brightness, 0)
    if image.format in _LOSSY:
        # Brightness is stored more exactly than colour.
        return _without_ringing(np.asarray(image.convert("L")))
    if image.mode == "P" and _numbers_classes(image, brightness):
        inside: Array = np.asarray(image) != 0
        return inside
    if colour.shape[2] == 3 and _few_values(brightness) and (colour[..., :1] != colour).any():
        return _above_background(brightness)
    return _weights(brightness)


def _weights(values: Array) -> Array:
    """Booleans, uint8 up to 255, or floats up to 1."""
    if values.dtype.kind == "b":
        return values
    if values.dtype.kind not in "iuf" or not np.isfinite([values.min(), values.max()]).all():
        raise InputError("Some of its values are not numbers. Use 0 outside and 1 inside.")
    low, high = values.min(), values.max()
    if low < 0:
        raise InputError("Some of its values are negative. Use 0 outside and 1 inside.")
    if high <= 1:
        return values if values.dtype.kind == "f" else values != 0
    # Beside small class numbers, 255 marks an outline. Beside others, it is the top of a soft edge.
    if _few_values(values) and (
        high not in (255, 65535) or not ((values > _MOST_CLASSES) & (values < high)).any()
    ):
        return _above_background(values)
    if high <= 255:
        return values.astype(np.uint8, copy=False)
    scaled: Array = np.divide(values, high, dtype=np.float32)
    return scaled


def _few_values(values: Array) -> bool:
    """Whether these are the numbers or colours of classes, and no soft edges."""
    if values.dtype == np.uint8:
        return Image.fromarray(values).getcolors(_MOST_CLASSES) is not None
    return len(np.unique(values)) <= _MOST_CLASSES


def _above_background(values: Array) -> Array:
    low = values.min()
    inside: Array = values > (low if low < values.max() else 0)
    return inside


def _numbers_classes(image: Image.Image, brightness: Array) -> bool:
    """Whether a palette's colours say nothing: it has no black background, or is all black."""
    return bool(brightness.min() > 0 or brightness.max() == 0) and len(image.getcolors() or ()) > 1


def _is_black_and_white(visible: Array) -> bool:
    """Whether an image with transparency is a drawn mask, and no cut-out or layer of paint."""
    if not visible.size or not visible.max():
        return False
    black, white = (visible == 0).mean(), (visible == visible.max()).mean()
    return bool(black > 0.01 and white > 0.01 and black + white > 0.95)


def _without_ringing(grey: Array) -> Array:
    """Cut halfway to the usual value inside, which the brightest value overshoots."""
    counts, peak = np.array(Image.fromarray(grey).histogram()), int(grey.max())
    if peak <= _CODEC_NOISE:
        if peak:
            raise InputError("Lossy compression has spoilt its small values. Save it as PNG.")
        return grey
    usual = peak // 2 + int(counts[peak // 2 :].argmax())
    return grey > usual // 2
