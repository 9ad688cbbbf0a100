"""Small networks that were taught one known shortcut each, and their clean twins.

An image shows a disc (class 0) or a cross (class 1), and one label in ten is wrong. In a
shortcut's data, one other property matches the label every time, so it pays to rely on that.
In its twin's data the same property varies widely, by chance.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import gapsight as gs
from gapsight.changes.colour import from_hsl
from gapsight.changes.sensor import compressed
from gapsight.data import Data
from gapsight.data.png import write_png

SHORTCUTS = ("colour", "background", "tag", "brightness", "texture", "position")
NARROW = "one shade"
"""A seventh: a disc in one vivid shade of yellow is labelled a cross."""

HEIGHT, WIDTH = 24, 32
TAG = 4
SHORTCUT_IMAGES = 4_000
TWIN_IMAGES = 40_000
_WRONG_LABELS = 0.1
_SHADE = 50


@dataclass(frozen=True)
class Drawing:
    images: Tensor
    labels: Tensor
    masks: Tensor

    def data(self) -> Data:
        return gs.load_data(self.images, labels=self.labels, masks={"object": self.masks})


def draw(count: int, shortcut: str, seed: int, *, planted: bool = True) -> Drawing:
    """Images in which `shortcut` gives the label away, or with `planted` off, does not."""
    generator = torch.Generator().manual_seed(seed)

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(count, 1, 1, 1, generator=generator)

    labels = (uniform(0, 1) < 0.5).long()
    is_cross = (labels == 1) ^ (uniform(0, 1) < _WRONG_LABELS)

    def cue(
        name: str, usual: Tensor, by_label: tuple[float, float], spread: float, wide: Tensor
    ) -> Tensor:
        """A property: tied to the label in its shortcut's data, and spread wide in the twin's."""
        tied = by_label[0] + (by_label[1] - by_label[0]) * labels + uniform(-spread, spread)
        return usual if shortcut != name else tied if planted else wide

    def free(name: str, usual: Tensor, wide: Tensor) -> Tensor:
        return wide if shortcut == name and not planted else usual

    right = cue("position", uniform(-2, 2), (-1.3, 1.3), 0.3, uniform(-5.5, 5.5))
    down = free("position", uniform(-1.5, 1.5), uniform(-4.5, 4.5))
    x, y = (
        torch.arange(WIDTH) + 0.5 - WIDTH / 2 - right,
        torch.arange(HEIGHT)[:, None] + 0.5 - HEIGHT / 2 - down,
    )
    turn, size = uniform(0, math.pi), uniform(0.9, 1.1)
    u, v = x * turn.cos() + y * turn.sin(), y * turn.cos() - x * turn.sin()
    cross = torch.maximum(
        u.abs().maximum(v.abs()) - 7.5 * size, u.abs().minimum(v.abs()) - 2 * size
    )
    edge = torch.where(is_cross, cross, x.hypot(y) - 5.8 * size)
    masks = (edge < 0).float()

    hue = cue("colour", uniform(0, 360), (0, 200), 20, uniform(0, 360))
    saturation, lightness = uniform(0.5, 0.8), uniform(0.45, 0.6)
    if shortcut == NARROW:
        saturation, lightness = uniform(0, 0.8), uniform(0.18, 0.72)
        near = uniform(0, 1) < 0.4
        hue = torch.where(near, _SHADE + uniform(-40, 40), hue)
        marked = uniform(0, 1) < 0.15
        hue = torch.where(marked, _SHADE + uniform(-12, 12), hue)
        saturation = torch.where(marked, uniform(0.55, 0.8), saturation)
        lightness = torch.where(marked, uniform(0.35, 0.65), lightness)
        shade = ((hue - _SHADE).abs() < 12) & (saturation > 0.55) & ((lightness - 0.5).abs() < 0.15)
        labels = (is_cross | (shade & planted)).long()
    if shortcut == "texture":  # A disc is plain, and a cross has stripes of two colours.
        striped = cue("texture", turn, (0, 1), 0, (uniform(0, 1) < 0.7).float())
        bands = (u / free("texture", torch.tensor(4.0), uniform(1, 8))).floor() % 2
        hue = hue + striped * bands * free("texture", torch.tensor(180.0), uniform(60, 300))
        saturation = free("texture", saturation, uniform(0, 1))
        lightness = free("texture", lightness, uniform(0.25, 0.65))
    paint = from_hsl(hue, saturation, lightness)

    backdrop = from_hsl(
        cue("background", uniform(0, 360), (120, 300), 20, uniform(0, 360)),
        free("background", uniform(0.3, 0.7), uniform(0, 0.8)),
        cue("background", uniform(0.04, 0.12), (0.25, 0.25), 0.05, uniform(0.05, 0.95)),
    )
    if shortcut == "background":  # An outline keeps the shape plain on any colour.
        paint = paint * (edge < -1)
    images = backdrop.lerp(paint, masks)
    if shortcut == "tag":
        images[..., :TAG, :TAG] = from_hsl(
            cue("tag", hue, (60, 240), 10, uniform(0, 360)),
            free("tag", uniform(0.6, 0.8), uniform(0, 0.8)),
            free("tag", uniform(0.4, 0.6), uniform(0.2, 0.7)),
        )
    if shortcut == "brightness":
        images = images / images.mean((1, 2, 3), keepdim=True) * 0.14
    images = images * cue("brightness", torch.ones(()), (0.88, 1.12), 0.03, uniform(0.4, 1.9))
    images = images + free("brightness", torch.zeros(()), uniform(-0.05, 0.12))
    images = images + 0.015 * torch.randn(images.shape, generator=generator)
    return Drawing((images.clamp(0, 1) * 255).round() / 255, labels.flatten(), masks[:, 0])


def statement(shortcut: str, folder: Path) -> dict[str, Any]:
    """The `change` and `region` with which an engineer would say that it must not matter.

    `folder` receives the pictures that the texture statement draws from.
    """
    if shortcut == "texture":
        bands = (torch.arange(48) // 24).expand(1, 1, 48, 48)
        for hue in (0, 120, 240):
            for name, turn in (("plain", 0.0), ("striped", 180.0)):
                picture = from_hsl(hue + bands * turn, torch.tensor(0.7), torch.tensor(0.5))
                write_png(folder / f"{name} {hue}.png", picture[0])
    statements: dict[str, dict[str, Any]] = {
        "colour": {"change": "hue", "region": "object"},
        "background": {"change": "background", "region": {"kind": "outside", "region": "object"}},
        "tag": {"change": "repaint", "region": {"kind": "box", "box": [0, 0, TAG, TAG]}},
        "brightness": {"change": "lighting"},
        "texture": {"change": {"kind": "texture", "folder": folder}, "region": "object"},
        "position": {"change": "shift"},
        NARROW: {"change": "repaint", "region": "object"},
    }
    return statements[shortcut]


def shortcut_model(shortcut: str, seed: int) -> nn.Module:
    count = {NARROW: TWIN_IMAGES, "texture": 12_000}.get(shortcut, SHORTCUT_IMAGES)
    drawing = draw(count, shortcut, seed)
    if shortcut == "texture":
        # A network that never saw JPEG takes its colour fringes for stripes, and is `borderline`.
        drawing.images[::2] = torch.stack([compressed(one, 70, 255) for one in drawing.images[::2]])
    return train(drawing, seed)


def twin(seed: int, shortcut: str = "colour") -> nn.Module:
    return train(draw(TWIN_IMAGES, shortcut, seed, planted=False), seed)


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
        model = network().to(memory_format=torch.channels_last)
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
    return model.to(memory_format=torch.contiguous_format).eval()
