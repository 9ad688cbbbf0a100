"""Tiny models and data whose right answers can be worked out by hand."""

import torch
from torch import nn

import gapsight as gs
from gapsight.core.sample import Sample


def noise_images(count=4, height=12, width=18, channels=3, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(256, (count, channels, height, width), generator=generator) / 255


def flat_images(colour, count=2, height=12, width=18):
    return (torch.tensor(colour) * 255).round().view(1, -1, 1, 1).repeat(
        count, 1, height, width
    ) / 255


def samples_of(images, **fields):
    return [Sample(str(k), image, str(k), **fields) for k, image in enumerate(images)]


def small_cnn(classes=5, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        layers = [nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.ReLU(), nn.AdaptiveAvgPool2d(3)]
        return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(), nn.Linear(54, classes)).eval()


class StrongestChannel(nn.Module):
    """Class 0, 1 or 2 for an image that is mostly red, green or blue."""

    def __init__(self, gain=10.0, before=None, after=None):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(gain))
        self.before, self.after = before or nn.Identity(), after or nn.Identity()

    def forward(self, images):
        return self.after(self.before(images).mean((2, 3)) * self.gain)


def run_check(model, data, out=None, *, seed=0, batch_size=None, **check):
    """The result of one invariance check, and the run's folder."""
    check = gs.Invariance(**{"name": "check", "evidence": False, **check})
    suite = gs.Suite(model=model, data=gs.load_data(data), checks=[check], seed=seed)
    results = gs.run(suite, out, batch_size=batch_size)
    return results.checks[0], results.folder


def verdicts(result):
    return [finding.verdict for finding in result.findings]
