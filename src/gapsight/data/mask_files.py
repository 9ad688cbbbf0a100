"""Decode a mask into the layers that may hold its region."""

from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
from PIL import Image

from gapsight.core.errors import InputError
from gapsight.data.decode import deep_values, in_plain_mode, opened, upright
from gapsight.data.mask_values import has_few_values
from gapsight.data.reduction import Array

MaskSource = Path | Image.Image | Array
"""A file, a Pillow image or (H, W) values."""

_LOSSY = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")
_CODEC_NOISE = 8
_SMALLEST_CLASS = 50


@dataclass(frozen=True)
class Layers:
    """Each is upright. `colour` is (H, W, C), and the others are (H, W)."""

    colour: Array
    alpha: Array | None = None
    """Only where it varies, or all is clear."""
    indices: Array | None = None
    """Of a palette."""
    luminance: Array | None = None
    """Of a lossy file, which stores it more exactly than colour."""

    @cached_property
    def brightness(self) -> Array:
        """That of the brightest channel, and 0 where it is clear."""
        values: Array = reduce(np.maximum, np.moveaxis(self.colour, 2, 0))
        return values if self.alpha is None else np.where(self.alpha > 0, values, 0)

    @cached_property
    def coloured(self) -> bool:
        return self.colour.shape[2] == 3 and bool((self.colour[..., :1] != self.colour).any())

    @property
    def is_photo(self) -> bool:
        return self.coloured and self.luminance is None and not has_few_values(self.brightness)

    def black_and_white(self, least: float) -> bool:
        """Whether what is visible is black and white, with more than the share `least` of each."""
        visible = self.brightness if self.alpha is None else self.brightness[self.alpha > 0]
        if not visible.size or not visible.max():
            return False
        black, white = (visible == 0).mean(), (visible == visible.max()).mean()
        return bool(min(black, white) > least and black + white > 0.95)

    @property
    def palette_is_arbitrary(self) -> bool:
        """Whether a palette's colours say nothing: it has no black background, or is all black."""
        if self.indices is None or self.indices.min() == self.indices.max():
            return False
        return bool(self.brightness.min() > 0 or self.brightness.max() == 0)


def decode_mask(source: MaskSource) -> Layers:
    if isinstance(source, Path | Image.Image):
        with opened(source) as image:
            layers = _layers(image, source)
    else:
        layers = Layers(source[..., None])
    values = layers.colour
    if values.dtype.kind not in "biuf" or not np.isfinite([values.min(), values.max()]).all():
        raise InputError("Some of its values are not numbers. Use 0 outside and 1 inside.")
    if values.min() < 0:
        raise InputError("Some of its values are negative. Use 0 outside and 1 inside.")
    return layers


def without_ringing(grey: Array) -> Array:
    """Cut a lossy mask halfway to the usual value inside, which the brightest value overshoots."""
    counts, peak = np.array(Image.fromarray(grey).histogram()), int(grey.max())
    if peak <= _CODEC_NOISE:
        if peak:
            raise InputError("Lossy compression has spoilt its small values. Save it as PNG.")
        return np.zeros(grey.shape, bool)
    cut = (peak // 2 + int(counts[peak // 2 :].argmax())) // 2
    if _flat_levels(counts, cut) > 1:
        raise InputError(
            "It has a dark class beside a bright one, which lossy compression has blurred. "
            "Save it as PNG."
        )
    return grey > cut


def _flat_levels(counts: Array, most: int) -> int:
    """How many values up to `most` stand out from those near them, as a flat area's does."""
    near = np.convolve(counts, np.ones(11), "same")
    around = np.convolve(counts, np.ones(41), "same")
    standing = np.flatnonzero(((near >= _SMALLEST_CLASS) & (near > 0.6 * around))[: most + 1])
    return int((np.diff(standing, prepend=-99) > _CODEC_NOISE).sum())


def _layers(image: Image.Image, source: Path | Image.Image) -> Layers:
    values = deep_values(image, source)
    if values is None:
        values = np.atleast_3d(np.asarray(in_plain_mode(image)))
    values = upright(values, image)
    colour, alpha = (values, None) if values.shape[2] % 2 else (values[..., :-1], values[..., -1])
    return Layers(
        colour,
        alpha if alpha is not None and alpha.min() < max(alpha.max(), 1) else None,
        upright(np.asarray(image), image) if image.mode == "P" else None,
        upright(np.asarray(image.convert("L")), image) if _is_lossy(image, source) else None,
    )


def _is_lossy(image: Image.Image, source: Path | Image.Image) -> bool:
    if image.format == "WEBP" and isinstance(source, Path):
        return b"VP8 " in source.read_bytes()  # The lossless chunk is called VP8L.
    return image.format in _LOSSY
