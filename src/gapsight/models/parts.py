"""Which part of a tuple or mapping is the model's answer."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.models.heads import OUTPUT_NAMES, Head, is_integer, is_row_each, parts_of, unwrap
from gapsight.models.meaning import adds_up
from gapsight.models.trial import Pass, Trial

NAMES_OF_SCORES = ("logits", "scores", "probabilities", "probs")
# Layers of features are seldom narrower, and their widths are mostly multiples of it.
_FEATURES = 32


def decide_part(head: Head, trial: Trial) -> None:
    """By its name, or by the number of labels; else the first, unless another is as likely."""
    raw, reading = trial.noise.raw, head.reading
    if "output" in reading or not _has_parts(raw):
        return
    parts = _per_image(trial.noise)
    parts = {key: part for key, part in parts.items() if not _is_answer(part)} or parts
    named = [name for name in OUTPUT_NAMES if name in parts]
    keys = list(dict.fromkeys([*named, *parts]))
    fitting = {key: parts[key] for key in keys if _fits(head.task, parts[key])}
    if named and named[0] in NAMES_OF_SCORES:
        reading.decide("declared", "by its name", output=named[0])
    # If the first part is unfit, the task is more likely another, which the head will ask for.
    elif fitting and (keys[0] in fitting or not reading.is_guessed("task")):
        _choose(head, trial, fitting, ordered=bool(named) or not isinstance(raw, Mapping))
    elif keys:
        reading.decide("assumed", "it comes first", output=keys[0])


def _choose(head: Head, trial: Trial, parts: dict[str, Tensor], *, ordered: bool) -> None:
    first, *others = _with_a_column_per_label(head, parts) or parts
    if not others:
        head.reading.decide("tried", "no other part fits", output=first)
    elif ordered and not any(_rivals(head.task, trial, first, other) for other in others):
        head.reading.decide("assumed", "it comes first", output=first)
    else:
        listed = ", ".join(f"{key} {tuple(parts[key].shape[1:])}" for key in (first, *others))
        raise InputError(
            f"The model returns several parts, and it is unclear which is its answer: {listed}. "
            f"State the model's `output_key`, such as `output_key: {others[0]}`."
        )


def _has_parts(raw: Any) -> bool:
    """A sequence may also be the rows of one array."""
    parts = parts_of(raw).values()
    kinds = {(type(part), getattr(part, "dtype", None)) for part in parts}
    deep = any(getattr(part, "ndim", 0) > 1 for part in parts)
    plain = all(isinstance(part, int | float) for part in parts)
    return len(parts) > 1 and (isinstance(raw, Mapping) or deep or (len(kinds) > 1 and not plain))


def _per_image(one: Pass) -> dict[str, Tensor]:
    """The parts that hold something for each image."""
    found, count = {}, len(one.inputs)
    for key, part in parts_of(one.raw).items():
        with suppress(InputError):
            found[key] = unwrap(part, keep_type=True, alone=count == 1)
    return {key: values for key, values in found.items() if len(values) == count}


def _is_answer(part: Tensor) -> bool:
    return is_integer(part) and part[0].numel() == 1


def _fits(task: str, part: Tensor) -> bool:
    if task == "segmentation":
        return part.ndim in (3, 4)
    return task == "regression" or is_row_each(part)


def _with_a_column_per_label(head: Head, parts: dict[str, Tensor]) -> list[str]:
    count = len(head.labels or ())
    if head.task == "segmentation":
        widths = {
            key: (p.shape[1], p.shape[3]) if p.ndim == 4 else (1,) for key, p in parts.items()
        }
    else:
        widths = {key: (part[0].numel(),) for key, part in parts.items()}
    # One score stands for two classes, and one map of numbers for any.
    single = head.task == "segmentation" or (head.task == "classification" and count == 2)
    return [
        key for key in parts if count and (count in widths[key] or (single and 1 in widths[key]))
    ]


def _rivals(task: str, trial: Trial, first: str, other: str) -> bool:
    """Whether `other` could as well be the answer, and `first` be features."""
    if task in ("classification", "multilabel"):
        return _rival_scores(trial, first, other)
    parts, axes = _per_image(trial.noise), 4 if task == "segmentation" else 2
    ours, theirs = (parts[key].shape[1] if parts[key].ndim == axes else 1 for key in (first, other))
    if ours == theirs or _feeds(trial, other, first):
        return False
    if task == "regression" or theirs == 1:
        return ours >= _FEATURES and theirs < ours
    return not _is_width_of_features(theirs, ours)


def _rival_scores(trial: Trial, first: str, other: str) -> bool:
    passes = [found for found in map(_per_image, trial.ordinary) if {first, other} <= found.keys()]
    ours, theirs = (
        [one[key].reshape(len(one[key]), -1) for one in passes] for key in (first, other)
    )
    # Scores have one width, whatever the image's size.
    if len({rows.shape[1] for rows in theirs}) > 1:
        return False
    if len({rows.shape[1] for rows in ours}) > 1:
        return True
    scores, rival = (torch.cat([one.float().cpu() for one in rows]) for rows in (ours, theirs))
    width, rival_width, lead = scores.shape[1], rival.shape[1], _likeness(scores) - _likeness(rival)
    if _are_shares(scores) or lead > 0:
        return False
    if width == rival_width:  # Such as an auxiliary head's scores.
        return lead < 0 and not torch.equal(scores.argmax(1), rival.argmax(1))
    if _feeds(trial, other, first):
        return False
    if lead < 0 or _feeds(trial, first, other):
        return True
    rectified = rival_width > width and _likeness(rival) == 0
    return not (rectified or _is_width_of_features(rival_width, width))


def _is_width_of_features(width: int, beside: int) -> bool:
    return width > beside and width % _FEATURES == 0 and beside % _FEATURES != 0


def _are_shares(rows: Tensor) -> bool:
    return rows.shape[1] > 1 and (adds_up(rows, 1) or adds_up(rows.exp(), 1))


def _likeness(rows: Tensor) -> int:
    """To scores. Features after a ReLU are never negative, while logits often are."""
    if _are_shares(rows):
        return 2
    # One value that is never negative may well be a probability.
    return int(rows.shape[1] == 1 or bool((rows < 0).any()))


def _feeds(trial: Trial, source: str, result: str) -> bool:
    """Whether the part `result` is computed from the part `source`."""
    parts: dict[str, Any] = parts_of(trial.with_gradients)
    # Arrays and missing parts have no graph to tell it.
    with torch.enable_grad(), suppress(KeyError, AttributeError, TypeError, RuntimeError):
        total = parts[result].sum()
        (slope,) = torch.autograd.grad(total, parts[source], retain_graph=True, allow_unused=True)
        return slope is not None
    return False
