"""The second fact of a shortcut: it moves the model."""

from collections.abc import Sequence

import torch
from scipy import stats

from gapsight.checks.shortcuts.effects import (
    Trial,
    effect_of,
    holm,
)
from gapsight.checks.shortcuts.results import Effect
from gapsight.checks.shortcuts.trials import Tested, Trials
from gapsight.checks.shortcuts.verdicts import ALPHA, is_the_object, needs_another_difference
from gapsight.expectations.classes import log_odds

_FIRST_LOOK, _SHORT_LOOK, _MOST_CARRIERS = 16, 8, 40


def cost(tested: Tested, trials: Trials, rows: Sequence[int]) -> int:
    """The most passes that `prove` can take, with the unchanged photos of these rows."""
    hosts, carriers = len(tested.hosts), min(len(tested.carriers), _MOST_CARRIERS)
    if is_the_object(tested.candidate):
        return len(trials.unknown(rows)) + 4 * _SHORT_LOOK
    return len(trials.unknown(rows)) + 3 * (hosts + carriers)


def prove(tested: Tested, trials: Trials, min_effect: float) -> None:
    """Put the cue into other classes' photos, and take it out of its own."""
    candidate = tested.candidate
    # A part that is the object gets no more than a card.
    first = _SHORT_LOOK if is_the_object(candidate) else _FIRST_LOOK
    tested.adding, tested.put_in = _in_two_looks(tested, trials, tested.hosts, first, True)
    if candidate.removing:
        carriers = tested.carriers[:_MOST_CARRIERS]
        first = first if tested.put_in.p_value <= ALPHA else _SHORT_LOOK
        tested.removing, tested.taken_out = _in_two_looks(tested, trials, carriers, first, False)
    effects = (one.net.value for one in (tested.put_in, tested.taken_out) if one)
    if max(effects) >= min_effect and needs_another_difference(tested):
        tested.differs_otherwise = _differs_otherwise(tested, trials)


def _in_two_looks(
    tested: Tested, trials: Trials, rows: Sequence[int], first: int, adding: bool
) -> tuple[Trial, Effect]:
    """Stops early only where nothing moves, which cannot make a false shortcut more likely."""
    candidate, control = tested.candidate, tested.candidate.control_name(adding)
    trial = trials.beside_control(candidate, rows[:first], adding)
    effect = effect_of(trial, tested.target.indices, control, adding)
    stirs = effect.net.value * first > 1.5 or effect.p_value <= ALPHA
    if stirs and rows[first:] and not is_the_object(candidate):
        trial += trials.beside_control(candidate, rows[first:], adding)
        effect = effect_of(trial, tested.target.indices, control, adding)
    return trial, effect


def _differs_otherwise(tested: Tested, trials: Trials) -> bool:
    scores = []
    for rows in (tested.carriers[:_MOST_CARRIERS], tested.hosts):
        what = f"{tested.candidate.slug}, hidden"
        logits = trials.edited(what, [(tested.candidate, "hidden")], rows)[:, 0]
        chosen = torch.isin(torch.arange(logits.shape[1]), torch.tensor(tested.target.indices))
        scores.append(log_odds(logits, chosen).round(decimals=3).numpy())
    # Strict, since luck here would call the label's own cause a shortcut.
    return bool(stats.mannwhitneyu(*scores, alternative="greater").pvalue < ALPHA / 5)


def correct(tested: Sequence[Tested]) -> None:
    """Correct the p-values for all that were tested, in either direction."""
    for name in ("put_in", "taken_out"):
        having = [one for one in tested if getattr(one, name)]
        p_values = holm([getattr(one, name).p_value for one in having])
        for one, p_value in zip(having, p_values, strict=True):
            setattr(one, name, getattr(one, name).model_copy(update={"p_value": p_value}))
