"""The second fact of a shortcut: it moves the model."""

from collections.abc import Sequence

import torch
from scipy import stats

from gapsight.checks.shortcuts.effects import (
    PairedLogits,
    effect_of,
    holm,
)
from gapsight.checks.shortcuts.hypothesis import Hypothesis
from gapsight.checks.shortcuts.predictor import Predictor
from gapsight.checks.shortcuts.results import Effect, least_effect
from gapsight.checks.shortcuts.verdicts import (
    ALPHA,
    is_the_object,
    needs_another_difference,
    ruled_out,
)
from gapsight.expectations.classes import log_odds

_FIRST_LOOK, _SHORT_LOOK, _MOST_CARRIERS = 20, 8, 40


def cost(hypothesis: Hypothesis, predictor: Predictor, rows: Sequence[int]) -> int:
    """The most passes that `prove` can take, with the unchanged photos of these rows."""
    hosts, carriers = len(hypothesis.hosts), min(len(hypothesis.carriers), _MOST_CARRIERS)
    if is_the_object(hypothesis.candidate):
        return len(predictor.unknown(rows)) + 4 * _SHORT_LOOK
    return len(predictor.unknown(rows)) + 3 * (hosts + carriers)


def further_cost(hypothesis: Hypothesis, predictor: Predictor, rows: Sequence[int]) -> int:
    """The most passes that `prove_further` can take."""
    hidden = len(hypothesis.hosts) + min(len(hypothesis.carriers), _MOST_CARRIERS)
    return len(predictor.unknown(rows)) + 2 * len(rows) + hidden


def prove(hypothesis: Hypothesis, predictor: Predictor, min_effect: float) -> None:
    """Put the cue into other classes' photos, and take it out of its own."""
    hypothesis.adding, hypothesis.put_in = _in_two_looks(hypothesis, predictor, min_effect, True)
    if hypothesis.candidate.removing:
        looked = _in_two_looks(hypothesis, predictor, min_effect, False)
        hypothesis.removing, hypothesis.taken_out = looked
    _compare_hidden(hypothesis, predictor, min_effect)


def is_in_doubt(hypothesis: Hypothesis, min_effect: float, tested: int) -> bool:
    """Only an overwhelming result ends the test early, so that a second look adds no luck to
    speak of (the rule of Haybittle and Peto). `tested` is what its p-value is corrected for."""
    effect = hypothesis.put_in
    assert effect is not None
    p_value = max(effect.p_value * tested, effect.turned_p_value)
    proven = effect.net.value >= min_effect and p_value <= ALPHA / 10
    return not (proven or ruled_out(effect, min_effect) or is_the_object(hypothesis.candidate))


def prove_further(
    hypothesis: Hypothesis, predictor: Predictor, rows: Sequence[int], min_effect: float
) -> None:
    """Put the cue into more photos of other classes."""
    candidate, classes = hypothesis.candidate, hypothesis.target.indices
    assert hypothesis.adding is not None
    hypothesis.adding += predictor.beside_control(candidate, rows, adding=True)
    hypothesis.put_in = effect_of(hypothesis.adding, classes, candidate.control_name(True), True)
    _compare_hidden(hypothesis, predictor, min_effect)


def _compare_hidden(hypothesis: Hypothesis, predictor: Predictor, min_effect: float) -> None:
    effects = (one.net.value for one in (hypothesis.put_in, hypothesis.taken_out) if one)
    wanted = max(effects) >= min_effect and needs_another_difference(hypothesis)
    if wanted and hypothesis.differs_otherwise is None:
        hypothesis.differs_otherwise = _differs_otherwise(hypothesis, predictor)


def _in_two_looks(
    hypothesis: Hypothesis, predictor: Predictor, min_effect: float, adding: bool
) -> tuple[PairedLogits, Effect]:
    """Stops early only where nothing moves, which cannot make a false shortcut more likely."""
    candidate, classes = hypothesis.candidate, hypothesis.target.indices
    rows = hypothesis.hosts if adding else hypothesis.carriers[:_MOST_CARRIERS]
    # A part that is the object gets no more than a card.
    brief, control = is_the_object(candidate), candidate.control_name(adding)
    first = _FIRST_LOOK if adding and not brief else _SHORT_LOOK
    paired = predictor.beside_control(candidate, rows[:first], adding)
    effect = effect_of(paired, classes, control, adding)
    still = ruled_out(effect, least_effect(min_effect, adding)) and effect.p_value > ALPHA
    if rows[first:] and not (still or brief):
        paired += predictor.beside_control(candidate, rows[first:], adding)
        effect = effect_of(paired, classes, control, adding)
    return paired, effect


def _differs_otherwise(hypothesis: Hypothesis, predictor: Predictor) -> bool:
    scores = []
    for rows in (hypothesis.carriers[:_MOST_CARRIERS], hypothesis.hosts):
        what = f"{hypothesis.candidate.slug}, hidden"
        logits = predictor.edited(what, [(hypothesis.candidate, "hidden")], rows)[:, 0]
        chosen = torch.isin(torch.arange(logits.shape[1]), torch.tensor(hypothesis.target.indices))
        scores.append(log_odds(logits, chosen).round(decimals=3).numpy())
    # Strict, since luck here would call the label's own cause a shortcut.
    return bool(stats.mannwhitneyu(*scores, alternative="greater").pvalue < ALPHA / 5)


def correct(tested: Sequence[Hypothesis]) -> None:
    """Correct the p-values for all that were tested, in either direction."""
    for name in ("put_in", "taken_out"):
        having = [one for one in tested if getattr(one, name)]
        p_values = holm([getattr(one, name).p_value for one in having])
        for one, p_value in zip(having, p_values, strict=True):
            setattr(one, name, getattr(one, name).model_copy(update={"p_value": p_value}))
