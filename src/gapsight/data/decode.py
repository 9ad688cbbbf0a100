"""Turn an image file into an upright array of the values that it stores."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from gapsight.core.errors import InputError, one_line
from gapsight.data.faults import raise_if_passing
from gapsight.data.reduction import Array, Size, reduced_size, shrink

MOST_PIXELS = 300_000_000

_FORMATS = {
    "AVIF": ".avif",
    "BMP": ".bmp",
    "GIF": ".gif",
    "HEIF": ".heic .heif .hif",
    "JPEG": ".jpg .jpeg .jpe .jfif .mpo",
    "JPEG2000": ".jp2 .j2k",
    "PNG": ".png .apng",
    "PPM": ".pbm .pgm .pnm .ppm",
    "TGA": ".tga",
    "TIFF": ".tif .tiff",
    "WEBP": ".webp",
}
SUFFIXES = frozenset(suffix for suffixes in _FORMATS.values() for suffix in suffixes.split())

Turn = tuple[bool, int, int]
"""Whether to transpose, then the steps down and across."""
AS_STORED: Turn = False, 1, 1

_UPRIGHT = {  # By EXIF orientation.
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_PILLOW_SETTINGS = threading.RLock()


@dataclass(frozen=True)
class Decoded:
    """`values` is (H, W, C): grey or RGB, and then alpha if C is even."""

    values: Array
    full_size: Size
    notes: tuple[str, ...] = ()


@contextmanager
def opened(source: Path | Image.Image) -> Iterator[Image.Image]:
    """An image whose pixels may not be decoded yet. Any failure inside is an `InputError`."""
    try:
        with _without_pillows_limit():
            if isinstance(source, Image.Image):
                yield source
                return
            with source.open("rb") as stream:
                image = Image.open(stream, formats=_formats())
                if image.width * image.height > MOST_PIXELS:
                    raise InputError(
                        f"It has {image.width}×{image.height} pixels, and the limit is "
                        f"{MOST_PIXELS // 10**6} megapixels. Save a smaller copy."
                    )
                yield image
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(
            "It is empty, damaged or in an unknown format. Save it again as PNG or JPEG."
        ) from None
    except Exception as error:  # Decoders raise nearly every type for a damaged file.
        raise_if_passing(error)
        raise InputError(f"It cannot be read ({one_line(error)}). Copy or save it again.") from None


def decode(source: Path | Image.Image, input_side: int | None = None) -> Decoded:
    """Decode an image, at reduced size if it is far larger than `input_side`."""
    with opened(source) as image:
        stored, notes = (image.height, image.width), _notes(image)
        size = reduced_size(stored, input_side)
        box = None
        if size and isinstance(source, Path) and (draft := image.draft(None, size[::-1])):
            box = draft[1]
        values = deep_values(image, source)
        if values is None:
            plain = in_plain_mode(image)
            if size:
                plain = plain.resize(size[::-1], Image.Resampling.BICUBIC, box, reducing_gap=3)
            values = np.atleast_3d(np.asarray(plain))
        elif size:
            values = shrink(values, size)
        transposed, _, _ = _orientation(image)
        return Decoded(upright(values, image), stored[::-1] if transposed else stored, notes)


def upright(values: Array, image: Image.Image) -> Array:
    """`values` turned as the orientation tag of `image` says."""
    return turned(values, _orientation(image))


def turned(values: Array, turn: Turn) -> Array:
    transpose, down, across = turn
    return (values.swapaxes(0, 1) if transpose else values)[::down, ::across]


def stored_turn(file: Path | Image.Image) -> Turn:
    """How the file's stored pixels are turned to stand upright."""
    with opened(file) as image:
        return _tagged_turn(image)


def in_plain_mode(image: Image.Image) -> Image.Image:
    """An image of up to 8 bits as L, LA, RGB or RGBA."""
    if image.mode in ("P", "PA"):
        colours = np.reshape(image.getpalette() or [], (-1, 3))
        grey = bool((colours == colours[:, :1]).all())
    else:
        grey = image.mode in ("1", "L", "LA", "La")
    mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)


def deep_values(image: Image.Image, source: Path | Image.Image) -> Array | None:
    """The (H, W, C) values of an image of more than 8 bits, or None for any other."""
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.atleast_3d(np.asarray(image))
        if image.mode != "F" and values.min() >= 0 and values.max() <= 65535:
            values = values.astype(np.uint16)
    elif isinstance(source, Path) and _holds_16_bit_colour(image):
        values = _colour_in_16_bits(image, source)
    else:
        return None
    if (clear := image.info.get("transparency")) is not None and values.dtype == np.uint16:
        alpha = (values != clear).any(axis=2, keepdims=True) * np.uint16(65535)
        values = np.concatenate([values, alpha], axis=2)
    return values


def _holds_16_bit_colour(image: Image.Image) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return 16 in image.getexif().get(ExifTags.Base.BitsPerSample, ())
    return image.format == "PNG" and ";16" in _raw_mode(image)


def _colour_in_16_bits(image: Image.Image, file: Path) -> Array:
    """Pillow keeps each value's high byte alone, so decode again with the byte order reversed."""
    raw_mode = _raw_mode(image)
    if raw_mode == "LA;16B":
        _set_raw_mode(image, "RGBA")
        return np.asarray(image).view(">u2").astype(np.uint16)
    if image.format == "TIFF" and image.getexif().get(ExifTags.Base.PlanarConfiguration) == 2:
        return _planar_tiff(file)
    with opened(file) as again:
        _set_raw_mode(again, raw_mode[:-1] + _OTHER_BYTE[raw_mode[-1]])
        values: Array = np.asarray(image).astype(np.uint16) << 8 | np.asarray(again)
        return values


def _planar_tiff(file: Path) -> Array:
    import tifffile  # Slow to import, and Pillow misreads only this one layout.

    return np.moveaxis(tifffile.imread(file, key=0), 0, 2)


def _raw_mode(image: Any) -> str:
    arguments = image.tile[0].args
    return str(arguments if isinstance(arguments, str) else arguments[0])


def _set_raw_mode(image: Any, mode: str) -> None:
    image.tile = [
        tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
        for tile in image.tile
    ]


def _orientation(image: Image.Image) -> Turn:
    """Pillow turns a TIFF as it decodes it."""
    return AS_STORED if image.format == "TIFF" else _tagged_turn(image)


def _tagged_turn(image: Image.Image) -> Turn:
    try:
        return _UPRIGHT[image.getexif()[ExifTags.Base.Orientation]]
    except Exception as error:  # Damaged metadata does not spoil the pixels.
        raise_if_passing(error)
        return AS_STORED


def _notes(image: Image.Image) -> tuple[str, ...]:
    notes = []
    if image.mode == "CMYK":
        notes.append("The file is CMYK, and was converted to RGB.")
    if image.format != "MPO" and getattr(image, "is_animated", False):
        notes.append("The file holds several pictures, and the first was read.")
    return tuple(notes)


@cache
def _formats() -> tuple[str, ...]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    Image.init()
    # TGA has no signature, so it is tried last.
    return tuple(sorted(Image.OPEN.keys() & _FORMATS, key=lambda name: (name == "TGA", name)))


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Pillow's settings are global, and its limit is below what phones make."""
    with _PILLOW_SETTINGS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        before = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = None, False
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = before
