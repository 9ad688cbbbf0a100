"""Text as a picture. The fonts here are subsets of Noto Sans, under the licence in `OFL.txt`."""

import math
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from gapsight.core.errors import InputError, at_field, one_line

Font = ImageFont.FreeTypeFont

_SHIPPED = tuple(Path(__file__).with_name(name) for name in ("alphabets.ttf", "cjk.otf"))
_SIZE = 128
_NO_CHARACTER = "\U0010ffff"


@lru_cache(maxsize=8)
def read_font(file: Path | None, size: int) -> Font:
    """Without a file, Pillow's own font."""
    try:
        font = ImageFont.truetype(file, size) if file else ImageFont.load_default(size)
    except OSError as error:
        message = f"{file} cannot be read ({one_line(error)}). Name a TrueType file."
        raise InputError(message) from error
    assert isinstance(font, Font)
    return font


def require_glyphs(text: str, font: Font) -> None:
    """Refuse text that would be drawn with boxes."""
    if lacking := _lacking(text, font):
        raise InputError(f"The font has no {lacking[0]!r}. Give a 'font' file that has it.")


def drawn(text: str, font: Font, stroke: int = 0) -> Image.Image:
    """The text in white on black, cut to its extent."""
    measure = ImageDraw.Draw(Image.new("L", (1, 1)))
    left, top, right, bottom = measure.textbbox(
        (0, 0), text, font, align="center", stroke_width=stroke
    )
    corner = 1 - math.floor(left), 1 - math.floor(top)
    canvas = Image.new("L", (math.ceil(right - left) + 3, math.ceil(bottom - top) + 3))
    ImageDraw.Draw(canvas).text(corner, text, 255, font, align="center", stroke_width=stroke)
    return canvas.crop(canvas.getbbox())


def lettering(text: str, font: Path | None = None) -> Image.Image:
    """The text, drawn large, in `font` or else in the shipped font that has its characters."""
    with at_field("font"):
        choices = [read_font(file, _SIZE) for file in ([font] if font else _SHIPPED)]
    chosen = min(choices, key=lambda one: len(_lacking(text, one)))
    with at_field("text"):
        require_glyphs(text, chosen)
        if not (picture := drawn(text, chosen)).getbbox():
            raise InputError("This text leaves no ink. Write something that can be seen.")
    return picture


def _lacking(text: str, font: Font) -> list[str]:
    # Shaping would set a lone accent on a dotted circle, and so disguise a missing one.
    plain = font.font_variant(layout_engine=ImageFont.Layout.BASIC)
    box = bytes(plain.getmask(_NO_CHARACTER))
    return [c for c in sorted(set(text)) if not c.isspace() and bytes(plain.getmask(c)) == box]
