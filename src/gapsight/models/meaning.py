"""What the scores of classes are, found by trial."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.reading import Grounds
from gapsight.models.heads import Classes, Meaning, is_integer, parts_of, unwrap
from gapsight.models.trial import Pass, Trial

Found = tuple[Meaning, Grounds, str]
"""The grounds are `assumed` where another meaning fits the trial as well."""

_TOLERANCE = 0.02
# What a row of shares adds up to, and the steps that people round them to.
_STEPS_BY_WHOLE = {1: (0.1, 0.01, 0.001, 1 / 255, 1 / 256), 100: (1, 0.1, 0.01), 255: (1,)}
# From here on, the sigmoid of a float32 is 1.
_CERTAIN_LOGIT = 17
_LARGEST_CLASS_NUMBER = 100_000
_OVERRIDE = "If they are scores after all, state `outputs`: logits, probabilities or percentages."


def decide_meaning(head: Classes, trial: Trial) -> None:
    if "scores" in head.reading:
        return
    if head.task == "classification":
        _refuse_answers(head, trial)
    if head.task == "segmentation" and _counts_classes(head, trial):
        raise InputError(
            "The model gives one map of whole numbers. List all its classes in order, as `labels` "
            f"of the model. {_OVERRIDE}"
        )
    independent = head.task == "multilabel" or _rows(head, [trial.noise]).shape[1] == 1
    meaning, grounds, because = (_of_independent if independent else _of_rivals)(head, trial)
    head.reading.decide(grounds, because, scores=meaning)


def _of_rivals(head: Classes, trial: Trial) -> Found:
    """Scores of which the highest wins."""
    noise = _rows(head, [trial.noise])
    if adds_up(noise, 1):
        return "probabilities", "tried", "they add up to 1"
    if adds_up(noise.exp(), 1):
        return "logits", "tried", "they are the logarithms of probabilities"
    if (noise < 0).any() and not within(noise, -1, 1):
        return "logits", "tried", "some are negative"
    ordinary = _rows(head, trial.ordinary)
    # A small logit looks like a probability, until the input is far out of range.
    every = _rows(head, trial.ordinary + trial.extreme)
    if whole := _whole(every):
        return "probabilities", "tried", f"they add up to {whole:.3g}"
    if within(every, 0, 1):
        if every.sum(1).max() > 1 + _TOLERANCE:
            return "similarities", "tried", "they lie in [0, 1], and add up to more than 1"
        return "probabilities", "assumed", "they lie in [0, 1], but add up to less than 1"
    if within(ordinary, 0, 1) or within(every, -1, 1):
        return "logits", "assumed", "they are as small as similarities"
    return "logits", "tried", "they are no shares of a whole"


def _of_independent(head: Classes, trial: Trial) -> Found:
    """Scores of which each says on its own whether a class is present."""
    noise = _rows(head, [trial.noise])
    if (noise < 0).any() and (noise > 0).any():
        return "logits", "tried", "some are negative"
    ordinary = _rows(head, trial.ordinary)
    every = _rows(head, trial.ordinary + trial.extreme)
    if within(every, 0, 1):
        return "probabilities", "tried", "they lie in [0, 1], whatever the input"
    bounded = within(every, 0, 255) and every.max() > _CERTAIN_LOGIT
    if bounded or (within(ordinary, 0, 100) and ordinary.median() > _CERTAIN_LOGIT):
        raise InputError(
            f"The model's scores run from {ordinary.min():.3g} to {ordinary.max():.3g}, and as "
            "logits they would never say no. State `outputs: percentages` or `outputs: logits`, "
            "or make them run from 0 to 1."
        )
    if within(every, -torch.inf, 0) and ordinary.max() > -_TOLERANCE:
        raise InputError(
            "The model's scores rise to 0 and no further, and as logits they would never say yes. "
            "If they are logarithms, return the probabilities. Otherwise state `outputs: logits`."
        )
    if (ordinary < 0).any():
        return "logits", "tried", "some are negative"
    return "logits", "assumed", "they do not stay in [0, 1]"


def _whole(rows: Tensor) -> float | None:
    """What each row adds up to, if they are shares."""
    if not within(rows, 0, torch.inf):
        return None
    sums = rows.sum(1)
    for whole, steps in _STEPS_BY_WHOLE.items():
        # Rounded shares of many classes add up to almost anything.
        rounded = any(_is_rounded(rows, whole, step) for step in steps)
        if adds_up(rows, whole) or (rounded and (whole == 1 or sums.median() > 0.8 * whole)):
            return whole
    # Two or three values, such as 0 and 10, are as likely the logits of a model that is sure.
    total, varied = float(sums.median()), len(rows.unique()) > 3
    return total if varied and rows.max() > 1 and adds_up(rows, total) else None


def _is_rounded(rows: Tensor, whole: float, step: float) -> bool:
    on_grid = ((rows / step - (rows / step).round()).abs() < 1e-3).all()
    error = rows.sum(1) - whole
    return bool(
        on_grid and error.abs().max() <= rows.shape[1] * step / 2 and error.max() < whole / 2
    )


def _refuse_answers(head: Classes, trial: Trial) -> None:
    """Refuse an output that names its best classes, in place of a score for each."""
    raw, inputs = trial.noise.raw, trial.noise.inputs
    scores, main = head.rows(raw, inputs), head.part(raw)
    as_given = unwrap(main, keep_type=True, alone=len(inputs) == 1)
    if scores.shape[1] == 1 and (is_integer(as_given) or _counts_classes(head, trial)):
        raise InputError(
            "The model returns one whole number for each image, as after an argmax. Return a "
            f"score for each class; if there are none, a one-hot row will do. {_OVERRIDE}"
        )
    others = (part for part in parts_of(raw).values() if part is not main and is_integer(part))
    if not is_integer(as_given) and any(_size(part) == scores.numel() for part in others):
        raise InputError(
            "The model returns its best scores with their class numbers, as after topk or max. "
            f"Return a score for each class, in a fixed order. {_OVERRIDE}"
        )


def _counts_classes(head: Classes, trial: Trial) -> bool:
    """Class numbers may come as floats too."""
    noise = _rows(head, [trial.noise])
    if noise.shape[1] > 1 or not _are_whole(noise):
        return False
    every = _rows(head, trial.ordinary + trial.extreme)
    return _are_whole(every) and len(every.unique()) > 1 and bool(every.max() > 1)


def _rows(head: Classes, passes: Iterable[Pass]) -> Tensor:
    rows = torch.cat([head.rows(one.raw, one.inputs).cpu() for one in passes])
    return rows[~rows.isnan().any(1)]


def _size(part: Any) -> int:
    return torch.Size(part.shape).numel()


def _are_whole(scores: Tensor) -> bool:
    return bool((scores == scores.round().clamp(0, _LARGEST_CLASS_NUMBER)).all())


def adds_up(rows: Tensor, whole: float) -> bool:
    near = (rows.sum(-1) / whole - 1).abs() < _TOLERANCE
    return within(rows, 0, whole * (1 + _TOLERANCE)) and bool(near.all())


def within(scores: Tensor, least: float, most: float) -> bool:
    finite = scores[scores.isfinite()]
    return len(finite) > 0 and bool(((finite >= least) & (finite <= most)).all())
