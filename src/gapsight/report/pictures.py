"""Small copies of a run's images, to embed in the page."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from gapsight.core.sample import Box

LONGEST_SIDE = 480

_MOST_LOSSLESS_PIXELS = 96 * 96
_OUTLINE = (0, 229, 255)
_CHEQUER_GREYS, _SQUARES = (104, 136), 12


@dataclass(frozen=True)
class Picture:
    """An image as a `data:` address. The `figure` macro shows one."""

    address: str
    width: int
    height: int
    coarse: bool
    """Whether it is so small that its pixels should show as squares."""


def read_image(folder: Path, path: str | None) -> Image.Image | None:
    """A saved image as 8-bit RGB, or None if it is gone: the report is still worth having."""
    if path is None:
        return None
    try:
        with Image.open(folder / path) as image:
            if image.mode.startswith("I"):
                # Pillow's own conversion clips 16-bit grey to white.
                grey = (np.asarray(image) / 257).round().astype(np.uint8)
                return Image.fromarray(grey).convert("RGB")
            return image.convert("RGB")
    except (OSError, Image.DecompressionBombError):
        return None


def on_chequer(folder: Path, path: str) -> Image.Image | None:
    """A cut-out, close up, on a square of greys that show both black and white marks."""
    try:
        with Image.open(folder / path) as image:
            cut_out = image.convert("RGBA")
    except (OSError, Image.DecompressionBombError):
        return None
    cut_out = cut_out.crop(cut_out.getbbox())
    side = _SQUARES * (max(cut_out.size) // (_SQUARES - 2) + 1)
    squares = (np.indices((side, side)) * _SQUARES // side).sum(0) % 2
    shown = Image.fromarray(np.take(_CHEQUER_GREYS, squares).astype(np.uint8)).convert("RGB")
    shown.paste(cut_out, ((side - cut_out.width) // 2, (side - cut_out.height) // 2), cut_out)
    return shown


def shrunk(image: Image.Image, longest_side: int = LONGEST_SIDE) -> Image.Image:
    copy = image.copy()
    copy.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    return copy


def embed(image: Image.Image | None, longest_side: int = LONGEST_SIDE) -> Picture | None:
    if image is None:
        return None
    coarse = image.width * image.height <= _MOST_LOSSLESS_PIXELS
    image, stream = shrunk(image, longest_side), io.BytesIO()
    image.save(stream, "WEBP", lossless=coarse, quality=80, method=2)
    address = f"data:image/webp;base64,{base64.b64encode(stream.getvalue()).decode()}"
    return Picture(address, image.width, image.height, coarse)


def with_region(image: Image.Image, region: Image.Image) -> Image.Image:
    """`image` with the region outlined, and all else dimmed."""
    image = shrunk(image)
    mask = region.convert("L").resize(image.size, Image.Resampling.BOX)
    dimmed = image.convert("L").point(lambda value: value * 2 // 5).convert("RGB")
    shown = Image.composite(image, dimmed, mask)
    inside = mask.point(lambda value: 255 * (value > 63))
    around = np.asarray(inside.filter(ImageFilter.MaxFilter(3))) > np.asarray(inside)
    shown.paste(_OUTLINE, mask=Image.fromarray(around))
    return shown


def as_model_sees(
    image: Image.Image, frame: Box | None, input_size: tuple[int, int] | None
) -> Image.Image:
    """`frame` cut out of `image`, black past its edges, and resized to (height, width)."""
    if frame is not None:
        left, top, right, bottom = (round(edge) for edge in frame)
        image = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
    if input_size is None:
        return image
    return image.resize(input_size[::-1], Image.Resampling.BICUBIC)


def tiles(strip: Image.Image, count: int) -> list[Image.Image]:
    """The `count` pictures of equal width that lie side by side in `strip`."""
    width = strip.width // count
    return [strip.crop((at * width, 0, (at + 1) * width, strip.height)) for at in range(count)]
