"""A coverage check: what to add, each criterion beside its scale, and layer by layer."""

from dataclasses import dataclass
from typing import Any

from gapsight.checks.coverage.results import Added, CoverageResult, Part, Scale, Score, Untested
from gapsight.report import coverage_phrases as words
from gapsight.report.charts import LineChart, line_chart
from gapsight.report.pictures import embed, read_image
from gapsight.report.quota import Demand, Quota
from gapsight.report.sections.base import Lead, Section
from gapsight.runner.results import Results

_MOST_LINES = 6
_PHOTO_SIDE = 240
_STORED_WITHOUT = "The release that stored this run kept neither. Run the suite again."


@dataclass(frozen=True)
class Bar:
    label: str
    role: str
    """`data`, `minimum`, `added`, `control` or `scale`."""
    length: float
    """From 0 to 1."""
    text: str


@dataclass(frozen=True)
class Panel:
    score: Score
    scale: Scale | None
    bars: list[Bar]


class CoverageSection(Section[CoverageResult]):
    template = "coverage.html.j2"
    terms = {
        "neuron": "One channel of one layer of the network, averaged over the image.",
        "cell": "What a coverage criterion counts: a neuron, a section or an end of its range, a "
        "pattern, or a level of surprise.",
        "profile": "What each neuron did on the training images.",
    }

    def view(self, run: Results, quota: Quota) -> dict[str, Any]:
        result = self.result
        layered = [score for score in result.scores if score.by_layer]
        pictures = {
            photo.image: embed(read_image(run.folder, photo.image), _PHOTO_SIDE)
            for part in self._parts[: quota.in_full]
            for photo in part.photos
        }
        firsts = self._parts[:2] if result.status == "failed" and quota.thumbnails else []
        return {
            "words": words,
            "panels": [_panel(result, number) for number in range(len(result.scores))],
            "layered": layered,
            "charts": _layer_charts(layered),
            "pictures": pictures,
            "cannot_show": self._cannot_show,
            "thumbnails": {
                f"Add: {words.title(part)}": pictures.get(part.photos[0].image) for part in firsts
            },
        }

    def demand(self) -> Demand:
        count = len(self._parts)
        return Demand(count, urgent=count if self.result.status == "failed" else 0)

    def lead_if_failed(self) -> Lead:
        result, usual = self.result, super().lead_if_failed()
        short = [number for number, score in enumerate(result.scores) if score.falls_short]
        if not short:
            return usual
        found = result.untested[0] if result.untested else None
        number = found.score if found else short[0]
        score, scale = result.scores[number], result.scales[number] if result.scales else None
        broke = usual.broke if result.statement else ["The tests exercise too little of the model."]
        badly = [
            f"{words.name(score) or score.label} is {score.written(score.value)}, and its minimum "
            f"is {score.written(score.minimum)}.",
            *([words.comparison(score, scale, result.inputs)] if scale else []),
        ]
        steps = [words.advice(score, scale, result.inputs)]
        if found and found.parts:
            broke = [*broke, *filter(None, [_least_tested(found)])]
            badly.append(words.outlook(result, found))
            steps = ["Add new photos like those that this check shows under “What to add”.", *steps]
        elif self._cannot_show:
            steps.append("This check's section says how to see which photos are missing.")
        return Lead(result, broke, badly, steps)

    @property
    def _parts(self) -> list[Part]:
        return [part for found in self.result.untested for part in found.parts]

    @property
    def _cannot_show(self) -> str | None:
        result = self.result
        if result.scales or not result.inputs:
            return None
        reason = result.cannot_show or _STORED_WITHOUT
        return f"There is no scale for these figures, and no photo of what is not tested. {reason}"

    def terminal_lines(self) -> list[str]:
        result = self.result
        by_kind: dict[str, list[str]] = {}
        for number, score in enumerate(result.scores):
            if score.value is not None:
                figures = [f"{score.label}: {score.written(score.value)}"]
                figures += [_beside_control(added, number) for added in result.added]
                figures += [_beside_training(score, one) for one in result.scales[number:][:1]]
                by_kind.setdefault(score.kind, []).append("; ".join(figures))
        if result.added or result.scales:
            lines = [line for own in by_kind.values() for line in own]
        else:
            lines = [", ".join(own) for own in by_kind.values()]
        if result.status == "failed":
            lines += filter(None, [*map(_least_tested, result.untested[:1]), self._cannot_show])
        return lines


def _beside_training(score: Score, scale: Scale) -> str:
    theirs = f"{scale.inputs:,} held-out training images {score.written(scale.held_out)}"
    if words.on_other_terms(score, scale):
        return f"{theirs} (the data, on equal terms, {score.written(scale.data)})"
    return theirs


def _beside_control(added: Added, number: int) -> str:
    joined, control = (s.written(s.value) for s in (added.scores[number], added.control[number]))
    return f"with {added.check} {joined} (control {control})"


def _least_tested(found: Untested) -> str | None:
    rare = [words.title(part) for part in found.parts if part.rare]
    titles = [title for title in rare if title != words.UNNAMED]
    named = "; ".join(dict.fromkeys(titles)) + ("; and more" if found.also_rare else "")
    return f"Rare or missing in the tests: {named}." if titles else None


def _panel(result: CoverageResult, number: int) -> Panel:
    score, scale = result.scores[number], result.scales[number] if result.scales else None
    rows = [("the tests", "data", score.value)]
    if score.minimum is not None:
        rows.append(("the minimum", "minimum", score.minimum))
    for added in result.added:
        rows.append((f"+ {added.check}", "added", added.scores[number].value))
        rows.append(("+ its control", "control", added.control[number].value))
    if scale:
        if words.on_other_terms(score, scale):
            rows.append(("the tests, on equal terms", "data", scale.data))
        rows.append(("held-out training", "scale", scale.held_out))
    # No set has more patterns than inputs.
    full = max(1, result.inputs * (2 if result.added else 1)) if score.is_count else 1
    bars = [
        Bar(name, role, min(1, (value or 0) / full), score.written(value))
        for name, role, value in rows
    ]
    return Panel(score, scale, bars)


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
