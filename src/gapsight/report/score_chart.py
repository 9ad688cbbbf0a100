"""The map of a score over a change's main parameters, for the `score_chart` macro."""

import math
from dataclasses import dataclass

from gapsight.engine import ScoreMap
from gapsight.report.charts import LineChart, line_chart
from gapsight.report.wording import spoken

_MOST_DRAWS = 256


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    broken: bool
    shade: int
    """Its score within the map's range, from 0 to 100."""


@dataclass(frozen=True)
class ScoreChart:
    frame: LineChart
    y_label: str
    marks: list[Mark]
    worst: tuple[float, float]
    shaded: tuple[float, float] | None
    """The range of scores that the shades stand for, where both axes are parameters."""


def score_chart(drawn: ScoreMap, worst_score: float) -> ScoreChart | None:
    """One parameter goes against the score. Two go against each other, and the score is a shade."""
    if not drawn.scores:
        return None
    kept = slice(None, None, math.ceil(len(drawn.scores) / _MOST_DRAWS))
    places, scores = [*drawn.places[kept], drawn.worst], [*drawn.scores[kept], worst_score]
    flat = len(drawn.axes) == 1
    points = [(at[0], score if flat else at[1]) for at, score in zip(places, scores, strict=True)]
    low, high = min(scores), max(scores)
    covers = (0, 1) if flat and low >= 0 and high <= 1.001 else ()
    frame = line_chart({"": points}, spoken(drawn.axes[0]), y_covers=covers, joined=False)
    assert frame is not None
    *placed, worst = frame.lines[""]
    marks = [
        Mark(x, y, broken, round(100 * (score - low) / (high - low or 1)))
        for (x, y), score, broken in zip(placed, scores[:-1], drawn.broken[kept], strict=True)
    ]
    y_label = "score" if flat else spoken(drawn.axes[1])
    return ScoreChart(frame, y_label, marks, worst, None if flat else (low, high))
