"""A detector's boxes or a segmenter's mask, drawn on the image that they came from."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from gapsight.core.answer import Answer, MaskRuns
from gapsight.core.sample import Box
from gapsight.report.pictures import LONGEST_SIDE

Colour = tuple[int, int, int]

_FOLLOWED = (255, 214, 0)
_OTHER = (255, 255, 255)
_MISSING = (255, 64, 129)
_EDGE = (0, 0, 0)
_MASK_OPACITY = 90
_DASH = 6


def with_answer(
    image: Image.Image | None, answer: Answer | None, longest_side: int = LONGEST_SIDE
) -> Image.Image | None:
    """`image` with the answer's shapes on it, if it has any.

    The followed box or mask is yellow, other boxes are white, and a lost object's place is dashed.
    """
    if image is None or answer is None or not (answer.boxes or answer.missing or answer.mask):
        return image
    zoom = longest_side / max(image.size)
    size = max(1, round(image.width * zoom)), max(1, round(image.height * zoom))
    shown = image.resize(size, Image.Resampling.LANCZOS if zoom < 2 else Image.Resampling.NEAREST)
    if answer.mask:
        _tint(shown, answer.mask, zoom)
    draw = ImageDraw.Draw(shown)
    for found in sorted(answer.boxes, key=lambda found: found.followed):
        box = _scaled(found.box, zoom)
        if found.followed:
            draw.rectangle(box, outline=_EDGE, width=3)
            draw.rectangle(box, outline=_FOLLOWED, width=2)
            _caption(shown, box, f"{found.label} {found.score:.2f}", _FOLLOWED)
        else:  # Thin, or a crowd's boxes would hide the photo.
            draw.rectangle(box, outline=_OTHER)
    if answer.missing:
        _dashed(draw, _scaled(answer.missing, zoom))
    return shown


def _scaled(box: Box, zoom: float) -> tuple[int, int, int, int]:
    left, top, right, bottom = (round(edge * zoom) for edge in box)
    return left, top, max(left + 1, right), max(top + 1, bottom)


def _caption(image: Image.Image, box: Box, text: str, colour: Colour) -> None:
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(13)
    text = " ".join(text.split())
    width, height = draw.textlength(text, font) + 6, 17
    left = max(0, min(box[0], image.width - width))
    top = box[1] - height if box[1] >= height else min(box[3], image.height - height)
    draw.rectangle((left, top, left + width, top + height), fill=colour)
    draw.text((left + 3, top + 1), text, fill=_EDGE, font=font)


def _dashed(draw: ImageDraw.ImageDraw, box: tuple[int, int, int, int]) -> None:
    left, top, right, bottom = box
    for x in range(left, right, 2 * _DASH):
        for y in (top, bottom):
            draw.line((x, y, min(x + _DASH, right), y), fill=_MISSING, width=3)
    for y in range(top, bottom, 2 * _DASH):
        for x in (left, right):
            draw.line((x, y, x, min(y + _DASH, bottom)), fill=_MISSING, width=3)


def _tint(image: Image.Image, mask: MaskRuns, zoom: float) -> None:
    values = (np.arange(len(mask.runs)) % 2 * 255).astype(np.uint8)
    small = Image.fromarray(np.repeat(values, mask.runs).reshape(mask.size))
    left, top, right, bottom = _scaled(mask.frame, zoom)
    inside = Image.new("L", image.size)
    inside.paste(small.resize((right - left, bottom - top), Image.Resampling.BILINEAR), (left, top))
    inside = inside.point(lambda value: 255 * (value > 127))
    rim = np.asarray(inside) > np.asarray(inside.filter(ImageFilter.MinFilter(5)))
    image.paste(_FOLLOWED, mask=inside.point(lambda value: _MASK_OPACITY * (value > 0)))
    image.paste(_FOLLOWED, mask=Image.fromarray(rim))
