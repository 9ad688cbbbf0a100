"""Smooth little networks, whose maps do not jump with rounding."""

import torch
import torch.nn.functional as F
from torch import nn


def smooth_cnn(seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        layers = [nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.Tanh(), nn.AdaptiveAvgPool2d(3)]
        return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(), nn.Linear(54, 5)).eval()


def linear(*shape, classes=3):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return nn.Sequential(nn.Flatten(), nn.Linear(torch.Size(shape).numel(), classes))


def uniform(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


class SeesRed(nn.Module):
    """Its first logit is the amount of bright red, wherever that lies."""

    def forward(self, images):
        red = (images[:, 0] - 0.6).relu().sum((1, 2))
        return torch.stack([red + 1, -red], 1)


def red_spots(count, centred=False):
    """Dim noise with one small red square."""
    images = 0.4 * uniform(count, 3, 20, 40)
    for image, (down, across) in zip(images, uniform(count, 2, seed=1), strict=True):
        top, left = (8, 16) if centred else (int(down * 16), int(across * 32))
        image[0, top : top + 4, left : left + 8] = 1
    return images


def smooth_noise(inputs, targets):
    """One smooth random map, whatever the image: perfectly stable, and worthless."""
    fixed = F.interpolate(uniform(1, 1, 3, 3, seed=2), inputs.shape[2:], mode="bicubic")
    return fixed.expand(len(inputs), -1, -1, -1)
