"""A sweep's status, from its pass rule and from what it could not measure."""

from collections.abc import Iterator, Sequence

from gapsight.checks.base import Context
from gapsight.checks.results import Status
from gapsight.checks.sweep import health
from gapsight.checks.sweep.measuring import Measuring
from gapsight.checks.sweep.pass_rule import PassRule
from gapsight.checks.sweep.results import Curve, Measurement
from gapsight.core.errors import first_few
from gapsight.engine import NOT_FINITE, answers_at_random

_CANNOT_FALL = (
    "The score could not be made to fall: the model keeps its answer even for grey, noise and "
    "other photos. If that is right, add `health_check: false`."
)


def of(
    rule: PassRule,
    measuring: Measuring,
    clean: Measurement,
    curves: Sequence[Curve],
    metric: str,
    context: Context,
) -> tuple[Status, list[str]]:
    """The status and the doubts. Some leave no verdict; others let a loss that was seen stand."""
    if not (measuring.clean and curves):
        return "inconclusive", ["No image could be scored."]
    if measuring.not_finite:
        return "inconclusive", [f"{NOT_FINITE} for {measuring.not_finite:,} of the images."]
    model, scorer, checks = context.model, measuring.job.scorer, rule.health_check
    useless = health.useless_when_clean(measuring.clean, clean, metric, scorer.labelled, model)
    if useless and (checks or not clean.scores.get(metric)):
        return "failed" if rule.is_below_minimum(clean, metric) else "inconclusive", [useless]
    if checks and not scorer.labelled and answers_at_random(model, context.first_sample):
        return "inconclusive", ["The model answers at random, so it disagrees with itself."]
    if (status := rule.status(clean, curves, metric)) == "failed":
        return status, []
    doubts = list(_doubts(rule, measuring, curves, is_judged=status != "measured"))
    never_fell = not any((place.measured.drop or 0) > 0 for place in rule.places(curves))
    if checks and never_fell and health.cannot_fall(scorer.expect, context):
        doubts.append(_CANNOT_FALL)
    return "inconclusive" if doubts else status, doubts


def _doubts(
    rule: PassRule, measuring: Measuring, curves: Sequence[Curve], *, is_judged: bool
) -> Iterator[str]:
    assert measuring.clean is not None
    images, left_out = len(measuring.clean.samples), measuring.left_out.total()
    if is_judged and (few := rule.too_few(int((measuring.clean.total > 0).sum()))):
        yield few
    if is_judged and (unknown := measuring.job.scorer.unknown):
        yield unknown_classes(unknown)
    if left_out > images:
        yield f"Only {images:,} of {images + left_out:,} images could be scored."
    if idle := [curve.change for curve in curves if curve.change not in measuring.altered]:
        yield f"No pixel was altered by {', '.join(idle)}. Widen the bounds, or remove it."
    if measuring.blind and rule.fail_on == "worst_case":
        yield blind_search(measuring.blind)


def unknown_classes(names: Sequence[str]) -> str:
    return (
        f"Annotated classes that the model lacks were not scored: {first_few(names)}. Give them "
        "its names with the data's `rename`, or leave them out with `classes` or `except_classes`."
    )


def blind_search(count: int) -> str:
    return (
        f"On {count:,} of the images the search had nothing to follow, as the model's output stays "
        "flat. Their worst case may be lower. Let the model return its raw scores."
    )
