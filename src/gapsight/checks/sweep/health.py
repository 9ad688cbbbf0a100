"""Reasons why a sweep measured nothing that a pass could rest on."""

from collections.abc import Iterator

from scipy.stats import binom

from gapsight.checks.base import Context
from gapsight.checks.sweep.outcomes import CLASS, RIGHT, SAID, TOTAL, Outcomes
from gapsight.checks.sweep.results import Measurement, title_of
from gapsight.core.errors import InputError
from gapsight.core.intervals import percent
from gapsight.engine import Case, Oracle, can_fail
from gapsight.expectations import Expectation, NothingToFollow, Unchanged
from gapsight.models import Model

_LEAST_MAP50 = 0.05
_LEAST_KAPPA, _CLEAR_KAPPA = 0.05, 0.5
_BY_LUCK = 0.01


def useless_when_clean(
    clean: Outcomes, measured: Measurement, metric: str, labelled: bool, model: Model
) -> str | None:
    """A score that has nothing to lose cannot fall."""
    if metric not in measured.scores:
        found = "is annotated" if labelled else "is found by the model"
        return f"Nothing {found} in the unchanged images, so nothing can be lost."
    if measured.scores[metric] <= 0:
        told = f"{title_of(metric)} is 0"
    elif clean.counted == "objects" and measured.scores["map50"] < _LEAST_MAP50:
        told = f"mAP50 is only {percent(measured.scores['map50'])}"
    elif labelled and clean.counted != "objects" and _is_at_chance(clean, len(model.labels)):
        told = f"accuracy is {percent(measured.scores['accuracy'])}, as guessing would give"
    else:
        return None
    guessed = dict.fromkeys(f"`{one.field}`" for one in model.reading if one.guessed and one.field)
    state = f", and state its {' and '.join(guessed)}" if guessed else ""
    return (
        f"On the unchanged images, {told}. The model may be misread: check its classes and its "
        f"preprocessing{state}."
    )


def _is_at_chance(clean: Outcomes, classes: int) -> bool:
    """Whether the same answers, given to other images, would do about as well (Cohen's kappa)."""
    right, total, said = (clean.summed(column, by=CLASS) for column in (RIGHT, TOTAL, SAID))
    accuracy, count = right.sum() / total.sum(), total.sum()
    if (total > 0).sum() > 1:
        chance = (total * said).sum() / (count * max(count, said.sum()))
    else:  # With one class in the data, a model that is always right always says the same.
        chance = 1 / classes if clean.counted == "labels" else 0
    kappa = (accuracy - chance) / (1 - chance)
    if clean.counted == "pixels":
        return bool(kappa < _LEAST_KAPPA)
    return bool(kappa < _CLEAR_KAPPA and binom.sf(right.sum() - 1, count, chance) > _BY_LUCK)


def cannot_fall(expect: Expectation, context: Context) -> bool:
    """Whether the model keeps its answer even for grey, noise and other photos."""
    oracle = Oracle(context.model, expect, context.batch_size)
    cases = next(_cases(oracle, context), None)
    return cases is not None and not can_fail(cases, lambda: context.probe_samples, oracle)


def _cases(oracle: Oracle, context: Context) -> Iterator[list[Case]]:
    for sample in map(context.model.adapt, context.probe_samples):
        (output,) = oracle.outputs([sample.image], [sample.levels])
        try:
            claims = oracle.expect.claims(context.model, Unchanged(sample, None, output))
        except (NothingToFollow, InputError):
            continue
        if claims:
            yield [Case(sample, None, claim, 0, sample.stem) for claim in claims]
