"""Passes that show what a network gives. Each is made only when a decision needs it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gapsight.core.streams import stream

MOST_PHOTOS = 8

_FAR = (100, -100)


@dataclass(frozen=True)
class Pass:
    inputs: Tensor
    raw: Any
    """The network's output, as it came."""


def padded(inputs: Tensor, size: int | None) -> Tensor:
    """`inputs`, repeated to fill a fixed batch."""
    return inputs if size in (None, len(inputs)) else inputs[torch.arange(size or 0) % len(inputs)]


class Trial:
    """All inputs are preprocessed. Only a failure on noise is an error: the rest is optional."""

    def __init__(
        self,
        network: Callable[[Tensor], Any],
        like: Tensor,
        normalise: Callable[[Tensor], Tensor],
        photos: Callable[[], Sequence[Tensor]],
        batch: int | None,
    ) -> None:
        self._network, self._normalise, self._photos = network, normalise, photos
        self._batch = batch
        shape = batch or 2, *like.shape[1:]
        self._pixels = torch.rand(shape, generator=stream("calibration")).to(like)

    @cached_property
    def noise(self) -> Pass:
        return self._run(self._normalise(self._pixels))

    @cached_property
    def photos(self) -> list[Pass]:
        """The user's own images."""
        return self._tried(self._photos())

    @cached_property
    def ordinary(self) -> list[Pass]:
        """Noise, the user's images, and a black and a white image."""
        black = torch.zeros_like(self._pixels[:1])
        blanks = [self._normalise(black), self._normalise(black + 1)]
        return [self.noise, *self.photos, *self._tried(blanks)]

    @cached_property
    def extreme(self) -> list[Pass]:
        """Noise far out of range, which takes along any output that has no bounds."""
        return self._tried(self.noise.inputs * gain for gain in _FAR)

    def mirrored(self, one: Pass) -> Pass:
        return self._run(one.inputs.flip(-1))

    @cached_property
    def with_gradients(self) -> Any:
        """The output for noise, with its graph. None if the network cannot make one."""
        with suppress(Exception), torch.enable_grad():
            return self._network(self.noise.inputs.clone().requires_grad_())
        return None

    def _tried(self, inputs: Iterable[Tensor]) -> list[Pass]:
        passes = []
        for batch in self._batches(inputs):
            with suppress(Exception):
                passes.append(self._run(batch))
        return passes

    def _batches(self, inputs: Iterable[Tensor]) -> Iterator[Tensor]:
        by_shape: dict[torch.Size, list[Tensor]] = {}
        for one in inputs:
            by_shape.setdefault(one.shape[1:], []).append(one)
        for alike in by_shape.values():
            for piece in torch.cat(alike).split(len(self._pixels)):
                yield padded(piece, self._batch)

    def _run(self, inputs: Tensor) -> Pass:
        with torch.no_grad():
            return Pass(inputs, _copied(self._network(inputs)))


def _copied(raw: Any) -> Any:
    """The next call may refill the same memory."""
    if isinstance(raw, Tensor):
        return raw.detach().clone()
    if isinstance(raw, np.ndarray):
        return raw.copy()
    if isinstance(raw, Mapping):
        return {name: _copied(part) for name, part in raw.items()}
    if isinstance(raw, tuple) and hasattr(raw, "_fields"):
        return type(raw)(*map(_copied, raw))
    if isinstance(raw, tuple | list):
        return (tuple if isinstance(raw, tuple) else list)(map(_copied, raw))
    return {"logits": _copied(raw.logits)} if hasattr(raw, "logits") else raw
