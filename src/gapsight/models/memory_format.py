"""Give the user's own convolutional network its input in the order that a CPU works in."""

import torch
from torch import Tensor, nn

from gapsight.core.streams import stream
from gapsight.models.fusing import TOLERANCE, agree, is_watched
from gapsight.models.model import Model

_FEWEST_CONVOLUTIONS = 5
_LEAST_VALUES = 3 * 64 * 64


def forward(model: Model, inputs: Tensor) -> Tensor:
    """As `model.forward`. The shape and values stay, and only their order in memory changes."""
    if _may_gain(model, inputs):
        key = "channels last", inputs.shape[1:]
        if key not in model.memo:
            model.memo[key] = _answers_alike(model, inputs.shape[1:])
        if model.memo[key]:
            inputs = inputs.contiguous(memory_format=torch.channels_last)
    return model.forward(inputs)


def _may_gain(model: Model, inputs: Tensor) -> bool:
    network, steps = model.module, model.preprocessing
    if network is None or not inputs.is_cpu or inputs[0].numel() < _LEAST_VALUES:
        return False
    # Each size needs its own trial, and a detector finds nothing in noise either way.
    one_size = steps.input_size((300, 400)) == steps.input_size((400, 300))
    return (
        one_size
        and model.task in ("classification", "embedding")
        and sum(type(module) is nn.Conv2d for module in network.modules()) >= _FEWEST_CONVOLUTIONS
        and not is_watched(network)
    )


@torch.no_grad()
def _answers_alike(model: Model, shape: torch.Size) -> bool:
    noise = torch.randn(1, *shape, generator=stream("channels last"))
    try:
        found = model.forward(noise.contiguous(memory_format=torch.channels_last))
        return agree(found, model.forward(noise), TOLERANCE)
    except Exception:  # Such as a `view` that needs the usual order.
        return False
