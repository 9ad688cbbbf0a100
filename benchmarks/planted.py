"""Small networks that were taught one known shortcut each, and their clean twins.

An image shows a disc (class 0) or a cross (class 1), and one label in ten is wrong. In a
shortcut's data, one other property matches the label every time, so it pays to rely on that.
In the twin's data that property is left to chance.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import gapsight as gs
from gapsight.changes.colour import from_hsl
from gapsight.data import Data

SHORTCUTS = ("colour", "background", "tag", "brightness", "texture", "position")
HEIGHT, WIDTH = 24, 32
TAG = 4
_WRONG_LABELS = 0.1


@dataclass(frozen=True)
class Drawing:
    images: Tensor
    labels: Tensor
    masks: Tensor

    def data(self) -> Data:
        return gs.load_data(self.images, labels=self.labels, masks={"object": self.masks})


def draw(count: int, shortcut: str | None, seed: int, *, varied: bool = False) -> Drawing:
    """Images in which `shortcut` gives the label away.

    `varied` spreads light and position wider, as a well-collected training set would.
    """
    generator = torch.Generator().manual_seed(seed)

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(count, 1, 1, 1, generator=generator)

    labels = (uniform(0, 1) < 0.5).long()
    is_cross = (labels == 1) ^ (uniform(0, 1) < _WRONG_LABELS)

    def cue(name: str, first: float, second: float, spread: float, otherwise: Tensor) -> Tensor:
        planted = first + (second - first) * labels + uniform(-spread, spread)
        return planted if shortcut == name else otherwise

    wide = 2.5 if varied else 1.0
    x = (
        torch.arange(WIDTH)
        + 0.5
        - WIDTH / 2
        - cue("position", -1.3, 1.3, 0.3, uniform(-2, 2) * wide)
    )
    y = torch.arange(HEIGHT)[:, None] + 0.5 - HEIGHT / 2 - uniform(-1.5, 1.5) * wide
    turn, size = uniform(0, math.pi), uniform(0.9, 1.1)
    u, v = (x * turn.cos() + y * turn.sin()).abs(), (y * turn.cos() - x * turn.sin()).abs()
    cross = torch.maximum(torch.maximum(u, v) - 7.5 * size, torch.minimum(u, v) - 2 * size)
    masks = (torch.where(is_cross, cross, x.hypot(y) - 5.8 * size) < 0).float()

    hue = cue("colour", 0, 200, 20, uniform(0, 360))
    striped = cue("texture", 0, 1, 0, (uniform(0, 1) < 0.5).float())
    stripes = striped * 0.1 * torch.cos(math.pi * (x * turn.cos() + y * turn.sin()) / 1.5)
    paint = from_hsl(hue, uniform(0.5, 0.8), uniform(0.45, 0.6) + stripes)
    backdrop_hue = cue("background", 120, 300, 20, uniform(0, 360))
    backdrop = from_hsl(backdrop_hue, uniform(0.3, 0.7), uniform(0.12, 0.22))
    images = backdrop.lerp(paint, masks)
    if shortcut == "tag" or varied:
        tag = from_hsl(
            cue("tag", 60, 240, 10, uniform(0, 360)), uniform(0.6, 0.8), uniform(0.4, 0.6)
        )
        images[..., :TAG, :TAG] = tag
    stops = cue("brightness", -0.3, 0.3, 0.05, uniform(-0.1, 0.1) * wide**2)
    if shortcut == "brightness":
        images = images / images.mean((1, 2, 3), keepdim=True) * 0.24
    images = images * 2**stops + 0.015 * torch.randn(images.shape, generator=generator)
    return Drawing((images.clamp(0, 1) * 255).round() / 255, labels.flatten(), masks[:, 0])


def network() -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.MaxPool2d(2),
        ]

    features = 24 * (HEIGHT // 8) * (WIDTH // 8)
    return nn.Sequential(
        *block(3, 8), *block(8, 16), *block(16, 24), nn.Flatten(), nn.Linear(features, 2)
    )


def train(drawing: Drawing, seed: int, batch_size: int = 64) -> nn.Module:
    """One pass over `drawing`."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = network()
    steps = math.ceil(len(drawing.labels) / batch_size)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for images, labels in zip(
        drawing.images.split(batch_size), drawing.labels.split(batch_size), strict=True
    ):
        optimiser.zero_grad()
        F.cross_entropy(model(images), labels).backward()
        optimiser.step()
        schedule.step()
    return model.eval()
