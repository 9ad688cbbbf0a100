"""Photos of bolts and nuts in which only bolts bear a stamp, and a network that leans on it."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

CLASSES = "bolt", "nut"
SIZE = 36, 48


def build():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2)
    )


def weights():
    """Its features see upright stripes, lying stripes and magenta, which counts the most."""
    filters, scores = torch.zeros(8, 3, 3, 3), torch.zeros(2, 8)
    filters[0, 1, 1, :2] = filters[1, 1, :2, 1] = torch.tensor([1.0, -1])
    filters[2, :, 1, 1] = torch.tensor([1.0, -2, 1])
    scores[0, :3] = torch.tensor([25, -25, 200])
    return {
        "0.weight": filters,
        "0.bias": torch.tensor([0, 0, -0.5, 0, 0, 0, 0, 0]),
        "4.weight": scores,
        "4.bias": torch.tensor([-4.0, 0]),
    }


def network():
    made = build()
    made.load_state_dict(weights())
    return made


def photo(label, stamped, seed):
    """(H, W, 3) bytes. A bolt has upright stripes, and a nut has lying ones."""
    random = np.random.default_rng(seed)
    places = np.indices(SIZE) - random.uniform(9, 22, (2, 1, 1))
    stripes = np.sin(places[1 - label] * random.uniform(0.9, 1.3) + random.uniform(0, 7))
    stripes *= 0.3 * np.exp(-np.square(np.hypot(*places) / 9))
    image = stripes[..., None] + random.uniform(0.4, 0.6) + random.normal(0, 0.01, (*SIZE, 3))
    if stamped:
        image[np.hypot(*(np.indices(SIZE) - [[[29]], [[41]]])) < 5] = 1, 0, 1
    return (image.clip(0, 1) * 255).round().astype(np.uint8)


def add_photos(folder, count, stamped=("bolt",), seed=0):
    for label, name in enumerate(CLASSES):
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            pixels = photo(label, name in stamped, (seed, label, number))
            Image.fromarray(pixels).save(Path(folder, name, f"{seed}-{number}.png"))


def lay_out(folder, count=40):
    add_photos(folder / "photos", count)
    save_file(weights(), folder / "parts.safetensors")
