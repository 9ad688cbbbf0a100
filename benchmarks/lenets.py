"""The three LeNets of DeepXplore and DeepGauge, for 28 × 28 grey images in [0, 1].

In a suite: `model: {source: "lenets.py:lenet4", weights: lenet4.safetensors}`.
"""

from collections import OrderedDict

from torch import nn

CLASSES = 10
POOLED_PIXELS = 7 * 7


def lenet(first: int, second: int, *hidden: int) -> nn.Sequential:
    """Two convolutions with these many channels, then dense layers of the `hidden` widths."""
    layers = OrderedDict()
    for number, (source, width) in enumerate([(1, first), (first, second)], start=1):
        layers[f"conv{number}"] = nn.Conv2d(source, width, 5, padding=2)
        layers[f"relu{number}"] = nn.ReLU()
        layers[f"pool{number}"] = nn.MaxPool2d(2)
    layers["flatten"] = nn.Flatten()
    source = second * POOLED_PIXELS
    for number, width in enumerate(hidden, start=1):
        layers[f"fc{number}"] = nn.Linear(source, width)
        layers[f"relu{number + 2}"] = nn.ReLU()
        source = width
    layers["logits"] = nn.Linear(source, CLASSES)
    return nn.Sequential(layers)


def lenet1() -> nn.Sequential:
    return lenet(4, 12)


def lenet4() -> nn.Sequential:
    return lenet(6, 16, 84)


def lenet5() -> nn.Sequential:
    return lenet(6, 16, 120, 84)
