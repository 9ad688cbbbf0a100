"""Heat maps, laid over their images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from gapsight.checks.stability.results import Explanation
from gapsight.report.pictures import Picture, embed, read_image, shrunk

_OUTLINE = (0, 229, 255)
_STOPS = (-1, -0.5, 0, 0.35, 0.7, 1)
_COLOURS = np.array(
    [(150, 225, 255), (30, 110, 235), (20, 10, 50), (165, 30, 95), (245, 125, 20), (252, 250, 170)]
)


def heat_picture(
    folder: Path, image: str | None, heat: str | None, region: str | None = None
) -> Picture | None:
    """Support glows from red to yellow and objection in blue, over the image in dim grey."""
    photo, grey = read_image(folder, image), read_image(folder, heat)
    if photo is None or grey is None:
        return None
    photo = shrunk(photo).convert("L")
    values = np.asarray(grey.convert("L").resize(photo.size, Image.Resampling.BOX)) / 127.5 - 1
    colours = np.stack([np.interp(values, _STOPS, channel) for channel in _COLOURS.T], -1)
    cover = 0.4 + 0.4 * np.abs(values)[..., None]
    blend = colours * cover + np.asarray(photo)[..., None] * 0.8 * (1 - cover)
    if mask := read_image(folder, region):
        inside = np.asarray(mask.convert("L").resize(photo.size, Image.Resampling.BOX)) > 127
        grown = Image.fromarray(inside).convert("L").filter(ImageFilter.MaxFilter(3))
        blend[(np.asarray(grown) > 0) & ~inside] = _OUTLINE
    return embed(Image.fromarray(blend.round().astype(np.uint8)))


def gap_pictures(explanation: Explanation | None, folder: Path) -> list[Picture | None]:
    """A gap's maps before and after. Where a map is blank, the image alone."""
    return [
        heat_picture(folder, side.image, side.map, side.region)
        if side.map
        else embed(read_image(folder, side.image))
        for side in ((explanation.before, explanation.after) if explanation else ())
    ]
