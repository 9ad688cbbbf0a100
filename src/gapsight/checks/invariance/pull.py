"""Does a change draw a classifier toward one class, image after image, even with no flip?"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from safetensors.torch import load, save
from scipy import stats
from torch import Tensor

from gapsight.checks.invariance.results import Pull
from gapsight.core.intervals import Rate
from gapsight.engine import Logits
from gapsight.expectations.classes import log_odds
from gapsight.expectations.pull import rise
from gapsight.models.labels import Labels

_FILE = "logits.safetensors"
_CANDIDATES = 5
_FEWEST_IMAGES = 3
_LEAST_MEAN = math.log(3)
_RISEN = math.log(1.5)
_STEADY_SHARE = 0.8
_LEVEL = 0.05


def write_logits(rows: Sequence[Logits], unit: Path) -> None:
    if rows:
        columns = (torch.stack(column).cpu() for column in zip(*rows, strict=True))
        (unit / _FILE).write_bytes(save(dict(zip(Logits._fields, columns, strict=True))))


def _read(units: Sequence[Path]) -> Iterator[Logits]:
    files = (unit / _FILE for unit in units)
    return (Logits(**load(file.read_bytes())) for file in files if file.exists())


def steady_pull(units: Sequence[Path], labels: Labels, target: int | None) -> Pull | None:
    """The class that gains most in the worst images, if it gains steadily and beyond chance."""
    totals = sum(((one.after - one.before) * ~one.own).sum(0) for one in _read(units))
    if not isinstance(totals, Tensor):
        return None
    likeliest = totals.topk(min(_CANDIDATES, len(totals))).indices.tolist()
    candidates = list(dict.fromkeys(likeliest + ([] if target is None else [target])))
    parts = [[_rises(one, index) for index in candidates] for one in _read(units)]
    pulls = []
    for index, own_parts in zip(candidates, zip(*parts, strict=True), strict=True):
        others, members = (torch.cat(side) for side in zip(*own_parts, strict=True))
        # Any class could have come first, unless the search named this one beforehand.
        if _is_steady(others, members, tried=1 if index == target else len(totals)):
            risen = Rate.of(int((others > _RISEN).sum()), len(others))
            pulls.append(
                Pull(label=labels.name(index), rise=round(float(others.mean()), 3), images=risen)
            )
    return max(pulls, key=lambda pull: pull.rise, default=None)


def _rises(logits: Logits, index: int) -> tuple[Tensor, Tensor]:
    """How far one class's log-odds rose: in the images of other classes, and in its own."""
    before, after, own = logits
    drawn = (torch.arange(own.shape[1]) == index).expand_as(own)
    plain = log_odds(after, drawn) - log_odds(before, drawn)
    return rise(before, after, drawn, own)[~own[:, index]], plain[own[:, index]]


def _is_steady(others: Tensor, members: Tensor, tried: int) -> bool:
    if len(others) < _FEWEST_IMAGES or not (mean := float(others.mean())) >= _LEAST_MEAN:
        return False
    # With two classes, a change that only confuses the model pulls each toward the other.
    confuses = len(members) > 0 and members.mean() < -mean / 2
    error = float(others.std()) / math.sqrt(len(others))
    significant = mean > error * stats.t.isf(_LEVEL / tried, len(others) - 1)
    return bool(significant and not confuses and (others > _RISEN).float().mean() >= _STEADY_SHARE)
