"""What a network's raw output means. A head turns it into one float32 tensor, batch first."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError

Meaning = Literal["logits", "probabilities"]

_OUTPUT_NAMES = ("logits", "out", "output", "outputs", "scores", "probabilities", "probs")
_LEAST_PROBABILITY = 1e-37
_LEAST_LOGIT = -1e30


def unwrap(raw: Any) -> Tensor:
    """The main tensor of an output that may be an array, tuple, mapping or Hugging Face object."""
    if isinstance(raw, Tensor):
        return raw.float()
    if isinstance(raw, Mapping):
        name = next((name for name in _OUTPUT_NAMES if name in raw), None)
        if name is None and len(raw) != 1:
            raise InputError(
                f"The model returns {', '.join(map(str, raw))}, and it is unclear which is its "
                "answer. Return that one alone, or call it 'logits'."
            )
        return unwrap(raw[name] if name else next(iter(raw.values())))
    if hasattr(raw, "logits"):
        return unwrap(raw.logits)
    if isinstance(raw, tuple | list) and raw and getattr(raw[0], "ndim", 0) > 1:
        return unwrap(raw[0])
    try:
        if isinstance(raw, tuple | list) and raw and isinstance(raw[0], Tensor):
            return torch.stack(list(raw)).float()
        values = np.array(raw, dtype=np.float32)
    except (TypeError, ValueError, RuntimeError):
        values = np.empty((), dtype=np.float32)
    if values.ndim == 0:
        raise InputError(f"The model returns a {type(raw).__name__}. Return a row per image.")
    return torch.from_numpy(values)


class Head(ABC):
    task: ClassVar[str]

    def calibrate(self, network: Callable[[Tensor], Any], probe: Tensor) -> None:  # noqa: B027
        """Learn what the outputs mean, once, from inputs that depend on no sample."""

    @abstractmethod
    def read(self, raw: Any, inputs: Tensor) -> Tensor: ...

    def class_count(self, output: Tensor) -> int:
        return output.shape[1]


class Classes(Head):
    """Gives (N, K) logits with K ≥ 2, from logits, probabilities or their logarithms."""

    task = "classification"

    def __init__(self, meaning: Meaning | None = None) -> None:
        self.meaning = meaning

    def calibrate(self, network: Callable[[Tensor], Any], probe: Tensor) -> None:
        if self.meaning is not None:
            return
        scores = self._rows(network(probe))
        if scores.shape[1] == 1 and _within_unit(scores):
            # A small logit looks like a probability, until the input is far out of range.
            scores = torch.cat([self._rows(network(probe * gain)) for gain in (1, 100, -100)])
        sums_to_one = scores.shape[1] == 1 or bool(((scores.sum(1) - 1).abs() < 0.02).all())
        self.meaning = "probabilities" if sums_to_one and _within_unit(scores) else "logits"

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        scores = self._rows(raw)
        if self.meaning == "probabilities":
            both = torch.cat([1 - scores, scores], 1) if scores.shape[1] == 1 else scores
            return both.clamp(min=_LEAST_PROBABILITY).log()
        if scores.shape[1] == 1:
            scores = torch.cat([torch.zeros_like(scores), scores], 1)
        return scores.clamp(min=_LEAST_LOGIT)

    @staticmethod
    def _rows(raw: Any) -> Tensor:
        scores = unwrap(raw)
        if sum(side > 1 for side in scores.shape[1:]) > 1:
            raise InputError(
                f"The model's output has the shape {tuple(scores.shape)}, and a classifier gives "
                "one row of scores per image."
            )
        return scores.reshape(len(scores), -1)


def _within_unit(scores: Tensor) -> bool:
    finite = scores[scores.isfinite()]
    return len(finite) > 0 and bool(((finite >= 0) & (finite <= 1)).all())
