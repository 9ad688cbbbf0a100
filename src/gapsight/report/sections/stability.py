"""A stability check: its explainers ranked, and each one's least stable sample."""

import math
from pathlib import Path
from typing import Any

from gapsight.checks.stability.results import ExplainerScore, LeastStable, StabilityResult
from gapsight.core.intervals import percent
from gapsight.report.heat import heat_picture
from gapsight.report.pictures import Picture, embed, read_image
from gapsight.report.quota import Quota
from gapsight.report.sections.base import Section
from gapsight.runner.results import Results


class StabilitySection(Section[StabilityResult]):
    template = "stability.html.j2"

    def view(self, run: Results, quota: Quota) -> dict[str, Any]:
        ranked = _most_stable_first(self.result)
        pictured = [
            (score, _pictures(score.least_stable, run.folder))
            for score in ranked
            if score.least_stable
        ]
        fidelities = [score.fidelity for score in ranked if score.fidelity is not None]
        thumbnails = {}
        if pictured:
            score, pictures = pictured[-1]
            thumbnails = {
                f"{score.explainer}: least stable map": pictures["map"],
                "With a little noise": pictures["neighbour_map"],
            }
        return {
            "rows": [(score, _rank(score.fidelity, fidelities)) for score in ranked],
            "pictured": pictured,
            "thumbnails": thumbnails,
            "any_floor": any(score.floor is not None for score in ranked),
        }

    def terminal_lines(self) -> list[str]:
        result = self.result
        return [*map(_line, _most_stable_first(result)), f"measured with {result.settings}"]


def _most_stable_first(result: StabilityResult) -> list[ExplainerScore]:
    return sorted(result.scores, key=lambda each: math.inf if each.value is None else each.value)


def _rank(value: float | None, among: list[float]) -> int | None:
    return None if value is None else 1 + sum(other > value for other in among)


def _line(score: ExplainerScore) -> str:
    if score.value is None:
        return f"{score.explainer}: inconclusive"
    parts = [f"{score.explainer}: {score.value:.3g}"]
    if score.interval:
        parts[0] += " ({:.3g} to {:.3g})".format(*score.interval)
    if score.floor is not None:
        parts.append(f"{score.floor:.3g} at radius 0")
    if score.fidelity is not None:
        parts.append(f"fidelity {score.fidelity:+z.2f}")
    if score.changed:
        parts.append(f"{percent(score.changed)} of neighbours changed class")
    return ", ".join(parts)


def _pictures(worst: LeastStable, folder: Path) -> dict[str, Picture | None]:
    return {
        "image": embed(read_image(folder, worst.image)),
        "map": heat_picture(folder, worst.image, worst.map),
        "neighbour": embed(read_image(folder, worst.neighbour)),
        "neighbour_map": heat_picture(folder, worst.neighbour, worst.neighbour_map),
    }
