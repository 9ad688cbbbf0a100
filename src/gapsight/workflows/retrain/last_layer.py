"""Fit a classifier's last linear layer again, from features that are computed once."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gapsight.core.sample import Sample
from gapsight.engine import group_by, predict
from gapsight.models import Model
from gapsight.workflows.retrain.balancing import BalancedLoss, Group, Targets
from gapsight.workflows.retrain.generating import Example

_PENALTIES = 15, 2, 0.4, 0.05
"""On the squared change of the weights, for features whose spread has a length of 1."""
_RESCALING = 0.05
"""The share of that which a mere multiple of the old weights costs. A model that leaned on a cue
gave the real evidence too little weight."""
_FOLDS = 4
_ITERATIONS = 100
_SETTLED = 1e-3
"""A step that gains less than this ends a fit. The loss is a sum over the examples."""


@dataclass(frozen=True)
class Encoded:
    """An example, as the last layer sees it."""

    features: Tensor
    group: Group
    photo: int
    """The row of the photo that it was made from."""
    pair: int
    """Examples with the same number should get the same answer."""
    edited: bool


class LastLayer:
    """The linear layer whose output is the model's logits, but for a `scale`."""

    def __init__(self, model: Model, layer: nn.Linear, scale: float) -> None:
        self.model, self._layer, self._scale = model, layer, scale
        self._weight = layer.weight.detach().clone()
        self._bias = None if layer.bias is None else layer.bias.detach().clone()

    @classmethod
    def of(cls, model: Model, samples: Sequence[Sample]) -> Self | None:
        """None if the logits of `samples` do not come straight from a layer that may be trained."""
        assert model.module is not None
        layers = [one for one in model.module.modules() if isinstance(one, nn.Linear)]
        inputs, outputs, used = [], [], set()
        for sample in samples:
            with _recording(layers) as calls:
                outputs.append(model.judge(model.adapt(sample).image[None], sample.levels))
            if not calls or [layer for layer, _ in calls].count(calls[-1][0]) > 1:
                return None
            used.add(calls[-1][0])
            inputs.append(calls[-1][1])
        layer, features, logits = used.pop(), torch.cat(inputs), torch.cat(outputs)
        weight = dict(layer.named_parameters(recurse=False)).get("weight")
        if used or weight is None or not weight.requires_grad:
            return None
        own = cls(model, layer, 1)._logits(features)
        if own.shape != logits.shape:
            return None
        # Less their means, since a softmax takes a constant off each row.
        own, logits = (one - one.mean(1, keepdim=True) for one in (own, logits))
        scale = float((own * logits).sum() / own.square().sum()) if own.any() else 1
        fits = torch.allclose(scale * own, logits, atol=1e-3 * (1 + float(logits.abs().max())))
        return cls(model, layer, scale) if fits and scale > 0 else None

    def features(self, examples: Sequence[Example], batch_size: int) -> list[Tensor]:
        found: dict[int, Tensor] = {}
        size = self.model.preprocessing.input_size
        with self.model.measuring():
            for alike in group_by((len(one.image), size(one.sample.size)) for one in examples):
                # `predict` keeps the order of inputs of one shape, and `batch` may pad them.
                for rows in torch.tensor(alike).split(self.model.batch or batch_size):
                    chosen = [examples[row] for row in rows]
                    images, levels = [x.image for x in chosen], [x.sample.levels for x in chosen]
                    with _recording([self._layer]) as calls:
                        predict(self.model, images, levels, len(rows))
                    found.update(zip(rows.tolist(), calls[0][1][: len(rows)], strict=True))
        return [found[row] for row in range(len(examples))]

    def fit(self, examples: Sequence[Encoded], loss: BalancedLoss) -> None:
        """Set the layer to its original weights plus the least change that does the job.

        Cross-validation by photo chooses how much a change costs. Classes that have no photo keep
        their weights, unless a cue draws toward them.
        """
        features = torch.stack([one.features for one in examples])
        centre = features.mean(0) * (self._bias is not None)
        spread = (features - centre).square().sum(1).mean().sqrt().clamp(min=1e-12)
        inputs = F.pad((features - centre) / spread, (0, 1), value=self._bias is not None)
        targets = loss.targets([one.group for one in examples], [one.pair for one in examples])
        unedited = inputs.new_tensor([not one.edited for one in examples])
        _, roots, axes = torch.linalg.svd(loss.curvature(inputs, targets), full_matrices=False)
        rows = inputs, self._logits(features), targets, unedited
        problem = _Problem(*rows, loss, self._direction(loss), axes, roots.square())
        _, photos = torch.tensor([one.photo for one in examples]).unique(return_inverse=True)
        change = problem.solved(problem.best_penalty((photos % _FOLDS).to(inputs.device)))
        whole = inputs.new_zeros(len(loss.present), inputs.shape[1])
        whole[problem.classes] = change / self._scale
        whole = whole if len(self._weight) > 1 else whole.diff(dim=0)
        step = whole[:, :-1] / spread
        with torch.no_grad():
            self._layer.weight.copy_(self._weight + step)
            if self._bias is not None:
                self._layer.bias.copy_(self._bias + whole[:, -1] - step @ centre)

    def _direction(self, loss: BalancedLoss) -> Tensor | None:
        """Of the old weights. None if rescaling them could crowd out a class without photos."""
        rows = self._weight if len(self._weight) > 1 else torch.cat([-self._weight, self._weight])
        return F.normalize((rows - rows.mean(0)).flatten(), dim=0) if loss.present.all() else None

    def _logits(self, features: Tensor) -> Tensor:
        """With the original weights. One output stands for two classes."""
        scores = self._scale * F.linear(features, self._weight, self._bias)
        return scores if scores.shape[1] > 1 else torch.cat([-scores, scores], 1) / 2


