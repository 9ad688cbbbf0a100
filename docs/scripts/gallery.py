"""Draw every change at its default extremes: python docs/scripts/gallery.py"""

import tempfile
import textwrap
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from skimage import data

from gapsight.changes import Change, Scene
from gapsight.core.sample import Sample
from gapsight.regions import Region

OUT = Path(__file__).parents[1] / "images" / "gallery"
WIDTH, HEIGHT, CAPTION = 300, 200, 34
FONT = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 11)

OUTSIDE = {"kind": "outside", "region": "subject"}
PLATE = {"kind": "polygon", "points": [[196, 150], [290, 128], [294, 162], [202, 192]]}


def sample(name, photo):
    def tensor(image):
        return torch.from_numpy(np.array(image.resize((WIDTH, HEIGHT), Image.LANCZOS))) / 255

    masks = {
        mask: tensor(Image.open(folder / f"{name}.png").convert("L"))
        for mask in ("colour", "subject")
        if (folder := files("gapsight.workflows.demo") / "masks" / mask)
    }
    return Sample(name, tensor(Image.fromarray(photo)).permute(2, 0, 1), name, masks=masks)


def extremes(change, scene, column):
    """Amounts at their lower bounds, their upper bounds, then alternating; manners are drawn."""
    space = change.space(scene)
    bounds, shares = space.bounds(1, torch.device("cpu")), torch.zeros(1, space.size)
    generator = torch.Generator().manual_seed(column + 3)
    for number, (name, place) in enumerate(space.slices().items()):
        one, drawn = space.ranges[name], torch.rand(place.stop - place.start, generator=generator)
        if one.shape:
            shares[0, place] = drawn.round()
        elif one.idle and one.whole:
            shares[0, place] = (column + 0.5) / 3 if one.count <= 3 else drawn
        elif one.circular and not one.idle:
            shares[0, place] = (0.2, 1, 0.8)[column]
        elif one.circular or name.rpartition(".")[2] in ("x", "y", "reach"):
            shares[0, place] = (0.1, 0.35, 0.62)[column] + 0.15 * (name in ("x", "y"))
        elif (
            (name == "size" and "opacity" in space.ranges)
            or name == "saturation"
            or one.unchanged == one.low
        ):
            shares[0, place] = 1
        elif one.unchanged != one.high:
            shares[0, place] = (0, 1, number % 2)[column]
    return space.unpack(bounds.at(torch.tensor([0]), shares))


def strip(change, region, samples):
    sheet = Image.new("RGB", (3 * WIDTH + 8, HEIGHT + CAPTION), "white")
    for column, one in enumerate(samples):
        scene = Scene.of([one], [column], region and [Region.parse(region).mask(one)])
        image, words = one.image, one.id
        if change:
            params = extremes(change, scene, column)
            image = change.apply(scene, params).images[0]
            words = change.describe({name: value[0] for name, value in params.items()})
        left = column * (WIDTH + 4)
        sheet.paste(
            Image.fromarray((image * 255).round().byte().permute(1, 2, 0).numpy()), (left, 0)
        )
        ImageDraw.Draw(sheet).text((left + 2, HEIGHT + 2), textwrap.fill(words, 50), "black", FONT)
    return sheet


def main(folder):
    cat, coffee = sample("cat", data.chelsea()), sample("coffee", data.coffee())
    motorcycle = sample("motorcycle", data.stereo_motorcycle()[0])
    for name in ("brick", "grass", "gravel"):
        Image.fromarray(getattr(data, name)()).save(folder / f"{name}.png")
    (scenes := folder.with_name("scenes")).mkdir()
    for name in ("grass", "hubble_deep_field", "rocket"):
        Image.fromarray(getattr(data, name)()).save(scenes / f"{name}.png")

    (donors := folder.with_name("donors")).mkdir()
    for one in (coffee, motorcycle):
        planes = torch.cat([one.image, one.masks["subject"][None]]).permute(1, 2, 0)
        Image.fromarray((planes * 255).byte().numpy()).save(donors / f"{one.id}.png")

    # A plain board on the table stands in for a sign.
    board = Region.parse(PLATE).mask(coffee)
    signed = Sample("board", coffee.image.lerp(torch.tensor(0.85), board), "board")
    usual = (cat, coffee, motorcycle)
    special = {
        "original": (None, None, usual),
        "repaint": ("repaint", "colour", usual),
        "hue": ("hue", "colour", usual),
        "wrap": ("wrap", "colour", usual),
        "texture": ({"kind": "texture", "folder": folder}, "colour", usual),
        "text": ("text", PLATE, [signed] * 3),
        "warp": ("warp", "subject", usual),
        "pixels": ({"kind": "pixels", "channels": "r"}, "colour", usual),
        "background": ("background", OUTSIDE, usual),
        "background_blur": ({"kind": "background", "blur": "3%"}, OUTSIDE, usual),
        "background_folder": ({"kind": "background", "folder": scenes}, OUTSIDE, usual),
        "overlay": ({"kind": "overlay", "text": "DRAFT", "opacity": 0.5}, None, usual),
        "transplant": ({"kind": "transplant", "donors": donors, "keep_off": True}, OUTSIDE, usual),
        "inpaint": ({"kind": "inpaint", "box": [0.7, 0.65, 0.95, 0.95]}, None, usual),
        "tone": ({"kind": "tone", "gains": [1.15, 1, 0.85]}, None, usual),
        "compose": (["rotation", "fog", "noise"], None, usual),
    }
    plain = {kind: (kind, None, usual) for kind in Change.members if kind != "simulator"}
    OUT.mkdir(parents=True, exist_ok=True)
    for name, (change, region, samples) in (plain | special).items():
        strip(change and Change.parse(change), region, samples).save(
            OUT / f"{name}.jpg", quality=78
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (textures := Path(scratch) / "textures").mkdir()
        main(textures)
