"""The rules that say which of a network's tensors count as layers of neurons."""

from abc import abstractmethod
from collections.abc import Mapping
from fnmatch import fnmatchcase
from math import prod
from typing import Annotated, Any, Literal, final

from pydantic import BeforeValidator, Field
from torch import nn

from gapsight.core.errors import InputError, suggest
from gapsight.core.spec import Kind, spelling
from gapsight.coverage.layout import Layer, Layout
from gapsight.coverage.operations import WEIGHTED
from gapsight.coverage.tracing import Step, Trace
from gapsight.coverage.watching import Call

Chain = list[Step]
"""Steps that count as one layer. It has the name of the first, and is read after the last."""

_WEIGHTED_MODULES = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d)


class Neurons(Kind):
    """A rule for layers. In each, a neuron is one channel's mean over space."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return {"kind": "named", "layers": given}
        if isinstance(given, Mapping) and set(map(spelling, given)) == {"layers"}:
            return {"kind": "named", **given}
        return super().expand(given)

    @abstractmethod
    def choose(self, trace: Trace) -> list[Chain]:
        """The layers, in the order that they run."""

    def describe(self) -> str:
        return self.kind or type(self).__name__

    def appended(self, trace: Trace) -> list[Layer]:
        """Layers beyond the network's own."""
        return []

    def silent(self, trace: Trace) -> list[str]:
        """The modules that this rule would count, had they run."""
        ran = {step.name for step in trace.steps} | {step.call[0] for step in trace.steps}
        return [
            path
            for path, module in trace.modules.items()
            if isinstance(module, _WEIGHTED_MODULES) and path not in ran
        ]

    @final
    def lay_out(self, trace: Trace, weights: str | None) -> Layout:
        chains = self.choose(trace)
        layers = [c[-1].layer(c[0].name) for c in chains if c[-1].batch_axis is not None]
        if not layers:
            raise InputError(
                f"The rule '{self.describe()}' finds no layer in this model whose values belong "
                "to one image. Name its modules, as in `neurons: [features.*]`, and give the "
                "module itself if this one is TorchScript."
            )
        unusable = [chain[0].name for chain in chains if chain[-1].batch_axis is None]
        return Layout(
            rule=self.describe(),
            layers=(*layers, *self.appended(trace)),
            weights=weights,
            left_out=(*self.silent(trace), *unusable),
            classes=trace.classes,
        )


class Weighted(Neurons):
    """Each convolution and dense layer, after any normalisation and activation straight after."""

    kind: Literal["weighted"] = "weighted"

    def choose(self, trace: Trace) -> list[Chain]:
        chains = _chains(trace, joining=("normalisation", "activation"))
        return [chain for chain in chains if chain[0].role in WEIGHTED]


class DeepGauge(Neurons):
    """Every step that yields a new tensor, as Keras counts layers. A classifier ends in softmax."""

    kind: Literal["deepgauge"] = "deepgauge"
    logits: bool = True
    """Whether a classifier's logits count, besides their softmax."""

    def describe(self) -> str:
        return "deepgauge" if self.logits else "deepgauge without logits"

    def choose(self, trace: Trace) -> list[Chain]:
        chains = _chains(trace, joining=("activation",))
        if trace.classes is None:
            return chains
        while chains and chains[-1][0].role == "softmax":
            chains.pop()
        if chains and not self.logits:
            last = chains[-1][-1]
            if last.width in (1, trace.classes) and prod(last.shape[1:]) == last.width:
                chains.pop()
        return chains

    def appended(self, trace: Trace) -> list[Layer]:
        return [Layer(name="softmax", width=trace.classes, call=None)] if trace.classes else []


def _as_names(given: Any) -> Any:
    names = given if isinstance(given, list | tuple) else [given]
    return [str(name) if type(name) is int else name for name in names]


class Named(Neurons):
    """The outputs of the modules whose names fit one of `layers`, such as `layer4.*.conv2`."""

    kind: Literal["named"] = "named"
    layers: Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_as_names)]

    def describe(self) -> str:
        return f"layers {', '.join(self.layers)}"

    def choose(self, trace: Trace) -> list[Chain]:
        names = dict.fromkeys(filter(None, [*trace.modules, *(s.name for s in trace.steps)]))
        for pattern in self.layers:
            if not any(fnmatchcase(name, pattern) for name in names):
                raise InputError(f"The model has no layer '{pattern}'. {suggest(pattern, names)}")
        # A step stands in for a module that lends its weights without being called.
        called = {step.call[0] for step in trace.steps if step.role == "module"}
        return [
            [step]
            for step in trace.steps
            if step.name
            and step.role != "bias"
            and self._fits(step.name)
            and (step.role == "module" or step.name.partition("#")[0] not in called)
        ]

    def silent(self, trace: Trace) -> list[str]:
        ran = {step.name for step in trace.steps}
        return [path for path in trace.modules if path and self._fits(path) and path not in ran]

    def _fits(self, name: str) -> bool:
        spellings = name, name.partition("#")[0]
        return any(fnmatchcase(one, pattern) for one in spellings for pattern in self.layers)


def _chains(trace: Trace, joining: tuple[str, ...]) -> list[Chain]:
    """All steps, with those in `joining` made part of the weighted layer that they follow."""
    chains: list[Chain] = []
    open_ends: dict[Call | None, Chain] = {}
    for step in trace.steps:
        if step.role == "module":
            continue
        chain = open_ends.get(step.follows)
        joins = chain and step.role in joining and chain[0].role in WEIGHTED
        if chain and (joins or step.role == "bias") and step.width == chain[-1].width:
            del open_ends[step.follows]
            chain.append(step)
        elif step.role == "bias":
            continue
        else:
            chains.append(chain := [step])
        if step.role in (*WEIGHTED, "bias", "normalisation"):
            open_ends[step.call] = chain
    return chains
