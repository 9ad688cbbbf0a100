"""A head turns a network's raw output into one float32 tensor, batch first, as its reading says."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError, suggest
from gapsight.models.labels import Labels
from gapsight.models.reading import Reading

Meaning = Literal["logits", "probabilities", "percentages", "similarities"]

OUTPUT_NAMES = (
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
_MOST_OVERSHOOT = 10
_MOST_NAMED_VALUES = 1000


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
        name = next((name for name in OUTPUT_NAMES if name in raw), None)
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


def parts_of(raw: Any) -> dict[str, Any]:
    """The items of a mapping or sequence, by name or else by number."""
    if isinstance(raw, Mapping):
        return {str(name): part for name, part in raw.items()}
    if isinstance(raw, tuple | list):
        return dict(zip(map(str, getattr(raw, "_fields", range(len(raw)))), raw, strict=True))
    return {"logits": raw.logits} if hasattr(raw, "logits") else {}


def logit(probabilities: Tensor) -> Tensor:
    """log(p / (1 - p)), finite even at 0 and 1."""
    return log(probabilities) - log(1 - probabilities)


def log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=_LEAST_PROBABILITY).log()


class Head(ABC):
    task: ClassVar[str]

    def __init__(self, reading: Reading, labels: Labels | None = None) -> None:
        self.reading = reading
        self.labels = labels
        """Those that were stated, or came with the weights."""

    @property
    def meaning(self) -> str | None:
        """What its scores are: one of `Meaning`, once that is decided."""
        return self.reading.get("scores")

    def part(self, raw: Any) -> Any:
        """The part of a tuple or mapping that is read."""
        if (key := self.reading.get("output")) is None:
            return raw
        parts = parts_of(raw)
        if key in parts:
            return parts[key]
        if key.isdecimal() and int(key) < len(parts):
            return list(parts.values())[int(key)]
        raise InputError(
            f"The model's output has no part '{key}'. {suggest(key, parts)}", ("output_key",)
        )

    @abstractmethod
    def read(self, raw: Any, inputs: Tensor) -> Tensor: ...

    def join(self, outputs: Sequence[Tensor]) -> Tensor:
        """The outputs of several batches as one."""
        return torch.cat(list(outputs))

    def class_count(self, output: Tensor) -> int | None:
        """None if the output does not tell."""
        return output.shape[1]

    def _fractions(self, scores: Tensor) -> Tensor:
        return scores / 100 if self.meaning == "percentages" else scores


class Classes(Head):
    """Gives (N, K) logits with K ≥ 2."""

    task = "classification"

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        return self._logits(self.rows(raw, inputs))

    def rows(self, raw: Any, inputs: Tensor) -> Tensor:
        """The scores as they came, with the classes as columns."""
        scores = unwrap(self.part(raw), alone=len(inputs) == 1)
        if not is_row_each(scores):
            raise InputError(
                f"The model's output has the shape {tuple(scores.shape)}, and a classifier gives "
                "one row of scores per image. If it is none, state its `task`: detection, "
                "segmentation, regression or embedding."
            )
        return scores.reshape(len(scores), -1)

    def _logits(self, scores: Tensor) -> Tensor:
        single = scores.shape[1] == 1
        if self.meaning in (None, "logits"):
            # Half to each class: a constant for either would leave nothing to explain.
            both = torch.cat([-scores, scores], 1) / 2 if single else scores
            return both.clamp(min=_LEAST_LOGIT)
        shares = self._fractions(scores)
        both = torch.cat([1 - _checked(shares), shares], 1) if single else shares
        logits = log(both)
        if self.meaning == "similarities":  # Those below zero keep their order too.
            logits = logits.where(both >= 0, 2 * logits - log(-both))
        # Where rounding left every class at 0, the answer is unknown.
        return logits.where(both.any(1, True), torch.nan)


class MultiLabel(Classes):
    """Gives (N, K) log-odds, each of a class that is present or absent on its own."""

    task = "multilabel"

    def _logits(self, scores: Tensor) -> Tensor:
        if self.meaning in (None, "logits"):
            return scores
        return logit(_checked(self._fractions(scores)))


class Values(Head):
    """Gives a regressor's (N, K) values as they are."""

    task = "regression"

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        values = unwrap(self.part(raw), alone=len(inputs) == 1)
        return values.reshape(len(values), -1)

    def class_count(self, output: Tensor) -> int | None:
        # A map, such as one of depth, has too many values to name, and may vary in size.
        return output.shape[1] if output.shape[1] <= _MOST_NAMED_VALUES else None


class Features(Values):
    """Of weights that lack a classifier. They can be measured, but have no classes."""


def _checked(probabilities: Tensor) -> Tensor:
    """A little overshoot reads as 1. So would every percentage."""
    if (probabilities > _MOST_OVERSHOOT).any():
        raise InputError(
            f"The model gives a probability of {probabilities.nan_to_num().max():.3g}. State "
            "`outputs: percentages` or `outputs: logits`, or make its scores run from 0 to 1."
        )
    return probabilities


def is_row_each(values: Tensor) -> bool:
    return sum(side > 1 for side in values.shape[1:]) <= 1


def is_integer(part: Any) -> bool:
    return "int" in str(getattr(part, "dtype", ""))
