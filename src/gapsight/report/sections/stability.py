"""A stability check: whether each explainer can be believed, and some of its maps."""

import math
from pathlib import Path
from typing import Any

from gapsight.checks.stability.results import (
    VERDICT_WORDS,
    Example,
    ExplainerScore,
    LeastStable,
    SampleScore,
    StabilityResult,
    Verdict,
)
from gapsight.core.intervals import percent
from gapsight.report.heat import heat_picture
from gapsight.report.pictures import Picture, embed, read_image
from gapsight.report.quota import Quota
from gapsight.report.sections.base import Section
from gapsight.runner.results import Results

_ORDER: dict[Verdict | None, int] = {"faithful": 0, "unsure": 1, None: 1, "unfaithful": 2}


class StabilitySection(Section[StabilityResult]):
    template = "stability.html.j2"

    def view(self, run: Results, quota: Quota) -> dict[str, Any]:
        ordered = _most_faithful_first(self.result)
        pictured = [
            (score, _examples(score, run.folder), _pictures(score.least_stable, run.folder))
            for score in ordered
            if score.least_stable or score.examples
        ]
        thumbnails = {
            f"One map by {score.explainer}: {VERDICT_WORDS[sample.verdict]}": picture
            for score, examples, _ in pictured[:2]
            for _, sample, picture in examples[:1]
        }
        ranks = len(ordered) > 1
        return {
            "rows": [
                (score, place if ranks and score.verdict == "faithful" else None)
                for place, score in enumerate(ordered, 1)
            ],
            "pictured": pictured,
            "thumbnails": thumbnails,
            "judged": any(score.verdict for score in ordered),
            "advice": _advice(ordered),
        }

    def terminal_lines(self) -> list[str]:
        result = self.result
        return [*map(_line, _most_faithful_first(result)), f"measured with {result.settings}"]


def _most_faithful_first(result: StabilityResult) -> list[ExplainerScore]:
    """Stability only settles ties: a map that ignores the model can be perfectly stable."""
    return sorted(
        result.scores,
        key=lambda one: (
            _ORDER[one.verdict],
            -(one.faithfulness or 0),
            math.inf if one.value is None else one.value,
        ),
    )


def _advice(ordered: list[ExplainerScore]) -> str:
    best = ordered[0].verdict if ordered else None
    if best == "faithful":
        return "Use an explainer that can be believed. Even then, a single map may be wrong."
    if best == "unfaithful":
        return "Draw no conclusion from these maps, however steady they are. Try `lime`."
    if best == "unsure":
        return (
            "Do not trust an explainer on this evidence. Rely only on the maps that are marked "
            "“can be believed”, and test on more images."
        )
    return (
        "These maps were not tested against random ones, so no score here says that they are right."
    )


def _line(score: ExplainerScore) -> str:
    if score.value is None:
        return f"{score.explainer}: inconclusive"
    parts = [f"stability {score.value:.3g}"]
    if score.interval:
        parts[0] += " ({:.3g} to {:.3g})".format(*score.interval)
    if score.unrelated:
        parts[0] += f" of about {score.unrelated:.3g} for an unrelated map"
    if score.faithfulness is not None:
        parts.insert(0, f"beats {score.faithfulness:.0%} of random maps (chance is 50%)")
    if score.verdict:
        parts.insert(0, VERDICT_WORDS[score.verdict])
    if score.floor is not None:
        parts.append(f"{score.floor:.3g} at radius 0")
    if score.fidelity is not None:
        parts.append(f"fidelity {score.fidelity:+z.2f}")
    if score.changed:
        parts.append(f"{percent(score.changed)} of neighbours changed class")
    return f"{score.explainer}: {', '.join(parts)}"


def _examples(
    score: ExplainerScore, folder: Path
) -> list[tuple[Example, SampleScore, Picture | None]]:
    samples = {one.sample: one for one in score.samples}
    return [
        (one, samples[one.sample], heat_picture(folder, one.image, one.map))
        for one in score.examples
    ]


def _pictures(worst: LeastStable | None, folder: Path) -> dict[str, Picture | None]:
    if worst is None:
        return {}
    return {
        "image": embed(read_image(folder, worst.image)),
        "map": heat_picture(folder, worst.image, worst.map),
        "neighbour": embed(read_image(folder, worst.neighbour)),
        "neighbour_map": heat_picture(folder, worst.neighbour, worst.neighbour_map),
    }