@dataclass(frozen=True)
class _Problem:
    """A convex one: the change of some classes' weights, with their biases in the last column."""

    inputs: Tensor
    logits: Tensor
    targets: Targets
    unedited: Tensor
    loss: BalancedLoss
    old_direction: Tensor | None
    axes: Tensor
    curvatures: Tensor
    """Of the loss along its principal `axes`, roughly."""

    @cached_property
    def classes(self) -> Tensor:
        return (self.loss.present | self.loss.drawn).nonzero()[:, 0].to(self.inputs.device)

    def __getitem__(self, rows: Tensor) -> "_Problem":
        names = "inputs", "logits", "targets", "unedited"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def total(self, change: Tensor) -> Tensor:
        moved, classes = self.inputs @ change.T, self.classes
        losses = self.loss(self.logits.index_add(1, classes, moved), self.targets)
        if self.loss.present.all():
            return losses.sum()
        # Nothing else would keep a class without photos from being forgotten.
        drift = moved[:, ~self.loss.present[classes.cpu()]].square().sum(1)
        return (losses + drift * self.unedited).sum()

    def squared_length(self, change: Tensor) -> Tensor:
        weights = change[:, :-1].flatten()
        rescaled = 0 if self.old_direction is None else weights @ self.old_direction
        return weights.square().sum() - (1 - _RESCALING) * rescaled**2

    def solved(self, penalty: float, start: Tensor | None = None) -> Tensor:
        step = self.inputs.new_zeros(len(self.classes), self.inputs.shape[1], requires_grad=True)
        shortening = 1 - (1 + self.curvatures / penalty).rsqrt()
        optimiser = torch.optim.LBFGS(
            [step],
            max_iter=_ITERATIONS,
            tolerance_change=_SETTLED,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def changed() -> Tensor:
            # Preconditioned: short steps along the steep axes save most of the iterations.
            scaled = (step - (step @ self.axes.T * shortening) @ self.axes) / math.sqrt(penalty)
            return scaled if start is None else start + scaled

        def objective() -> Tensor:
            optimiser.zero_grad()
            change = changed()
            value = self.total(change) + penalty / 2 * self.squared_length(change)
            value.backward()
            return value

        optimiser.step(objective)
        return changed().detach()

    def best_penalty(self, folds: Tensor) -> float:
        totals = torch.zeros(len(_PENALTIES))
        for fold in folds.unique() if folds.any() else ():
            fitted, tested, change = self[folds != fold], self[folds == fold], None
            for place, penalty in enumerate(_PENALTIES):
                change = fitted.solved(penalty, change)
                totals[place] += float(tested.total(change))
        return _PENALTIES[int(totals.argmin())]


@contextmanager
def _recording(layers: Sequence[nn.Linear]) -> Iterator[list[tuple[nn.Linear, Tensor]]]:
    """Each call of these layers, with its input as rows."""
    calls: list[tuple[nn.Linear, Tensor]] = []

    def note(layer: Any, given: tuple[Tensor, ...]) -> None:
        if given:
            calls.append((layer, given[0].detach().reshape(-1, given[0].shape[-1]).clone()))

    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    try:
        yield calls
    finally:
        for hook in hooks:
            hook.remove()
