"""Copy a module to a device."""

import copy
from collections.abc import Iterator
from itertools import chain

import torch
from torch import Tensor, fx, nn

from gapsight.models.borrowing import plain_autograd


def tensors_of(module: nn.Module | None) -> Iterator[Tensor]:
    return iter(()) if module is None else chain(module.parameters(), module.buffers())


def copy_on(module: nn.Module, device: torch.device) -> nn.Module:
    with plain_autograd():
        moved = copy.deepcopy(module).to(device)
        for part in moved.modules():
            if isinstance(part, fx.GraphModule):
                _move_graph(part, device)
    return moved


def _move_graph(program: fx.GraphModule, device: torch.device) -> None:
    """An exported graph names the device that it was traced on, and `to` misses its constants."""

    def renamed(argument: fx.node.Argument) -> fx.node.Argument:
        return device if isinstance(argument, torch.device) else argument

    for node in program.graph.nodes:
        node.args = fx.node.map_aggregate(node.args, renamed)
        node.kwargs = fx.node.map_aggregate(node.kwargs, renamed)
        if node.op == "get_attr":
            path, _, name = node.target.rpartition(".")
            owner = program.get_submodule(path)
            if isinstance(constant := vars(owner).get(name), Tensor):
                setattr(owner, name, constant.to(device))
    program.recompile()
