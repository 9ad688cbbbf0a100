"""What a network's raw output means. A head turns it into one float32 tensor, batch first."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.models.labels import Labels
from gapsight.models.meaning import Meaning, is_class_numbers, meaning_of, refuse_answers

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

    def reading(self) -> list[Decision]:
        """Each part of the reading, with its grounds where nothing is stated or declared."""
        return [Decision(about="task", value=self.task, grounds="assumed", field="task")]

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
        output = cache(lambda gain: network(probe * gain))

        def rows(gain: float) -> Tensor:
            return self._rows(output(gain), probe)

        if self.task == "classification":
            main = _main_part(_without_answer(output(1)))
            refuse_answers(output(1), as_tensor(main) if isinstance(main, list) else main, rows)
        self.meaning = meaning_of(rows, independent=self.task == "multilabel")

    def reading(self) -> list[Decision]:
        meaning = self.meaning or "logits"
        scores = Decision(about="scores", value=meaning, grounds="tried", field="outputs")
        return [*super().reading(), scores]

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        return self._logits(self._rows(raw, inputs))

    def _logits(self, scores: Tensor) -> Tensor:
        if self.meaning == "probabilities":
            both = torch.cat([1 - scores, scores], 1) if scores.shape[1] == 1 else scores
            # Where rounding left every class at 0, the answer is unknown.
            return both.clamp(min=_LEAST_PROBABILITY).log().where(both.any(1, True), torch.nan)
        if scores.shape[1] == 1:
            # Half to each class: a constant for either would leave nothing to explain.
            scores = torch.cat([-scores, scores], 1) / 2
        return scores.clamp(min=_LEAST_LOGIT)

    def _rows(self, raw: Any, inputs: Tensor) -> Tensor:
        scores = unwrap(_without_answer(raw), alone=len(inputs) == 1)
        if sum(side > 1 for side in scores.shape[1:]) > 1:
            raise InputError(
                f"The model's output has the shape {tuple(scores.shape)}, and a classifier gives "
                "one row of scores per image. If it is none, state its `task`: detection, "
                "segmentation or regression."
            )
        return scores.reshape(len(scores), -1)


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


def _without_answer(raw: Any) -> Any:
    """A mapping less its class numbers, if a name tells which of the rest holds the scores."""
    if not isinstance(raw, Mapping):
        return raw
    rest = {name: part for name, part in raw.items() if not is_class_numbers(part)}
    return rest if any(name in rest for name in _OUTPUT_NAMES) else raw
