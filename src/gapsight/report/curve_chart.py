"""Scores over the levels of a change, with their intervals, for the `curve_chart` macro."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gapsight.checks.sweep.results import Curve, Scores
from gapsight.report.charts import LineChart, Point, line_chart

_TICK_CHARACTERS = 44


@dataclass(frozen=True)
class CurveChart:
    frame: LineChart
    bands: list[list[Point]]
    """For each line, the outline of its 95% intervals."""
    bound: float | None
    """The height of the score that must be kept."""
    bound_label: str


def curve_chart(
    curve: Curve,
    lines: Mapping[str, Sequence[Scores | None]],
    metric: str,
    bound: tuple[str, float] | None = None,
) -> CurveChart | None:
    """Each line has its clean scores first, and then those of each of the curve's levels."""
    known = {
        name: [(level, one) for level, one in enumerate(line) if one and metric in one.scores]
        for name, line in lines.items()
    }
    known = {name: line for name, line in known.items() if line}
    means = {name: [(k, 100 * s.scores[metric]) for k, s in line] for name, line in known.items()}
    bands = [
        [(k, 100 * one.intervals[metric][end]) for end in (0, 1) for k, one in line[:: 1 - 2 * end]]
        for line in known.values()
    ]
    levels, height = range(len(curve.points) + 1), 100 * bound[1] if bound else 0
    # One chart of everything places the bands and the ticks just as it places the lines.
    every = [*means.values(), *bands, [(level, height) for level in levels]]
    whole = line_chart({str(k): one for k, one in enumerate(every)}, curve.unit, y_covers=(0,))
    if whole is None or not known:
        return None
    *placed, marks = whole.lines.values()
    labels = ["none", *(point.text.removeprefix(f"{curve.unit} ") for point in curve.points)]
    x_label = curve.unit
    number, _, unit = labels[-1].rpartition(" ")
    if unit.isalpha() and number:  # A word is said once, below the ticks.
        labels, x_label = [one.replace(f" {unit}", "") for one in labels], f"{x_label}, in {unit}"
    step = math.ceil(len(labels) * (max(map(len, labels)) + 1) / _TICK_CHARACTERS)
    ticks = {labels[level]: marks[level][0] for level in levels[::step]}
    frame = replace(whole, lines=dict(zip(known, placed, strict=False)), x_ticks=ticks)
    return CurveChart(
        frame=replace(frame, x_label=x_label),
        bands=placed[len(known) :],
        bound=marks[0][1] if bound else None,
        bound_label=bound[0] if bound else "",
    )
