"""Whether a network's scores are logits or probabilities, found by trials on noise."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import torch
from torch import Tensor

from gapsight.core.errors import InputError

Meaning = Literal["logits", "probabilities"]

Rows = Callable[[float], Tensor]
"""The (N, K) scores for the trial noise, multiplied by a gain."""

_FAR = (100, -100)
# What a row of shares adds up to: as fractions, in percent, or in eight bits.
_WHOLES = (1, 100, 255)
_LARGEST_CLASS_NUMBER = 100_000
_OVERRIDE = "If they are scores after all, state `outputs`: logits or probabilities."


def meaning_of(rows: Rows, *, independent: bool) -> Meaning:
    """`independent` scores need not add up to anything."""
    scores = rows(1)
    wholes = () if independent or scores.shape[1] == 1 else _WHOLES
    if wholes and _adds_up(scores, 1):
        return "probabilities"
    # A small logit looks like a probability, until the input is far out of range.
    # Rounded probabilities of many classes add up to anything, and are known by this alone.
    if _within(scores, 1) and _within(_with_far(rows), 1):
        return "probabilities"
    scaled = any(_adds_up(scores, one) and _adds_up(_with_far(rows), one) for one in wholes)
    return "probabilities" if scaled else "logits"


def refuse_answers(raw: Any, main: Any, rows: Rows) -> None:
    """Refuse an output that names its best classes, in place of a score for each."""
    scores = rows(1)
    if scores.shape[1] == 1 and (is_class_numbers(main) or _counts_classes(rows)):
        raise InputError(
            "The model returns one whole number for each image, as after an argmax. Return a "
            f"score for each class; if there are none, a one-hot row will do. {_OVERRIDE}"
        )
    parts = raw.values() if isinstance(raw, Mapping) else raw if isinstance(raw, tuple) else ()
    if any(one is not main and _is_integer(one) and _size(one) == scores.numel() for one in parts):
        raise InputError(
            "The model returns its best scores with their class numbers, as after topk or max. "
            f"Return a score for each class, in a fixed order. {_OVERRIDE}"
        )


def is_class_numbers(part: Any) -> bool:
    return _is_integer(part) and all(side == 1 for side in part.shape[1:])


def _is_integer(part: Any) -> bool:
    return "int" in str(getattr(part, "dtype", ""))


def _size(part: Any) -> int:
    return torch.Size(part.shape).numel()


def _counts_classes(rows: Rows) -> bool:
    """Class numbers may come as floats too."""
    if not _are_whole(rows(1)):
        return False
    every = torch.cat([_with_far(rows), rows(0)])
    return _are_whole(every) and bool(every.max() > 1) and len(every.unique()) > 1


def _are_whole(scores: Tensor) -> bool:
    return bool((scores == scores.round().clamp(0, _LARGEST_CLASS_NUMBER)).all())


def _with_far(rows: Rows) -> Tensor:
    return torch.cat([rows(gain) for gain in (1, *_FAR)])


def _adds_up(scores: Tensor, whole: float) -> bool:
    return _within(scores, whole) and bool(((scores.sum(1) / whole - 1).abs() < 0.02).all())


def _within(scores: Tensor, most: float) -> bool:
    finite = scores[scores.isfinite()]
    return len(finite) > 0 and bool(((finite >= 0) & (finite <= most)).all())
