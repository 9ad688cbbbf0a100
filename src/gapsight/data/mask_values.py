"""Judge from one mask's values whether they number classes or weigh pixels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from gapsight.data.reduction import Array

Look = Literal["binary", "numbers", "few", "classes", "soft", "unclear"]
"""What a mask's values show.

- `binary`: 0 and white alone, which every encoding reads alike.
- `numbers`: flat areas of values too small to be meant as weights, or of a few colours.
- `few`: a few values, which are classes unless the rest of the set is soft.
- `classes`, `soft`: only that encoding fits.
- `unclear`: both fit.
"""

_FEW = 32
_WHITES = (1, 255, 65535)
_LINES = 128
_ROUNDING = 1.05


@dataclass(frozen=True)
class _Runs:
    """Shares of the runs of one grey value, along rows and columns."""

    wide: float
    """Three pixels or more, as in a class's area."""
    on_slope: float
    """Between a lower and a higher value, as in a soft edge."""
    jumps: float
    """Of all steps, those of over two levels."""


def look_of(values: Array) -> Look:
    if values.dtype.kind == "b":
        return "binary"
    high = float(values.max())
    if high in (0, *_WHITES) and not ((values > 0) & (values < high)).any():
        return "binary"
    if values.dtype.kind == "f" and high <= _ROUNDING:
        return "soft"
    white = white_of(values)
    greys = values[(values > 0) & (values < white)]
    if not greys.size:
        return "classes"
    top, runs = float(greys.max()), _runs(values, white)
    flat, sloping = runs.wide >= 0.5, runs.on_slope >= 0.6
    few = has_few_values(values)
    if few and (top <= _FEW or high not in _WHITES):
        if not flat:
            return "few"
        return "numbers" if top <= _FEW else "few" if sloping else "classes"
    if flat and runs.jumps >= 0.5:
        return "classes" if not sloping or _borders_background(values, white) else "unclear"
    if _has_faint_area(values, greys, white):
        return "unclear"
    edges = sloping and not flat and (few or top >= white // 2)
    return "soft" if edges or (not few and top >= 0.9 * white) else "unclear"


def white_of(values: Array) -> float:
    """The value of full weight, as far as this one mask shows it."""
    high = float(values.max())
    if values.dtype.kind == "f" and high < 127:
        return high if high > _ROUNDING else 1
    return max(high, 255)


def has_few_values(values: Array) -> bool:
    if values.dtype == np.uint8:
        return Image.fromarray(values).getcolors(_FEW) is not None
    return len(np.unique(values)) <= _FEW


def _borders_background(values: Array, white: float) -> bool:
    """Whether white often meets 0 outright, as it never does where grey is its edge."""
    sheer = edge = 0
    for plane in (values, values.T):
        crossing = (plane[1:] == white) != (plane[:-1] == white)
        edge += int(crossing.sum())
        sheer += int((np.minimum(plane[1:], plane[:-1])[crossing] == 0).sum())
    return sheer > edge / 5


def _has_faint_area(values: Array, greys: Array, white: float) -> bool:
    """A resized mask of classes has one. As a weight, it would all but switch a change off."""
    usual = np.median(greys)
    if not values.min() < usual < white // 2:
        return False
    same = values == usual
    return bool((same[1:, 1:] & same[:-1, 1:] & same[1:, :-1]).sum() > greys.size / 3)


def _runs(values: Array, white: float) -> _Runs:
    wide, on_slope, jumps = [], [], []
    grey = (values > 0) & (values < white)
    for plane, crossing in ((values, grey.any(1)), (values.T, grey.any(0))):
        rows = np.flatnonzero(crossing)
        for line in plane[rows[:: -(-len(rows) // _LINES)]].astype(np.float64):
            starts = np.flatnonzero(np.diff(line, prepend=-1))
            if len(starts) == 1:
                continue
            levels, lengths = line[starts], np.diff(starts, append=len(line))
            greys, steps = (levels > 0) & (levels < white), np.diff(levels)
            wide.append(lengths[greys] >= 3)
            on_slope.append((steps[:-1] * steps[1:] > 0)[greys[1:-1]])
            jumps.append(np.abs(steps) > 2)
    return _Runs(_share(wide, 1), _share(on_slope, 0), _share(jumps, 1))


def _share(parts: list[Array], if_none: float) -> float:
    count = sum(map(len, parts))
    return sum(int(part.sum()) for part in parts) / count if count else if_none
