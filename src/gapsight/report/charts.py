"""Charts, laid out for the `line_chart` macro to draw as inline SVG in the page's colours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.ticker import MaxNLocator

Point = tuple[float, float]

_WIDTH, _HEIGHT = 360, 236
_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 346, 10, 196


@dataclass(frozen=True)
class LineChart:
    """Everything in the SVG's own coordinates."""

    lines: dict[str, list[Point]]
    x_label: str
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    joined: bool
    width: int = _WIDTH
    height: int = _HEIGHT
    left: int = _LEFT
    right: int = _RIGHT
    bottom: int = _BOTTOM


def line_chart(
    series: Mapping[str, Sequence[Point]],
    x_label: str,
    *,
    y_covers: Sequence[float] = (0, 1),
    joined: bool = True,
) -> LineChart | None:
    """Up to six named series, or None if there are no points. The y axis holds `y_covers`."""
    points = [point for line in series.values() for point in line]
    if not points:
        return None
    xs, ys = [x for x, _ in points], [*(y for _, y in points), *y_covers]
    x_range = min(xs), max(xs)
    whole = all(float(x).is_integer() for x in xs)
    x_ticks = [x for x in _ticks(*x_range, whole) if x_range[0] <= x <= x_range[1]]
    y_ticks = _ticks(min(ys), max(ys), whole=False)

    def across(x: float) -> float:
        return _placed(x, x_range, (_LEFT, _RIGHT))

    def up(y: float) -> float:
        return _placed(y, (y_ticks[0], y_ticks[-1]), (_BOTTOM, _TOP))

    return LineChart(
        lines={
            name: [(across(x), up(y)) for x, y in line] for name, line in series.items() if line
        },
        x_label=x_label,
        x_ticks={f"{x:g}": across(x) for x in x_ticks},
        y_ticks={f"{y:g}": up(y) for y in y_ticks},
        joined=joined,
    )


def _ticks(low: float, high: float, whole: bool) -> list[float]:
    # Rounded, or a probability of 1.0000001 would stretch the axis by a whole tick.
    low, high = float(f"{low:.5g}"), float(f"{high:.5g}")
    locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole)
    return [float(tick) + 0.0 for tick in locator.tick_values(low, high if high > low else low + 1)]


def _placed(value: float, source: Point, target: Point) -> float:
    share = (value - source[0]) / ((source[1] - source[0]) or 1)
    return round(target[0] + share * (target[1] - target[0]), 1)
