"""A user's folder: a model that tells red from green from blue, and photos to test it on."""

import numpy as np
import yaml
from PIL import Image

NETS = """
from torch import nn

class Channels(nn.Module):
    def forward(self, images):
        return images.mean((2, 3)) * 20
"""
MODEL = {"source": "nets.py:Channels", "labels": ["red", "green", "blue"]}

TURN = {"kind": "invariance", "name": "turn", "change": "hue", "search": {"steps": 12}}
"""Any hue: a common gap on every photo."""
TINT = TURN | {"name": "tint", "change": {"kind": "hue", "degrees": 10}}
"""No gap."""


def add_photo(folder, name, colour):
    path = folder / "photos" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((12, 18, 3), colour, np.uint8)).save(path)


def lay_out(folder):
    folder.mkdir(exist_ok=True)
    (folder / "nets.py").write_text(NETS)
    add_photo(folder, "red/a.png", (200, 40, 40))
    add_photo(folder, "green/b.png", (40, 200, 40))
    return folder


def write_suite(folder, *checks, name="suite.yaml", **fields):
    suite = {"model": MODEL, "data": "photos", "checks": list(checks), **fields}
    (folder / name).write_text(yaml.safe_dump(suite))
    return folder / name
