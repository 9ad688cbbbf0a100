"""See each torch function that a network calls, and each module's output, as it happens."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import get_ident
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

Call = tuple[str, str, int]
"""The running module's path, the function's name, and which such call of the pass it is."""

MODULE_OUTPUT = "output"
"""Stands for the function's name where a call is a whole module's."""


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


class Watcher(TorchFunctionMode):
    """Hooks alone would miss residual additions, and weights that are used without their module."""

    def __init__(self) -> None:
        super().__init__()
        self._path: list[str] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self._busy = False
        self._thread = get_ident()

    def begin(self, inputs: Any) -> None:
        """A forward pass starts."""

    def see(self, call: Call, arguments: Any, output: Any) -> None:
        """A call has returned. A later step may overwrite `output`, so read it now."""

    def end(self, inputs: Any, output: Any) -> None:
        """A forward pass has ended."""

    @contextmanager
    def attached(self, network: nn.Module) -> Iterator[None]:
        with ExitStack() as hooks:
            for path, module in network.named_modules():
                if not isinstance(module, torch.jit.ScriptModule):  # These take no hooks.
                    enter = partial(self._enter, path)
                    hooks.enter_context(module.register_forward_pre_hook(enter))
                    hooks.enter_context(module.register_forward_hook(self._leave))
            with self:
                yield

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        output = func(*args, **(kwargs or {}))
        if self._path and not self._busy:
            # `relu_`, `__add__` and an exported `conv2d.default` go by their plain names.
            name = getattr(func, "__name__", "").partition(".")[0].strip("_")
            self.see(self._count(name), (args, kwargs), output)
        return output

    def _enter(self, path: str, module: nn.Module, inputs: Any) -> None:
        if get_ident() != self._thread:
            return
        if not path:
            self._path.clear()
            self._counts.clear()
            self.begin(inputs)
        self._path.append(path)

    def _leave(self, module: nn.Module, inputs: Any, output: Any) -> None:
        if get_ident() != self._thread or not self._path:
            return
        self._busy = True
        try:
            self.see(self._count(MODULE_OUTPUT), inputs, output)
            if not self._path.pop():
                self.end(inputs, output)
        finally:
            self._busy = False

    def _count(self, name: str) -> Call:
        place = self._path[-1], name
        self._counts[place] += 1
        return *place, self._counts[place]
