"""What a network's raw output means. A head turns it into one float32 tensor, batch first."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.models.labels import Labels

Meaning = Literal["logits", "probabilities"]

_OUTPUT_NAMES = (
    "logits",
    "out",
    "output",
    "output0",
    "outputs",
    "scores",
    "probabilities",
    "probs",
)
_LEAST_PROBABILITY = 1e-37
_LEAST_LOGIT = -1e30
_MOST_NAMED_VALUES = 1000
_LARGEST_CLASS_NUMBER = 100_000
_NUMBERS = (
    "The model returns one whole number for each image, as after an argmax. Return a score for "
    "each class; if there are none, a one-hot row will do."
)


def as_tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values
    if isinstance(values, tuple | list) and values and isinstance(values[0], Tensor):
        return torch.stack(list(values))
    array = np.array(values)
    # torch can do little with unsigned integers of more than eight bits.
    return torch.from_numpy(array.astype(np.int64) if array.dtype.kind == "u" else array)


def unwrap(raw: Any, *, keep_type: bool = False, alone: bool = False) -> Tensor:
    """The main tensor of an output that may be an array, tuple, mapping or Hugging Face object.

    For an image that was passed `alone`, a batch axis that `squeeze()` took is put back.
    """
    main = _main_part(raw)
    try:
        values = as_tensor(main)
    except (TypeError, ValueError, RuntimeError):
        values = None
    if values is not None and alone and values.shape[:1] != (1,):
        values = values[None]
    if values is None or values.ndim == 0:
        raise InputError(f"The model returns a {type(main).__name__}. Return a row per image.")
    return values if keep_type else values.float()


def _main_part(raw: Any) -> Any:
    if isinstance(raw, Mapping):
        name = next((name for name in _OUTPUT_NAMES if name in raw), None)
        if name is None and len(raw) != 1:
            raise InputError(
                f"The model returns {', '.join(map(str, raw))}, and it is unclear which is its "
                "answer. Return that one alone, or call it 'logits'."
            )
        return _main_part(raw[name] if name else next(iter(raw.values())))
    if hasattr(raw, "logits"):
        return _main_part(raw.logits)
    if isinstance(raw, tuple | list) and raw and getattr(raw[0], "ndim", 0) > 1:
        return _main_part(raw[0])
    return raw


def logit(probabilities: Tensor) -> Tensor:
    """log(p / (1 - p)), finite even at 0 and 1."""
    least = _LEAST_PROBABILITY
    return probabilities.clamp(min=least).log() - (1 - probabilities).clamp(min=least).log()


class Head(ABC):
    task: ClassVar[str]

    labels: Labels | None = None
    """The labels that were stated, which settle what some shapes leave open."""
    channels_last: bool = False

    def calibrate(self, network: Callable[[Tensor], Any], probe: Tensor) -> None:  # noqa: B027
        """Learn what the outputs mean, once, from inputs that depend on no sample."""

    @abstractmethod
    def read(self, raw: Any, inputs: Tensor) -> Tensor: ...

    def join(self, outputs: Sequence[Tensor]) -> Tensor:
        """The outputs of several batches as one."""
        return torch.cat(list(outputs))

    def class_count(self, output: Tensor) -> int | None:
        """None if the output does not tell."""
        return output.shape[1]


class Classes(Head):
    """Gives (N, K) logits with K ≥ 2, from logits, probabilities or their logarithms."""

    task = "classification"

    def __init__(self, meaning: Meaning | None = None) -> None:
        self.meaning = meaning

    def calibrate(self, network: Callable[[Tensor], Any], probe: Tensor) -> None:
        if self.meaning is not None:
            return
        scores = self._rows(network(probe), probe)
        if self.task == "classification" and scores.shape[1] == 1 and _are_whole(scores):
            far = torch.cat([self._rows(network(probe * gain), probe) for gain in (0, 100, -100)])
            every = torch.cat([scores, far])
            if _are_whole(every) and every.max() > 1 and len(every.unique()) > 1:
                raise InputError(f"{_NUMBERS} If these are logits, state `outputs: logits`.")
        independent = scores.shape[1] == 1 or self.task == "multilabel"
        if independent and _within_unit(scores):
            # A small logit looks like a probability, until the input is far out of range.
            gains = 1, 100, -100
            scores = torch.cat([self._rows(network(probe * gain), probe) for gain in gains])
        sums_to_one = independent or bool(((scores.sum(1) - 1).abs() < 0.02).all())
        self.meaning = "probabilities" if sums_to_one and _within_unit(scores) else "logits"

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        return self._logits(self._rows(raw, inputs))

    def _logits(self, scores: Tensor) -> Tensor:
        if self.meaning == "probabilities":
            both = torch.cat([1 - scores, scores], 1) if scores.shape[1] == 1 else scores
            return both.clamp(min=_LEAST_PROBABILITY).log()
        if scores.shape[1] == 1:
            # Half to each class: a constant for either would leave nothing to explain.
            scores = torch.cat([-scores, scores], 1) / 2
        return scores.clamp(min=_LEAST_LOGIT)

    def _rows(self, raw: Any, inputs: Tensor) -> Tensor:
        if isinstance(raw, Mapping):
            raw = {name: part for name, part in raw.items() if not _holds_integers(part)} or raw
        scores = unwrap(raw, keep_type=True, alone=len(inputs) == 1)
        if _holds_integers(scores) and scores.numel() == len(scores):
            raise InputError(_NUMBERS)
        if sum(side > 1 for side in scores.shape[1:]) > 1:
            raise InputError(
                f"The model's output has the shape {tuple(scores.shape)}, and a classifier gives "
                "one row of scores per image. If it is none, state its `task`: detection, "
                "segmentation or regression."
            )
        return scores.float().reshape(len(scores), -1)


class MultiLabel(Classes):
    """Gives (N, K) log-odds, each of a class that is present or absent on its own."""

    task = "multilabel"

    def _logits(self, scores: Tensor) -> Tensor:
        return logit(scores) if self.meaning == "probabilities" else scores


class Values(Head):
    """Gives a regressor's (N, K) values as they are."""

    task = "regression"

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        values = unwrap(raw, alone=len(inputs) == 1)
        return values.reshape(len(values), -1)

    def class_count(self, output: Tensor) -> int | None:
        # A map, such as one of depth, has too many values to name, and may vary in size.
        return output.shape[1] if output.shape[1] <= _MOST_NAMED_VALUES else None


def _holds_integers(part: Any) -> bool:
    return "int" in str(getattr(part, "dtype", ""))


def _are_whole(scores: Tensor) -> bool:
    return bool((scores == scores.round().clamp(0, _LARGEST_CLASS_NUMBER)).all())


def _within_unit(scores: Tensor) -> bool:
    finite = scores[scores.isfinite()]
    return len(finite) > 0 and bool(((finite >= 0) & (finite <= 1)).all())
