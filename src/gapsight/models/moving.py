"""Copy a module, on its own device or to another."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.overrides import TorchFunctionMode

from gapsight.models.modes import plain_autograd


def tensors_of(module: nn.Module | None) -> Iterator[Tensor]:
    return iter(()) if module is None else chain(module.parameters(), module.buffers())


class SelfMoving(ABC):
    """A network that is no torch module, but can choose its device."""

    device: torch.device

    @abstractmethod
    def on(self, device: torch.device) -> Callable[[Tensor], Any]: ...


class _Detaching(TorchFunctionMode):
    """`deepcopy` refuses computed tensors, such as a pruned weight or features kept from a pass."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def copy_of(module: nn.Module) -> nn.Module:
    # With gradients on, TorchScript would tie the copy's weights to the original's.
    with torch.no_grad(), _Detaching():
        twin = copy.deepcopy(module)
    for own, original in zip(twin.parameters(), module.parameters(), strict=True):
        own.requires_grad_(original.requires_grad)
    return twin


def copy_on(module: nn.Module, device: torch.device) -> nn.Module:
    with plain_autograd():
        moved = copy_of(module).to(device)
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
