"""The statistics of an edit beside its control, paired by photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from gapsight.checks.shortcuts.results import Effect, Estimate
from gapsight.core.intervals import Rate
from gapsight.expectations.pull import rise

_CLASSES_PER_ANSWER = 100


@dataclass(frozen=True)
class PairedLogits:
    """The (N, K) logits of some rows' photos: as they are, edited, and with the control."""

    rows: Sequence[int]
    before: Tensor
    after: Tensor
    control: Tensor

    def __add__(self, other: Self) -> "PairedLogits":
        pairs = (
            (self.before, other.before),
            (self.after, other.after),
            (self.control, other.control),
        )
        return PairedLogits([*self.rows, *other.rows], *(torch.cat(pair) for pair in pairs))

    def only(self, kept: Sequence[bool]) -> "PairedLogits":
        places = [place for place, keep in enumerate(kept) if keep]
        logits = (each[places] for each in (self.before, self.after, self.control))
        return PairedLogits([self.rows[place] for place in places], *logits)


def answers_counted(classes: int) -> int:
    """A strong pull seldom reaches first place among 1,000 classes, so the first 1% count."""
    return max(1, classes // _CLASSES_PER_ANSWER)


def taken_for(logits: Tensor, classes: Sequence[int], top: int | None = None) -> Tensor:
    first = logits.topk(top or answers_counted(logits.shape[1])).indices
    return torch.isin(first, torch.tensor(classes)).any(1)


def pulls(before: Tensor, after: Tensor, classes: Sequence[int]) -> Tensor:
    """(N,): the rise of the classes' log-odds, as `not_drawn_to` measures it."""
    drawn = torch.zeros_like(before, dtype=torch.bool)
    drawn[:, list(classes)] = True
    rivals = before.masked_fill(drawn, -torch.inf)
    return rise(before, after, drawn, rivals == rivals.amax(1, keepdim=True))


def effect_of(paired: PairedLogits, classes: Sequence[int], control: str, adding: bool) -> Effect:
    """Toward the classes if `adding`, else away from them. Its p-value is not yet corrected."""
    before, after, other = (
        taken_for(logits, classes) == adding
        for logits in (paired.before, paired.after, paired.control)
    )
    # A control that pushes the other way must not make the cue look stronger.
    base = other if other.sum() > before.sum() else before
    gained, lost = int((after & ~base).sum()), int((base & ~after).sum())
    pull, control_pull = (
        pulls(paired.before, logits, classes) if adding else pulls(logits, paired.before, classes)
        for logits in (paired.after, paired.control)
    )
    turnable = int((~before).sum())
    return Effect(
        turned=Rate.of(int((after & ~before).sum()), turnable),
        control_turned=Rate.of(int((other & ~before).sum()), turnable),
        net=paired_difference(gained, lost, len(before)),
        pull=_mean(pull),
        control_pull=_mean(control_pull),
        p_value=max(above_nought(pull), above_nought(pull - control_pull)),
        turned_p_value=float(stats.binom.sf(gained - 1, gained + lost, 0.5)),
        control=control,
        top=answers_counted(paired.before.shape[1]),
    )


def paired_difference(gained: int, lost: int, total: int) -> Estimate:
    """The difference of two paired shares, with the interval of Agresti and Min (2005)."""
    count, centre = total + 2, (gained - lost) / (total + 2)
    reach = stats.norm.ppf(0.975) * math.sqrt(gained + lost + 1 - count * centre**2) / count
    value = (gained - lost) / max(total, 1)
    low, high = max(-1, min(value, centre - reach)), min(1, max(value, centre + reach))
    return Estimate(value=round(value, 4), low=round(low, 4), high=round(high, 4))


def above_nought(values: Tensor) -> float:
    """Wilcoxon's one-sided p-value. Differences in the last bits count as none."""
    moved = values[values.abs() > 1e-4].double().numpy()
    return float(stats.wilcoxon(moved, alternative="greater").pvalue) if len(moved) else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, which bounds the chance that any of them is small by luck."""
    order = np.argsort(p_values)
    steps = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected: list[float] = np.maximum.accumulate(steps).clip(max=1)[order.argsort()].tolist()
    return corrected


def _mean(values: Tensor) -> Estimate:
    mean, count = float(values.mean()), len(values)
    reach = stats.t.ppf(0.975, count - 1) * float(values.std()) / count**0.5 if count > 1 else 0
    return Estimate(value=round(mean, 3), low=round(mean - reach, 3), high=round(mean + reach, 3))
