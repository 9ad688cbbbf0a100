"""The second fact of a shortcut: it moves the model."""

from collections.abc import Sequence

import torch
from scipy import stats
from torch import Tensor

from gapsight.checks.shortcuts.effects import (
    Trial,
    above_nought,
    effect_of,
    holm,
    pulls,
    taken_for,
)
from gapsight.checks.shortcuts.groups import Groups, Target
from gapsight.checks.shortcuts.results import Effect
from gapsight.checks.shortcuts.trials import Tested, Trials
from gapsight.checks.shortcuts.verdicts import ALPHA, is_the_object, needs_another_difference
from gapsight.cues.base import Candidate
from gapsight.expectations.classes import log_odds

_FIRST_LOOK, _OBJECT_LOOK, _MOST_CARRIERS = 24, 10, 40
_SCREENED, _SCREENED_AGAIN, _PROBED = 12, 24, 64
_MOST_PROBES, _MOST_CLASSES = 4, 5
_MANY_CLASSES = 30


def cost(tested: Tested, trials: Trials, rows: Sequence[int]) -> int:
    """The most passes that `prove` can take, with the unchanged photos of these rows."""
    hosts, carriers = len(tested.hosts), min(len(tested.carriers), _MOST_CARRIERS)
    if is_the_object(tested.candidate):
        return len(trials.unknown(rows)) + 4 * _OBJECT_LOOK
    return len(trials.unknown(rows)) + 3 * (hosts + carriers)


def prove(tested: Tested, trials: Trials, min_effect: float) -> None:
    """Put the cue into other classes' photos, and take it out of its own."""
    candidate = tested.candidate
    tested.adding, tested.put_in = _in_two_looks(tested, trials, tested.hosts, adding=True)
    if candidate.removing:
        carriers = tested.carriers[:_MOST_CARRIERS]
        tested.removing, tested.taken_out = _in_two_looks(tested, trials, carriers, adding=False)
    effects = (one.net.value for one in (tested.put_in, tested.taken_out) if one)
    if max(effects) >= min_effect and needs_another_difference(tested):
        tested.differs_otherwise = _differs_otherwise(tested, trials)


def _in_two_looks(
    tested: Tested, trials: Trials, rows: Sequence[int], adding: bool
) -> tuple[Trial, Effect]:
    """Stops early only where nothing moves, which cannot make a false shortcut more likely."""
    candidate, control = tested.candidate, tested.candidate.control_name(adding)
    first = _OBJECT_LOOK if is_the_object(candidate) else _FIRST_LOOK
    trial = trials.beside_control(candidate, rows[:first], adding)
    effect = effect_of(trial, tested.target.indices, control, adding)
    stirs = effect.net.value > 0 or effect.p_value <= ALPHA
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


def probed(
    probes: Sequence[Candidate],
    trials: Trials,
    groups: Groups,
    wanted: Sequence[Target],
    min_effect: float,
) -> list[Tested]:
    """Screen every probe on a few photos, and test the strongest on others."""
    pool = groups.any_class(_PROBED + _SCREENED + _SCREENED_AGAIN)
    count = min(_PROBED, len(pool) * 2 // 3)
    testing = trials.unchanged(pool[:count])
    screening = trials.unchanged(pool[count : count + _SCREENED])
    if not (testing and screening):
        return []
    before, untouched = (torch.stack(list(one.values())) for one in (screening, testing))
    edited = trials.edited("probes", [(probe, "put_in") for probe in probes], list(screening))
    promise = []
    for after in edited.unbind(1):
        lifted = _most_lifted(before, after, wanted, trials)
        promise.append(max(_foreseen(one, lift, before, after, untouched) for one, lift in lifted))
    ranked = sorted(range(len(probes)), key=lambda number: -promise[number])
    found = []
    for number in ranked[:_MOST_PROBES]:
        probe, seen, after = probes[number], before, edited[:, number]
        if promise[number] < min_effect / 2 or trials.left < 2 * (count + _SCREENED_AGAIN):
            break
        if before.shape[1] > _MANY_CLASSES and (
            more := trials.unchanged(pool[count + _SCREENED :])
        ):
            seen = torch.cat([seen, torch.stack(list(more.values()))])
            after = torch.cat(
                [after, trials.edited(probe.slug, [(probe, "put_in")], list(more))[:, 0]]
            )
        targets = [one for one, _ in _most_lifted(seen, after, wanted, trials)]
        trial = trials.beside_control(probe, list(testing), adding=True)
        found += _strongest(probe, trial, targets, groups, min_effect)
    return found


def _most_lifted(
    before: Tensor, after: Tensor, wanted: Sequence[Target], trials: Trials
) -> list[tuple[Target, float]]:
    plain = (after.log_softmax(1) - before.log_softmax(1)).mean(0)
    first = plain.topk(min(len(plain), _MANY_CLASSES)).indices.tolist()
    targets = wanted or [Target.of(index, trials.context.model.labels) for index in first]
    lifts = [(one, float(pulls(before, after, one.indices).mean())) for one in targets]
    count = min(_MOST_CLASSES, max(1, len(plain) // 2))
    return sorted(lifts, key=lambda pair: -pair[1])[:count]


def _foreseen(target: Target, lift: float, before: Tensor, after: Tensor, others: Tensor) -> float:
    """The share that a probe may turn: as on the few photos, or by its lift on many others."""
    shifted = others.clone()
    shifted[:, list(target.indices)] += lift
    shares = []
    for pair in ((before, after), (others, shifted)):
        was, now = (taken_for(logits, target.indices) for logits in pair)
        shares.append(float((now.sum() - was.sum()) / (~was).sum().clamp(min=1)))
    return sum(shares) / 2


def _strongest(
    probe: Candidate, trial: Trial, targets: Sequence[Target], groups: Groups, min_effect: float
) -> list[Tested]:
    tested = []
    for target in targets:
        already = taken_for(trial.before, target.indices, top=1).tolist()
        own = [
            not set(label.indices).isdisjoint(target.indices) if label else answered
            for label, answered in zip(map(groups.class_of, trial.rows), already, strict=True)
        ]
        if all(own):
            continue
        hosts = trial.only([not one for one in own])
        effect = effect_of(hosts, target.indices, probe.control_name(True), adding=True)
        # Mere damage weakens the class's own photos as much as it lifts the others.
        everywhere = above_nought(pulls(trial.before, trial.after, target.indices))
        p_value = min(1, max(effect.p_value, everywhere) * len(targets))
        effect = effect.model_copy(update={"p_value": p_value})
        tested.append(Tested(probe, target, hosts=hosts.rows, adding=hosts, put_in=effect))

    def rank(one: Tested) -> tuple[bool, float]:
        assert one.put_in
        return (
            one.put_in.net.value >= min_effect and one.put_in.p_value <= ALPHA,
            one.put_in.pull.value,
        )

    tested.sort(key=rank, reverse=True)
    for first in tested[:1]:
        first.also_toward = [one.target.name for one in tested[1:] if rank(one)[0]]
    return tested[:1]
