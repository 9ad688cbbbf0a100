"""A faster private copy of a network, for searching. Verdicts never come from it."""

import copy
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from gapsight.core.streams import stream
from gapsight.models.model import Model
from gapsight.models.moving import copy_of

TOLERANCE = 1e-4
_INNER_TOLERANCE = 1e-3
_VALUES_COMPARED = 1000
_MOST_PARAMETERS = 200_000_000
_LARGE_INPUT = 512 * 512


def fuse(model: Model, shape: torch.Size) -> Model:
    """`model` with its batch norms folded into their convolutions, and channels last.

    The copy is tried on noise of the image `shape`. If it answers differently, if its layers
    get other inputs, or if it cannot be made, this gives `model` itself.
    """
    if model.module is None or not _is_worth_copying(model.module):
        return model
    large = math.prod(model.preprocessing.input_size((shape[-2], shape[-1]))) > _LARGE_INPUT
    if large and not any(type(module) is nn.BatchNorm2d for module in model.module.modules()):
        return model  # The trial below would cost a detector many seconds, with nothing to fold.
    noise = torch.rand(2, *shape, generator=stream("fusing")).to(model.device)
    try:
        with model.measuring(), torch.no_grad():
            expected, fused = model(noise), copy.copy(model)
            fused.network = network = copy_of(model.module).requires_grad_(False)
            with _layer_inputs(network) as before:
                pairs = _pairs(network, partial(fused, noise))
            _fold(network, pairs)
            for module in network.modules():
                if type(module) is nn.Conv2d:
                    module.weight.data = module.weight.contiguous(memory_format=torch.channels_last)
            with _layer_inputs(network) as after:
                found = fused(noise)
        if "gradients" in model.gives:
            with torch.enable_grad():
                torch.autograd.grad(fused(noise.requires_grad_()).sum(), noise)
    except Exception:  # Such as a `view` that needs the usual layout.
        return model
    # The output alone may hide a wrong copy: a detector finds nothing in noise either way.
    same_inside = len(after) == len(before) and all(
        agree(*pair, _INNER_TOLERANCE) for pair in zip(after, before, strict=True)
    )
    return fused if same_inside and agree(found, expected, TOLERANCE) else model


def agree(found: Tensor, expected: Tensor, tolerance: float) -> bool:
    reach = tolerance * float(expected.nan_to_num().abs().max())
    return found.shape == expected.shape and torch.allclose(found, expected, rtol=0, atol=reach)


@contextmanager
def _layer_inputs(network: nn.Module) -> Iterator[list[Tensor]]:
    """Collects some values of what each convolution and linear layer is given."""
    given: list[Tensor] = []

    def note(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if inputs and (count := inputs[0].numel()):
            places = torch.randint(count, (_VALUES_COMPARED,), generator=stream("fusing"))
            given.append(inputs[0].flatten()[places])

    layers = (module for module in network.modules() if isinstance(module, nn.Conv2d | nn.Linear))
    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    try:
        yield given
    finally:
        for hook in hooks:
            hook.remove()


def is_watched(network: nn.Module) -> bool:
    """A hook is there to see the user's own module, on the user's own inputs."""
    return any(one._forward_hooks or one._forward_pre_hooks for one in network.modules())


def _is_worth_copying(network: nn.Module) -> bool:
    modules, parameters = list(network.modules()), list(network.parameters())
    return (
        not is_watched(network)
        and sum(type(module) is nn.Conv2d for module in modules) > 1
        and all(parameter.dtype == torch.float32 for parameter in parameters)
        and sum(parameter.numel() for parameter in parameters) <= _MOST_PARAMETERS
    )


def _pairs(
    network: nn.Module, trial_pass: partial[Tensor]
) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
    """Each batch norm that takes a convolution's output, where both are called only once."""
    calls: Counter[nn.Module] = Counter()
    made: dict[int, tuple[Tensor, nn.Conv2d]] = {}
    pairs = []

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[module] += 1
        if isinstance(module, nn.Conv2d):
            made[id(output)] = output, module
        elif isinstance(module, nn.BatchNorm2d) and id(inputs[0]) in made:
            pairs.append((made[id(inputs[0])][1], module))

    plain = (module for module in network.modules() if type(module) in (nn.Conv2d, nn.BatchNorm2d))
    hooks = [module.register_forward_hook(note) for module in plain]
    trial_pass()
    for hook in hooks:
        hook.remove()
    return [(conv, norm) for conv, norm in pairs if calls[conv] == calls[norm] == 1]


def _fold(network: nn.Module, pairs: list[tuple[nn.Conv2d, nn.BatchNorm2d]]) -> None:
    folded = set()
    for conv, norm in pairs:
        if norm.running_mean is not None and norm.running_var is not None:
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight,
                conv.bias,
                norm.running_mean,
                norm.running_var,
                norm.eps,
                norm.weight,
                norm.bias,
            )
            folded.add(norm)
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if child in folded:
                setattr(parent, name, nn.Identity())
