"""What must hold for one image, and how far a batch of outputs is from breaking it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import torch
from torch import Tensor

from gapsight.core.sample import Box


@dataclass(frozen=True)
class Claim:
    """An expectation applied to one sample, or to one object in it."""

    text: str
    """In words that follow "the answer": `stays in vehicle`."""
    reference: Tensor
    """What outputs are compared with. Only the expectation knows its meaning."""
    classes: Tensor | None = None
    """For a classifier, which classes are accepted: bool (K,)."""
    target: int | None = None
    """The class that the search aims at."""
    object: str | None = None
    """A name for the followed object, unique in its sample."""
    box: Box | None = None
    """Where that object lies in the sample."""

    @property
    def class_numbers(self) -> tuple[int, ...] | None:
        return None if self.classes is None else tuple(self.classes.nonzero()[:, 0].tolist())


@dataclass(frozen=True)
class Assessment:
    """One value per image of a batch. NaN means that the model's output was unusable."""

    margin: Tensor
    """Below zero is broken."""
    loss: Tensor
    """Lower is worse for the model. It must not saturate, so that a search can descend it."""
    score: Tensor
    """The quantity that people follow, such as the expected class's probability."""
    target_score: Tensor | None = None
    logits: Tensor | None = None
    """A classifier's (N, K) outputs, for searches that define their own objective."""
    novelty: Tensor | None = None
    """For a guided search: how many coverage cells each image was the first to reach."""

    @classmethod
    def join(cls, parts: Sequence[Self], order: Tensor | None = None) -> Self:
        """Put batches end to end, then take their rows in `order`."""
        joined: dict[str, Any] = {}
        for field in fields(cls):
            tensors = [getattr(part, field.name) for part in parts]
            if tensors[0] is not None:
                whole = tensors[0] if len(parts) == 1 else torch.cat(tensors)
                joined[field.name] = whole if order is None else whole[order]
        return cls(**joined)

    def take(self, row: int) -> Self:
        """One image's values, as a batch of one."""
        values = vars(self).items()
        return type(self)(**{name: x[row : row + 1] for name, x in values if x is not None})

    def detach(self) -> Self:
        values = {name: value.detach() for name, value in vars(self).items() if value is not None}
        return type(self)(**values)
