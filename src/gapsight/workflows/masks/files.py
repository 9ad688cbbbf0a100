"""Mask files that say how they were made, and their previews."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, PngImagePlugin

from gapsight.core.errors import InputError
from gapsight.core.files import replacing
from gapsight.data.decode import opened
from gapsight.data.reduction import Array, Size
from gapsight.workflows.masks.prompts import Prompt

_KEY = "gapsight"
_TINT, _MARK = (255, 0, 200), (255, 230, 0)


def write_mask(file: Path, likelihood: Array, full_size: Size, recipe: str, maker: str) -> None:
    soft = Image.fromarray((likelihood * 255).round().astype(np.uint8))
    whole = soft.resize(full_size[::-1], Image.Resampling.BILINEAR)
    mask = whole.point([0] * 128 + [255] * 128)
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", f"Model-labelled mask, by {maker}")
    text.add_text(_KEY, f"{recipe} {_digest(mask)}")
    with replacing(file) as stream:
        mask.save(stream, "PNG", pnginfo=text)


def recipe_of(file: Path) -> str | None:
    """What a mask was made from. None if it is the user's: an editor may keep the text, too."""
    try:
        with opened(file) as mask:
            recipe, _, pixels = str(mask.info.get(_KEY, "")).partition(" ")
            return recipe if pixels and pixels == _digest(mask) else None
    except InputError:
        return None


def write_preview(
    file: Path, picture: Image.Image, inside: Array, prompts: Sequence[Prompt], title: str
) -> None:
    """The picture with its mask tinted and edged, and what the outliner was told."""
    mask = Image.fromarray(inside.astype(np.uint8) * 255)
    tint = Image.new("RGB", picture.size, _TINT)
    preview = Image.composite(Image.blend(picture, tint, 0.4), picture, mask)
    preview.paste(tint, mask=mask.filter(ImageFilter.FIND_EDGES))
    pen, size = ImageDraw.Draw(preview), max(11, max(picture.size) // 70)

    def write(x: float, y: float, words: str) -> None:
        pen.text((x, y), words, _MARK, font_size=size, stroke_width=1, stroke_fill="black")

    for prompt in prompts:
        for point in prompt.points:
            pen.circle(point, size / 3, _MARK, "black")
        if prompt.box:
            pen.rectangle(prompt.box, outline=_MARK)
            write(prompt.box[0], max(0, prompt.box[1] - size - 3), prompt.caption)
    write(4, picture.height - size - 5, title)
    with replacing(file) as stream:
        preview.save(stream, "JPEG", quality=90)


def _digest(mask: Image.Image) -> str:
    hasher = hashlib.sha256(f"{mask.mode}{mask.size}".encode())
    hasher.update(mask.tobytes())
    return hasher.hexdigest()
