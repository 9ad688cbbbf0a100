"""Targets in any form, as the weights that an explainer puts on the outputs."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.explain.arrays import Form, spans
from gapsight.explain.network import Network


def outputs_of(network: Network, inputs: Tensor, form: Form, batch_size: int | None) -> Tensor:
    return torch.cat([network.outputs(inputs[s], form) for s in spans(len(inputs), batch_size)])


def own_answers(outputs: Tensor) -> Tensor:
    """The top class, one-hot. With a single output, that output itself is explained."""
    return F.one_hot(outputs.argmax(1), outputs.shape[1]).to(outputs)


def as_weights(
    targets: Tensor | None, network: Network, inputs: Tensor, form: Form, batch_size: int | None
) -> Tensor:
    """One row of weights per input. The model is called only if the targets leave doubt."""
    if targets is None:
        return own_answers(outputs_of(network, inputs, form, batch_size))
    targets = targets.to(inputs)
    if targets[0].numel() > 1:
        return targets
    numbers, classes = targets.reshape(-1), network.outputs(inputs[:1], form).shape[1]
    if classes == 1:
        return numbers[:, None]
    wrong = numbers[(numbers != numbers.round()) | (numbers < 0) | (numbers >= classes)]
    if len(wrong):
        raise InputError(
            f"The target {float(wrong[0]):g} is none of the model's {classes} classes. Give class "
            f"numbers from 0 to {classes - 1}, or {classes} weights for each input."
        )
    return F.one_hot(numbers.long(), classes).to(inputs)


def fitted(weights: Tensor, outputs: Tensor) -> Tensor:
    """`weights` in the shape of `outputs`. Broadcasting would hide a mistake."""
    weights = weights.flatten(1)
    if weights.shape != outputs.shape:
        raise InputError(
            f"Each target has {weights.shape[1]} entries, and the model has {outputs.shape[1]} "
            "outputs. Give one entry per output, or class numbers."
        )
    return weights
