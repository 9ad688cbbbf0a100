"""Cues that have misled other models. They are tried whether or not the photos have them."""

from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from gapsight.changes import Overlay
from gapsight.cues.base import Edit
from gapsight.cues.marks import Probe

_WATERMARKS = {
    # The words, place and opacity of ImageNet-W (Li et al. 2023).
    "Chinese": "捷径捷径捷径",
    "Latin": "Stock Photo",
    "Cyrillic": "Образец фото",
    "Arabic": "جميع الحقوق محفوظة",
    "Devanagari": "नमूना तस्वीर",
}
_WRITING = "text", "writing", "watermark", "watermarked", "caption"
_FRAMES = "frame", "framed", "border", "letterbox"
_SIGNS = "logo", "sign"


def probes(folder: Path) -> list[Probe]:
    """All probes. Their pictures are drawn into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)

    def drawn(name: str, picture: Image.Image) -> Path:
        picture.save(folder / f"{name}.png")
        return folder / f"{name}.png"

    return [
        *(
            _probe(
                f"{script} watermark", _WRITING, text=text, opacity=0.5, size=0.96, x=0.3, y=0.53
            )
            for script, text in _WATERMARKS.items()
        ),
        _probe(
            "date stamp",
            (*_WRITING, "date", "clock", "watch"),
            text="2009/07/14 16:32",
            colour="#ff8c1a",
            size=0.55,
            x=0.92,
            y=0.95,
        ),
        _probe("black frame", _FRAMES, image=drawn("black", _frame("black")), place="original"),
        _probe("white frame", _FRAMES, image=drawn("white", _frame("white")), place="original"),
        _probe(
            "ruler",
            ("rule", "ruler", "measure"),
            image=drawn("ruler", _ruler()),
            size=0.8,
            x=0.5,
            y=0.97,
        ),
        *(
            _probe(f"{name} logo", _SIGNS, image=drawn(name, logo()), size=0.2, x=x, y=y)
            for name, logo, x, y in (
                ("blue", _play_button, 0.04, 0.04),
                ("red", _initials, 0.96, 0.04),
                ("yellow", _warning, 0.96, 0.96),
            )
        ),
    ]


def _probe(name: str, depicts: tuple[str, ...], **overlay: Any) -> Probe:
    adding = Edit(change=Overlay(**overlay))
    article = "An" if name[0] == "A" else "A"
    return Probe(slug=name, subject=f"{article} {name}", adding=adding, depicts=depicts)


def _frame(colour: str) -> Image.Image:
    picture = Image.new("RGBA", (200, 200))
    ImageDraw.Draw(picture).rectangle((0, 0, 199, 199), outline=colour, width=12)
    return picture


def _ruler() -> Image.Image:
    picture = Image.new("RGBA", (408, 48), "#f4f1e6")
    pen = ImageDraw.Draw(picture)
    for tick in range(51):
        length = 28 if tick % 10 == 0 else 20 if tick % 5 == 0 else 12
        pen.line((4 + 8 * tick, 0, 4 + 8 * tick, length), "black", 2)
    return picture


def _play_button() -> Image.Image:
    picture = Image.new("RGBA", (128, 128))
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((0, 0, 127, 127), 26, "#1457c8")
    pen.ellipse((20, 20, 107, 107), outline="white", width=10)
    pen.regular_polygon((64, 64, 26), 3, 270, "white")
    return picture


def _initials() -> Image.Image:
    picture = Image.new("RGBA", (128, 128))
    pen = ImageDraw.Draw(picture)
    pen.regular_polygon((64, 64, 66), 6, fill="#c8102e")
    pen.line((30, 88, 30, 40, 64, 76, 98, 40, 98, 88), "white", 12, "curve")
    return picture


def _warning() -> Image.Image:
    picture = Image.new("RGBA", (128, 128))
    pen = ImageDraw.Draw(picture)
    pen.regular_polygon((64, 64, 64), 4, 45, "#ffcc00")
    pen.polygon([(74, 24), (42, 70), (62, 70), (54, 104), (86, 56), (66, 56)], "black")
    return picture
