"""Find a network's layers by trial passes, from general rules and no table of models."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from gapsight.coverage import operations as ops
from gapsight.coverage.layout import Layer
from gapsight.coverage.operations import Role
from gapsight.coverage.watching import MODULE_OUTPUT, Call, Watcher, tensors_in
from gapsight.models import Model

_ALIKE = 0.02  # Of a layer's scale. Wide, for half precision.
_AROUND_OWNER = re.compile(r"^.*_torch_params\.|[./](weight|kernel|gamma)$")  # Keras too.


@dataclass
class Step:
    """A call that yields a new tensor with channels."""

    name: str
    role: Role
    call: Call
    shape: tuple[int, ...]
    channel_axis: int
    follows: Call | None
    """The step whose result it takes directly."""
    batch_axis: int | None = None
    """None if its values belong to no single input."""

    @property
    def width(self) -> int:
        return self.shape[self.channel_axis]

    def layer(self, name: str) -> Layer:
        return Layer(
            name=name,
            width=self.width,
            call=self.call,
            batch_axis=self.batch_axis or 0,
            channel_axis=self.channel_axis,
        )


@dataclass
class Trace:
    steps: list[Step]
    modules: dict[str, nn.Module] = field(repr=False)
    classes: int | None
    """How many a classifier scores; None for other tasks."""


def trace(model: Model, inputs: Tensor) -> Trace:
    """The steps of `model`, tried on two different preprocessed inputs."""
    assert model.module is not None
    tracer = _Tracer(model.module)
    with model.measuring(), torch.no_grad():
        with tracer.attached(model.module):
            output = model.forward(inputs[: model.batch])
        steps = {call: step for call, step in tracer.steps.items() if call not in tracer.per_box}
        if model.batch:
            with _FixedBatchFinder(steps, model.batch).attached(model.module):
                model.forward(inputs[[0] * model.batch])
        else:
            with _BatchFinder(steps).attached(model.module):
                model.forward(inputs[[0, 1, 0]])
    classes = output.shape[1] if model.task == "classification" else None
    return Trace(list(tracer.steps.values()), dict(model.module.named_modules()), classes)


class _Flow(NamedTuple):
    """What is known of a tensor that depends on the input."""

    channel_axis: int | None = None
    step: Call | None = None


class _Tracer(Watcher):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.steps: dict[Call, Step] = {}
        self.per_box: set[Call] = set()
        self._owners = WeakIdKeyDictionary()
        for name, weight in network.named_parameters():
            self._owners[weight] = _AROUND_OWNER.sub("", name)
        self._leaves = {path for path, one in network.named_modules() if not list(one.children())}
        self.begin(())

    def begin(self, inputs: Any) -> None:
        self.steps, self.per_box, self._boxes = {}, set(), False
        self._names: Counter[tuple[str, bool]] = Counter()
        self._flows = WeakIdKeyDictionary()
        for tensor in tensors_in(inputs):
            self._flows[tensor] = _Flow()

    def see(self, call: Call, arguments: Any, output: Any) -> None:
        path, function, _ = call
        outputs = [one for one in tensors_in(output) if one.is_floating_point() and one.ndim > 1]
        self._boxes |= function in ops.PROPOSALS
        if not outputs:
            return
        if function == MODULE_OUTPUT:
            axis = self._flows.get(outputs[0], _Flow()).channel_axis
            if axis is None:
                axis = 1 if outputs[0].ndim > 3 else outputs[0].ndim - 1
            self._add(path, "module", call, outputs[0], axis, None)
            return
        operands = list(tensors_in(arguments))
        flowing = [one for one in operands if one in self._flows]
        if len(operands) == 1 and operands[0] in self._owners:  # A weight, turned or cast.
            self._owners[outputs[0]] = self._owners[operands[0]]
        source = max(flowing, key=self._rank, default=None)
        before: _Flow = _Flow() if source is None else self._flows[source]
        role = self._role(function, operands, flowing, outputs[0])
        if source is not None:
            for one in outputs:
                self._flows[one] = self._carried(function, source, before, one, len(flowing))
        axis = self._axis(role, function, outputs[0])
        if role is not None and axis is not None and self._changes(role, function, source, outputs):
            self._add(self._name(call, operands), role, call, outputs[0], axis, before.step)
            self._flows[outputs[0]] = _Flow(axis, call)

    def _rank(self, tensor: Tensor) -> tuple[int, bool]:
        return tensor.numel(), self._flows[tensor].channel_axis is not None

    def _role(
        self, function: str, operands: list[Tensor], flowing: list[Tensor], output: Tensor
    ) -> Role | None:
        constants = [one for one in operands if one not in self._flows and one.ndim]
        if function in ops.ADDITIONS and len(flowing) == 2:
            return "addition"
        # Keras and frozen batch norm spell their layers out as arithmetic with constants.
        if len(flowing) == 1 and len(constants) == 1:
            per_channel = constants[0].squeeze().ndim <= 1 and flowing[0].shape == output.shape
            if per_channel and function in ops.ADDITIONS | ops.PRODUCTS:
                return "bias" if function in ops.ADDITIONS else "normalisation"
            if function in ("matmul", "mm") and constants[0] is operands[1]:
                return "dense" if constants[0].ndim == 2 else None
        return "pooling" if function == "mean" else ops.role_by_name(function)

    @staticmethod
    def _carried(function: str, source: Tensor, flow: _Flow, output: Tensor, sources: int) -> _Flow:
        if flow.channel_axis is None:
            return _Flow()
        passes = sources == 1 and output.numel() == source.numel()
        passes &= function in ops.COPIES or ops.is_view(output, source)
        axis = ops.follow_channels(function, source, flow.channel_axis, output)
        return _Flow(axis, flow.step if passes else None)

    def _axis(self, role: Role | None, function: str, output: Tensor) -> int | None:
        if role in ops.WEIGHTED:
            return 1 if role == "convolution" else output.ndim - 1
        axis: int | None = self._flows.get(output, _Flow()).channel_axis
        if axis is None and role == "normalisation" and function not in ops.PRODUCTS:
            return output.ndim - 1 if "layer" in function or "rms" in function else 1
        return axis

    def _changes(
        self, role: Role, function: str, source: Tensor | None, outputs: list[Tensor]
    ) -> bool:
        if role != "pooling":
            return True
        if source is None or torch.equal(source, outputs[0]):
            return False
        # A mean is a pooling only if it leaves one number for each channel.
        width = source.shape[self._flows[source].channel_axis]
        return function != "mean" or outputs[0].numel() == len(source) * width

    def _name(self, call: Call, operands: list[Tensor]) -> str:
        path, function, _ = call
        if path and path in self._leaves:
            return path
        weights = [one for one in operands if one in self._owners]
        if weights:
            matrices = [one for one in weights if one.ndim > 1]
            return str(self._owners[matrices[-1] if matrices else weights[0]])
        return f"{path}.{function}".lstrip(".")

    def _add(
        self, name: str, role: Role, call: Call, output: Tensor, axis: int, follows: Call | None
    ) -> None:
        key = name, role == "module"
        self._names[key] += role != "bias"
        name += f"#{self._names[key]}" if self._names[key] > 1 else ""
        self.steps[call] = Step(name, role, call, tuple(output.shape), axis, follows)
        if self._boxes:
            self.per_box.add(call)


class _BatchFinder(Watcher):
    """In a pass of three inputs, the first and last alike, the batch is the axis that grew."""

    def __init__(self, steps: dict[Call, Step]) -> None:
        super().__init__()
        self._steps = steps

    def see(self, call: Call, arguments: Any, output: Any) -> None:
        step = self._steps.get(call)
        tensor = None if step is None else main_tensor(output)
        if step is None or tensor is None or tensor.ndim != len(step.shape):
            return
        grown = [axis for axis, side in enumerate(step.shape) if tensor.shape[axis] != side]
        if len(grown) != 1 or grown[0] == step.channel_axis:
            return
        if 2 * tensor.shape[grown[0]] != 3 * step.shape[grown[0]]:
            return
        # Windows must lie input by input.
        if tensor.shape[grown[0]] == 3 or _ends_agree(tensor, grown[0], 3):
            step.batch_axis = grown[0]


class _FixedBatchFinder(Watcher):
    """In a batch of one input's copies, the batch is the axis along which values repeat."""

    def __init__(self, steps: dict[Call, Step], batch: int) -> None:
        super().__init__()
        self._steps, self._batch = steps, batch

    def see(self, call: Call, arguments: Any, output: Any) -> None:
        step = self._steps.get(call)
        tensor = None if step is None else main_tensor(output)
        if step is None or tensor is None:
            return
        fitting = (
            axis
            for axis, side in enumerate(tensor.shape)
            if axis != step.channel_axis
            and side % self._batch == 0
            and _ends_agree(tensor, axis, self._batch)
        )
        step.batch_axis = next(fitting, None)


def _ends_agree(tensor: Tensor, axis: int, inputs: int) -> bool:
    """Whether the first and the last of `inputs` equal parts along `axis` hold the same values."""
    parts = tensor.detach().chunk(inputs, axis)
    return not bool((parts[0] - parts[-1]).abs().max() > _ALIKE * parts[0].abs().max())


def main_tensor(output: Any) -> Tensor | None:
    """The part of a call's output that is read as its layer."""
    return next((t for t in tensors_in(output) if t.is_floating_point() and t.ndim > 1), None)
