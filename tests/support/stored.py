"""The projects under tests/release/stored, which earlier releases wrote."""

import shutil
from pathlib import Path

import numpy as np
import torch
from PIL import Image

STORED = Path(__file__).parents[1] / "release" / "stored"
HOME = "/project"
"""Where their files say that they lie."""


def unpack(name, folder):
    """A copy of a stored project, as if it had been made in `folder`."""
    shutil.copytree(STORED / name, folder)
    results = folder / "run/results.json"
    results.write_bytes(results.read_bytes().replace(HOME.encode(), folder.as_posix().encode()))
    return folder


def images_in(folder):
    images = np.stack([Image.open(file) for file in sorted(folder.rglob("*.png"))])
    return torch.from_numpy(images).permute(0, 3, 1, 2) / 255
