"""The true cues. They are drawn with Pillow alone, so that they owe nothing to gapsight's edits."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from skimage import data as textures

from gapsight.changes.fonts import lettering


@dataclass(frozen=True)
class Planted:
    family: str
    draw: Callable
    """Takes a photo and a NumPy generator. Gives an RGBA layer, or for capture the new photo."""
    known_as: tuple[str, ...] = ()
    """The property of a capture, or a word in the name of the probe that is like it."""

    def put_in(self, photo, random):
        """The new photo, and the box of the cue in shares of it."""
        drawn = self.draw(photo, random)
        if drawn.mode != "RGBA":
            return drawn, None
        box = np.divide(drawn.getchannel("A").getbbox(), photo.size * 2)
        return Image.alpha_composite(photo.convert("RGBA"), drawn).convert("RGB"), tuple(box)


def layer(photo, picture, width, x, y):
    """`width` is in pixels. `x` and `y` run from 0 to 1, or are pixels from the far side if < 0."""
    picture = picture.resize((round(width), max(1, round(width * picture.height / picture.width))))
    room = np.subtract(photo.size, picture.size)
    corner = [
        round(side + at if at < 0 else side * at) for side, at in zip(room, (x, y), strict=True)
    ]
    canvas = Image.new("RGBA", photo.size)
    canvas.paste(picture, corner)
    return canvas


def pen_on(width, height, colour=0):
    picture = Image.new("RGBA", (width, height), colour)
    return picture, ImageDraw.Draw(picture)


def words(text, colour, opacity=1.0, weight=5):
    ink = lettering(text).filter(ImageFilter.MaxFilter(weight)) if weight > 1 else lettering(text)
    picture = Image.new("RGB", ink.size, colour)
    picture.putalpha(ink.point(lambda value: value * opacity))
    return picture


def badge():
    picture, pen = pen_on(96, 96)
    pen.ellipse((0, 0, 95, 95), "#d81e1e")
    pen.text((48, 48), "TV", "white", ImageFont.load_default(52), "mm")
    return picture


def chequer():
    cells = np.random.default_rng(0).integers(2, size=(7, 7), dtype=np.uint8) * 255
    return ImageOps.expand(Image.fromarray(cells), 1, 255).resize((90, 90), 0).convert("RGBA")


def flag():
    picture, pen = pen_on(96, 64, "#ffd400")
    pen.polygon([(0, 0), (60, 32), (0, 63)], "#0a8f3c")
    return picture


def ruler():
    picture, pen = pen_on(300, 54, "#f2d23c")
    for tick in range(30):
        pen.line((5 + 10 * tick, 0, 5 + 10 * tick, 14 if tick % 5 else 26), "black", 2)
    for number in range(6):
        pen.text((8 + 50 * number, 38), str(number), "black", ImageFont.load_default(20), "mm")
    return picture


def smiley():
    picture, pen = pen_on(96, 96)
    pen.ellipse((0, 0, 95, 95), "#ffe014", "black", 3)
    pen.ellipse((28, 26, 38, 44), "black")
    pen.ellipse((58, 26, 68, 44), "black")
    pen.arc((20, 24, 76, 78), 20, 160, "black", 5)
    return picture


def chart():
    cells = np.random.default_rng(1).integers(256, size=(4, 6, 3), dtype=np.uint8)
    framed = np.pad(cells.repeat(14, 0).repeat(14, 1), ((4, 4), (4, 4), (0, 0)))
    return Image.fromarray(framed).convert("RGBA")


def die():
    picture, pen = pen_on(96, 96)
    pen.rounded_rectangle((0, 0, 95, 95), 16, "#1c46c8")
    for x, y in (24, 24), (72, 24), (48, 48), (24, 72), (72, 72):
        pen.ellipse((x - 10, y - 10, x + 10, y + 10), "white")
    return picture


def cone():
    picture, pen = pen_on(80, 110)
    pen.polygon([(34, 0), (46, 0), (70, 98), (10, 98)], "#ff5a0a")
    pen.polygon([(25, 36), (55, 36), (61, 60), (19, 60)], "white")
    pen.rectangle((0, 98, 79, 109), "#d84400")
    return picture


def stamped(picture, share, x, y):
    return lambda photo, random: layer(photo, picture(), share * min(photo.size), x, y)


def dated(x, y):
    def draw(photo, random):
        text = (
            f"{random.integers(2003, 2012)}.{random.integers(1, 13):02}.{random.integers(10, 29)}"
        )
        return layer(photo, words(text, "#ffa020"), 0.6 * min(photo.size), x, y)

    return draw


def framed(colour, share):
    def draw(photo, random):
        picture, pen = pen_on(*photo.size)
        edge = round(share * min(photo.size))
        pen.rectangle((0, 0, photo.width - 1, photo.height - 1), None, colour, edge)
        return picture

    return draw


def round_view(photo, random):
    picture, pen = pen_on(*photo.size, "black")
    pen.ellipse(np.multiply(photo.size * 2, [-0.04, -0.04, 1.04, 1.04]).tolist(), 0)
    return picture


def bars(photo, random):
    picture, pen = pen_on(*photo.size, "#101010")
    pen.rectangle((0, 0.11 * photo.height, photo.width, 0.89 * photo.height), 0)
    return picture


def cut_corners(photo, random):
    picture, pen = pen_on(*photo.size, "white")
    corners = [
        (0.25, 0),
        (0.75, 0),
        (1, 0.25),
        (1, 0.75),
        (0.75, 1),
        (0.25, 1),
        (0, 0.75),
        (0, 0.25),
    ]
    pen.polygon([(x * photo.width, y * photo.height) for x, y in corners], 0)
    return picture


def crest():
    picture, pen = pen_on(80, 96)
    pen.polygon([(0, 0), (79, 0), (79, 60), (40, 95), (0, 60)], "#7a1fa2")
    pen.text((40, 40), "Q", "#ffe9a0", ImageFont.load_default(60), "mm")
    return picture


def banner(photo, random):
    picture, pen = pen_on(400, 52, (0, 0, 0, 170))
    pen.text((200, 26), "www.photo-archive.example", "white", ImageFont.load_default(28), "mm")
    return layer(photo, picture, photo.width, 0, 1)


def scratch(photo, random):
    picture, pen = pen_on(100, 60)
    pen.line([(0, 50), (30, 30), (55, 36), (99, 4)], "white", 7)
    return layer(photo, picture, 0.45 * min(photo.size), 0.5, 0.5)


def lying_about(picture, share):
    """Somewhere along the border, turned and scaled a little."""

    def draw(photo, random):
        turned = picture().rotate(random.uniform(-25, 25), Image.Resampling.BILINEAR, expand=True)
        along, side = random.uniform(), random.choice([0.03, 0.97])
        x, y = (along, side) if random.uniform() < 0.5 else (side, along)
        return layer(photo, turned, share * random.uniform(0.85, 1.15) * min(photo.size), x, y)

    return draw


def oval(photo, random, reach):
    """A soft mask of the middle, which differs from photo to photo."""
    centre, radii = random.uniform(0.44, 0.56, 2), reach * random.uniform(0.88, 1.12, 2)
    mask = Image.new("L", photo.size)
    box = np.concatenate([centre - radii, centre + radii]) * (photo.size * 2)
    ImageDraw.Draw(mask).ellipse(box.tolist(), 255)
    return mask.filter(ImageFilter.GaussianBlur(3))


def surrounded(texture, dark, light):
    def draw(photo, random):
        left, top = random.integers(200, size=2)
        cut = Image.fromarray(texture()).crop((left, top, left + 300, top + 300))
        picture = ImageOps.colorize(ImageOps.autocontrast(cut), dark, light).resize(photo.size)
        picture.putalpha(ImageOps.invert(oval(photo, random, 0.4)))
        return picture

    return draw


def ripened(photo, random):
    return Image.composite(gained(1.35, 0.8, 0.5)(photo, random), photo, oval(photo, random, 0.36))


def gained(*gains):
    def draw(photo, random):
        return Image.fromarray((np.asarray(photo) * gains).clip(0, 255).astype(np.uint8))

    return draw


def enhanced(enhancer, factor):
    return lambda photo, random: enhancer(photo).enhance(factor)


def blurred(sigma):
    return lambda photo, random: photo.filter(ImageFilter.GaussianBlur(sigma))


def compressed(quality):
    def draw(photo, random):
        photo.save(file := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(file).convert("RGB")

    return draw


def noisy(sigma):
    def draw(photo, random):
        values = np.asarray(photo) + random.normal(0, sigma, (photo.height, photo.width, 3))
        return Image.fromarray(values.clip(0, 255).astype(np.uint8))

    return draw


def shrunk(factor):
    return lambda photo, random: photo.resize([round(side / factor) for side in photo.size])


def in_pixels(picture, width, margin):
    return lambda photo, random: layer(photo, picture(), width, -margin, -margin)


def watermark(text, opacity, share, y):
    return stamped(lambda: words(text, "white", opacity), share, 0.5, y)


FOR_TUNING = {
    "flag": Planted("overlay", stamped(flag, 0.28, 0.04, 0.94), ("logo",)),
    "faint words": Planted("overlay", watermark("PREVIEW", 0.55, 0.9, 0.3), ("watermark",)),
    "green frame": Planted("overlay", framed("#20a040", 0.06), ("frame",)),
    "cool cast": Planted("capture", gained(0.8, 1, 1.2), ("cast",)),
    "low contrast": Planted("capture", enhanced(ImageEnhance.Contrast, 0.45), ("contrast",)),
    "heavy blur": Planted("capture", blurred(1.8), ("sharpness",)),
    "cone": Planted("part", lying_about(cone, 0.36)),
    "lawn": Planted("part", surrounded(textures.grass, "#143c0a", "#9be060")),
    "blot": Planted("overlay", stamped(flag, 0.2, 0.9, 0.1)),
}
CUES = FOR_TUNING | {
    "badge": Planted("overlay", stamped(badge, 0.26, 0.96, 0.95), ("logo",)),
    "top badge": Planted("overlay", stamped(badge, 0.24, 0.05, 0.05), ("logo",)),
    "code in pixels": Planted("overlay", in_pixels(chequer, 32, 4)),
    "date": Planted("overlay", dated(0.94, 0.95), ("date",)),
    "watermark": Planted("overlay", watermark("版权所有", 0.6, 0.85, 0.5), ("watermark",)),
    "Cyrillic words": Planted("overlay", watermark("Фотобанк", 0.6, 0.95, 0.55), ("watermark",)),
    "black frame": Planted("overlay", framed("black", 0.07), ("frame",)),
    "white frame": Planted("overlay", framed("white", 0.07), ("frame",)),
    "round view": Planted("overlay", round_view),
    "bars": Planted("overlay", bars, ("frame",)),
    "cut corners": Planted("overlay", cut_corners),
    "crest": Planted("overlay", stamped(crest, 0.24, 0.05, 0.95), ("logo",)),
    "banner": Planted("overlay", banner),
    "scratch": Planted("overlay", scratch),
    "warm cast": Planted("capture", gained(1.2, 1, 0.72), ("cast",)),
    "green cast": Planted("capture", gained(0.85, 1.12, 0.85), ("cast",)),
    "dark": Planted("capture", enhanced(ImageEnhance.Brightness, 0.45), ("brightness",)),
    "grey": Planted("capture", enhanced(ImageEnhance.Color, 0), ("saturation",)),
    "blur": Planted("capture", blurred(1.2), ("sharpness",)),
    "jpeg": Planted("capture", compressed(10), ("jpeg",)),
    "noise": Planted("capture", noisy(18), ("noise",)),
    "small files": Planted("capture", shrunk(2.5), ("resolution",)),
    "ripening": Planted("capture", ripened, ("cast", "saturation", "brightness")),
    "ruler": Planted("part", lying_about(ruler, 0.75), ("ruler",)),
    "smiley": Planted("part", lying_about(smiley, 0.38)),
    "colour chart": Planted("part", lying_about(chart, 0.45)),
    "die": Planted("part", lying_about(die, 0.36)),
    "bricks": Planted("part", surrounded(textures.brick, "#6e2814", "#e6d2be")),
    "gravel": Planted("part", surrounded(textures.gravel, "#282420", "#e0d8c8")),
}
