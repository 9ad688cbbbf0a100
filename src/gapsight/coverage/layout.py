"""Which neurons are counted, and where in a forward pass each layer is read."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from gapsight.core.errors import InputError, suggest
from gapsight.core.record import Record
from gapsight.coverage.watching import Call

# Enough for another device, or for half precision.
_ROUNDING = 0.02


class Layer(Record):
    """A tensor of the forward pass. Each of its channels is one neuron."""

    name: str
    width: int
    call: Call | None
    """None for the softmax of a classifier's output."""
    batch_axis: int = 0
    channel_axis: int = 1

    def by_input(self, tensor: Tensor, inputs: int) -> Tensor:
        """A view as (input, channel, ...), also where each input's windows lie along the batch."""
        moved = tensor.detach().movedim((self.batch_axis, self.channel_axis), (0, 1))
        return moved if len(moved) == inputs else moved.unflatten(0, (inputs, -1)).transpose(1, 2)


def channel_means(by_input: Tensor) -> Tensor:
    if by_input.ndim == 2:
        return by_input.to(torch.float32, copy=True)
    return by_input.mean(tuple(range(2, by_input.ndim)), dtype=torch.float32)


class Response(Record):
    """What a few neurons give for fixed images. It shows preprocessing inside the network."""

    shape: tuple[int, ...]
    """Of those images."""
    values: tuple[float, ...]

    def contradicts(self, other: "Response") -> bool:
        if self.shape != other.shape or len(self.values) != len(other.values):
            return False
        room = _ROUNDING * max(map(abs, self.values))
        return any(abs(a - b) > room for a, b in zip(self.values, other.values, strict=True))


class Layout(Record):
    """The neurons of one model under one rule, numbered layer by layer."""

    rule: str
    layers: tuple[Layer, ...]
    weights: str | None = None
    """A hash of the model's weights and preprocessing."""
    response: Response | None = None
    left_out: tuple[str, ...] = ()
    """Layers that never ran, or whose values belong to no single input."""
    classes: int | None = None
    """How many a classifier has."""

    @cached_property
    def edges(self) -> list[int]:
        return [0, *accumulate(layer.width for layer in self.layers)]

    @property
    def neurons(self) -> int:
        return self.edges[-1]

    @property
    def slices(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.edges)]

    def name_of(self, neuron: int) -> str:
        """A neuron's layer and channel, such as `conv2[7]`."""
        layer = bisect_right(self.edges, neuron) - 1
        return f"{self.layers[layer].name}[{neuron - self.edges[layer]}]"

    def traced(self, name: str | None = None) -> str:
        """The layer whose values stand for an input: `name`, or else the last before the logits."""
        if name is not None:
            if name not in (names := [layer.name for layer in self.layers]):
                raise InputError(
                    f"The rule '{self.rule}' counts no layer '{name}'. Name one that it counts, "
                    f"or list this one under `neurons`. {suggest(name, names)}"
                )
            return name
        *earlier, last = [layer for layer in self.layers if layer.call] or self.layers
        is_logits = self.classes and last.width in (1, self.classes)
        return earlier[-1].name if is_logits and earlier else last.name

    def require_same(self, other: "Layout", what: str) -> None:
        """Refuse `what`, which was made with `other`, unless that means the same neurons."""
        if other is self:
            return
        if other.weights != self.weights:
            raise InputError(
                f"{what} was made for other weights or other preprocessing. Make it again with "
                "this model."
            )
        if other.layers != self.layers:
            raise InputError(
                f"{what} was made for other neurons ({other.rule}, {other.neurons:,}) than these "
                f"({self.rule}, {self.neurons:,}). Make it again with this rule and model."
            )
        if self.response and other.response and self.response.contradicts(other.response):
            raise InputError(
                f"{what} was made for a model that computes otherwise from the same weights, such "
                "as with other preprocessing in its `forward`. Make it again with this model."
            )
