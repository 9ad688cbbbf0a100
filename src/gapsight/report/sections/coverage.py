"""A coverage check: each criterion by data set, and layer by layer."""

from dataclasses import dataclass
from typing import Any

from gapsight.checks.coverage.results import Added, CoverageResult, Score
from gapsight.report.charts import LineChart, line_chart
from gapsight.report.quota import Quota
from gapsight.report.sections.base import Section
from gapsight.runner.results import Results

_MOST_LINES = 6
_MEANINGS = {
    "kmnc": "Sections of each neuron's training range that were hit",
    "nbc": "Ends of each neuron's training range that were passed",
    "snac": "Neurons ever above their training range",
    "tknc": "Neurons ever among the k greatest of their layer",
    "tknp": "Different choices of every layer's k greatest neurons",
    "nc": "Neurons ever above the threshold, with their layer scaled to [0, 1]",
}


@dataclass(frozen=True)
class Bar:
    label: str
    role: str
    """`data`, `added` or `control`."""
    length: float
    """From 0 to 1."""
    text: str


@dataclass(frozen=True)
class Panel:
    score: Score
    meaning: str
    bars: list[Bar]


class CoverageSection(Section[CoverageResult]):
    template = "coverage.html.j2"

    def view(self, run: Results, quota: Quota) -> dict[str, Any]:
        result = self.result
        layered = [score for score in result.scores if score.by_layer]
        return {
            "panels": [_panel(result, number) for number in range(len(result.scores))],
            "layered": layered,
            "charts": _layer_charts(layered),
        }

    def terminal_lines(self) -> list[str]:
        result = self.result
        by_kind: dict[str, list[str]] = {}
        for number, score in enumerate(result.scores):
            if score.value is not None:
                words = [f"{score.label}: {score.written(score.value)}"]
                words += [_beside_control(added, number) for added in result.added]
                by_kind.setdefault(score.kind, []).append("; ".join(words))
        if result.added:
            return [line for lines in by_kind.values() for line in lines]
        return [", ".join(lines) for lines in by_kind.values()]


def _beside_control(added: Added, number: int) -> str:
    joined, control = (s.written(s.value) for s in (added.scores[number], added.control[number]))
    return f"with {added.check} {joined} (control {control})"


def _panel(result: CoverageResult, number: int) -> Panel:
    score = result.scores[number]
    rows = [("the data", "data", score.value)]
    for added in result.added:
        rows.append((f"+ {added.check}", "added", added.scores[number].value))
        rows.append(("+ its control", "control", added.control[number].value))
    # No set has more patterns than inputs.
    full = max(1, result.inputs * (2 if result.added else 1)) if score.is_count else 1
    bars = [
        Bar(name, role, (value or 0) / full, score.written(value)) for name, role, value in rows
    ]
    return Panel(score, _MEANINGS.get(score.kind, ""), bars)


def _layer_charts(scores: list[Score]) -> dict[str, LineChart | None]:
    """One chart for each kind of criterion, with a line for each of its settings."""
    by_kind: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for score in scores:
        lines = by_kind.setdefault(score.kind.upper(), {})
        if len(lines) < _MOST_LINES:
            lines[score.label] = [(k, 100 * share) for k, share in enumerate(score.by_layer, 1)]
    return {
        kind: line_chart(lines, "layer, from the input on", y_covers=(0, 100))
        for kind, lines in by_kind.items()
    }
