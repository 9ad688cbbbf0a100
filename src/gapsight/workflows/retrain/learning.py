"""Gradient steps on a copy of a classifier."""

import copy
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from gapsight.core.errors import InputError, one_line
from gapsight.core.sample import Sample
from gapsight.engine import group_by
from gapsight.models import Model
from gapsight.models.moving import copy_of
from gapsight.workflows.retrain.balancing import BalancedLoss
from gapsight.workflows.retrain.generating import Example

_LONGEST_GRADIENT = 1.0


class Learner:
    """A float32 copy of a model, and its optimiser.

    It learns in eval mode. So batch norm keeps its statistics, which a few images or a batch of
    worst cases would spoil, and the searches meet exactly the function that is being trained.
    """

    def __init__(self, original: Model, batch_size: int) -> None:
        assert original.module is not None
        self.module = copy_of(original.module).float()
        self.model, self._batch_size = copy.copy(original), batch_size
        self.model.network = self.module
        weights = [one for one in self.module.parameters() if one.is_floating_point()]
        # Layers that the user froze stay so. A model that is frozen whole was meant for inference.
        self._weights = [one for one in weights if one.requires_grad] or weights
        if not self._weights:
            raise InputError(f"{original.name} has no weights to train. Name a trainable model.")
        for one in self._weights:
            one.requires_grad_().grad = None
        self._optimiser = torch.optim.Adam(self._weights)

    def step(
        self, examples: Sequence[Example], rate: float, loss: BalancedLoss | None = None
    ) -> list[bool] | None:
        """Learn from a batch, and tell which of it was right. None if its loss is not finite.

        Without a `loss`, it is plain cross-entropy.
        """
        right = [False] * len(examples)
        with self.model.measuring(), torch.enable_grad():
            for rows, losses, hits in self._losses(examples, loss):
                (losses.sum() / len(examples)).backward()
                for row, hit in zip(rows, hits.tolist(), strict=True):
                    right[row] = hit
        usable = torch.nn.utils.clip_grad_norm_(self._weights, _LONGEST_GRADIENT).isfinite()
        if usable:
            self._optimiser.param_groups[0]["lr"] = rate
            self._optimiser.step()
        self._optimiser.zero_grad()
        return right if usable else None

    def measure(self, examples: Sequence[Example]) -> tuple[float, float]:
        """The mean loss and the accuracy."""
        with self.model.measuring(), torch.no_grad():
            _, losses, hits = zip(*self._losses(examples), strict=True)
        return float(torch.cat(losses).mean()), float(torch.cat(hits).float().mean())

    def require_gradients(self, sample: Sample) -> None:
        try:
            with self.model.measuring(), torch.enable_grad():
                self.model(sample.image[None]).sum().backward()
            self._optimiser.zero_grad()
        except RuntimeError as error:
            raise InputError(
                f"No gradient reaches the weights of {self.model.name} ({one_line(error)[:160]}). "
                "Remove any `no_grad` or `detach` from its forward pass."
            ) from error

    def _losses(
        self, examples: Sequence[Example], balanced: BalancedLoss | None = None
    ) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """For as many examples as fit in one pass: their positions, losses and hits."""
        model = self.model
        inputs: dict[int, Tensor] = {}
        for alike in group_by((one.image.shape, one.sample.levels) for one in examples):
            images = torch.stack([examples[row].image.to(model.device) for row in alike])
            ready = model.preprocessing.exactly(images, examples[alike[0]].sample.levels)
            inputs.update(zip(alike, ready, strict=True))
        loss = balanced or BalancedLoss((), (), model)
        # Pairs follow each other, and must share a pass.
        size = max(2, self._batch_size // 2 * 2) if balanced else self._batch_size
        for alike in group_by(inputs[row].shape for row in range(len(examples))):
            for first in range(0, len(alike), size):
                rows = alike[first : first + size]
                logits = model.forward(torch.stack([inputs[row] for row in rows]))
                groups = [(examples[row].classes, examples[row].has) for row in rows]
                targets = loss.targets(groups, [examples[row].pair or -row for row in rows])
                hits = targets.right.gather(1, logits.argmax(1, keepdim=True))[:, 0]
                yield rows, loss(logits, targets), hits
