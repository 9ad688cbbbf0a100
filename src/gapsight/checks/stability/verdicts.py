"""Whether a map, or an explainer, can be believed: from the share of random maps that it beats.

For a random map that share is uniform from 0 to 1, so its mean is a half.
"""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from scipy.special import stdtrit

from gapsight.checks.stability.results import ExplainerScore, Verdict

FEWEST_IMAGES = 8

_ONE_MAP_NEEDS = 0.95
"""So one random map in twenty is believed."""
_EXPLAINER_NEEDS = 0.6
"""Of its interval's lower end. Above a half, or many images would let a trifle pass."""
_NEAR_CHANCE = 0.7
_SAME_AS_UNTRAINED = 0.9


def of_map(
    faithfulness: float | None, stability: float | None = None, sanity: float | None = None
) -> Verdict:
    if faithfulness is None:
        return "unsure"
    if faithfulness >= _ONE_MAP_NEEDS and not _may_ignore_the_model(stability, sanity):
        return "faithful"
    return "unfaithful" if faithfulness < _NEAR_CHANCE else "unsure"


def judged(score: ExplainerScore) -> ExplainerScore:
    shares = [one.faithfulness for one in score.samples if one.faithfulness is not None]
    interval = _interval(shares) if len(shares) >= FEWEST_IMAGES else None
    verdict, because = _verdict(score, len(shares), interval)
    update = {"faithfulness_interval": interval, "verdict": verdict, "because": because}
    return score.model_copy(update=update)


def summary(scores: Sequence[ExplainerScore]) -> list[str]:
    """A sentence for each verdict that an explainer has."""

    def named(score: ExplainerScore) -> str:
        if score.verdict != "unsure" or score.faithfulness is None:
            return score.explainer
        believed = sum(one.verdict == "faithful" for one in score.samples)
        return f"{score.explainer} ({believed:,} of {len(score.samples):,} maps can be believed)"

    few = all(len(score.samples) < FEWEST_IMAGES for score in scores)
    openings = {
        "faithful": "Can be believed",
        "unfaithful": "Hardly better than random maps, if at all",
        "unsure": "Too few images to judge an explainer" if few else "Cannot tell",
    }
    return [
        f"{opening}: {', '.join(names)}."
        for verdict, opening in openings.items()
        if (names := [named(score) for score in scores if score.verdict == verdict])
    ]


def _verdict(
    score: ExplainerScore, tested: int, interval: tuple[float, float] | None
) -> tuple[Verdict, str]:
    if not tested:
        return "unsure", (
            "None of its maps could be tested: they are blank or have no value for each pixel, or "
            "hiding parts of the images does not move the model."
        )
    if interval is None:
        return "unsure", (
            f"Judging an explainer takes {FEWEST_IMAGES} images or more, and its maps were tested "
            f"on {tested}."
        )
    low, high = interval
    if low > _EXPLAINER_NEEDS:
        if doubt := _may_ignore_the_model(score.value, score.sanity):
            return "unsure", f"Its maps beat random ones, but {doubt}."
        return "faithful", "Its maps foretell what moves the answer better than random maps do."
    if high < _NEAR_CHANCE:
        return (
            "unfaithful",
            "Its maps foretell what moves the answer hardly better than chance, if at all.",
        )
    return "unsure", f"{tested:,} images do not settle whether its maps beat random ones. Add more."


def _may_ignore_the_model(stability: float | None, sanity: float | None) -> str | None:
    """A blob in the middle, or the image's edges, can beat random maps and explain nothing."""
    if sanity is None:
        return "they never move, so they may be a fixed pattern" if stability == 0 else None
    if sanity >= _SAME_AS_UNTRAINED:
        return "an untrained copy of the model gives nearly the same, so they may not show this one"
    return None


def _interval(shares: Sequence[float]) -> tuple[float, float]:
    """Student's, since a bootstrap is too narrow for few images."""
    reach = float(stdtrit(len(shares) - 1, 0.975)) * stdev(shares) / math.sqrt(len(shares))
    return max(0, fmean(shares) - reach), min(1, fmean(shares) + reach)
