"""What all explainers share: forms in and out, batches, and the borrowed model."""

import copy
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import torch
from torch import Tensor

from gapsight.core.errors import InputError, suggest
from gapsight.core.streams import stream
from gapsight.explain.arrays import Form, Layout, gather, spans, whole_number
from gapsight.explain.network import Network, no_gradients
from gapsight.explain.targets import as_weights, fitted
from gapsight.models.modes import plain_autograd

Reducer = Literal["max", "min", "mean", "sum"] | None

_REDUCERS: dict[str, Callable[..., Tensor]] = {
    "max": torch.amax,
    "min": torch.amin,
    "mean": torch.mean,
    "sum": torch.sum,
}


@dataclass(frozen=True)
class Question:
    """One batch to explain, with its channels first. Its score is Σ output · weight."""

    network: Network
    inputs: Tensor
    weights: Tensor
    keys: Sequence[object]
    """Names each row's random stream, so that no draw depends on the batch."""
    was_last: bool
    was_numpy: bool

    def outputs(self, batch: Tensor) -> Tensor:
        return self.network(batch, self.was_last, self.was_numpy)

    def scores(self, batch: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """The scores of `batch`, which holds variants of the inputs at `rows`."""
        with torch.no_grad():
            outputs = self.outputs(batch)
        return (outputs * fitted(self.weights[rows], outputs)).sum(1)

    def gradients(self, batch: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        with torch.enable_grad():
            batch = batch.detach().requires_grad_()
            outputs = self.outputs(batch)
        if not outputs.requires_grad:
            raise no_gradients()
        weights = fitted(self.weights[rows], outputs)
        (gradients,) = torch.autograd.grad(outputs, batch, weights, allow_unused=True)
        if gradients is None:
            raise no_gradients()
        return gradients


class Explainer(ABC):
    """Called as `explainer(inputs, targets)`, it gives one map per input.

    Maps keep the layout of the inputs, and are tensors for tensors and NumPy arrays otherwise.
    The map of an image has one channel, unless `reducer` is None.
    """

    random: bool | None = False
    """Whether two calls can differ; None if only a trial can tell."""

    def __init__(
        self,
        model: Any,
        batch_size: int | None,
        layout: Layout | None,
        reducer: Reducer = None,
        seed: int | None = None,
    ) -> None:
        if reducer is not None and reducer not in _REDUCERS:
            raise InputError(f"There is no reducer {reducer!r}. {suggest(reducer, _REDUCERS)}")
        self.network = Network(model)
        self.batch_size = None if batch_size is None else whole_number(batch_size, "batch_size")
        self.layout, self.reducer, self.seed = Form(layout=layout).layout, reducer, seed

    def __call__(self, inputs: Any, targets: Any = None) -> Any:
        with plain_autograd(), self.network.measuring():
            batch, labels, from_torch = gather(inputs, targets, self.network.dtype)
            form = Form(not from_torch, self.layout)
            weights = as_weights(labels, self.network, batch, form, self.batch_size)
            call = secrets.randbits(60) if self.seed is None else 0
            keys = [(call, row) for row in range(len(batch))]
            return form.give(self.maps(batch, weights, form, keys))

    def explain(self, inputs: Any, targets: Any = None) -> Any:
        """Xplique's name for the call."""
        return self(inputs, targets)

    def on(self, model: Any) -> Self:
        """The same explainer, for another model."""
        twin = copy.copy(self)
        twin.network = Network(model)
        return twin

    def maps(self, inputs: Tensor, weights: Tensor, form: Form, keys: Sequence[object]) -> Tensor:
        """The maps of checked inputs, while the network is held."""
        last = form.channels_last(inputs)
        inputs = inputs.permute(0, 3, 1, 2) if last else inputs
        parts = [
            self.attribute(Question(self.network, inputs[s], weights[s], keys[s], last, form.numpy))
            for s in spans(len(inputs), self.batch_size)
        ]
        maps = parts[0] if len(parts) == 1 else torch.cat(parts)
        if maps.ndim == 4 and self.reducer and maps.shape[1] > 1:
            maps = _REDUCERS[self.reducer](maps, 1, keepdim=True)
        return maps.permute(0, 2, 3, 1) if last else maps

    def draws(self, key: object) -> torch.Generator:
        return stream(type(self).__name__, self.seed, key)

    @abstractmethod
    def attribute(self, question: Question) -> Tensor:
        """The maps of one batch, with their channels first."""
