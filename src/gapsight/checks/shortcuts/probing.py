"""Screens every probe on a few photos, and tests the strongest on others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.checks.shortcuts.effects import (
    PairedLogits,
    above_nought,
    effect_of,
    pulls,
    taken_for,
)
from gapsight.checks.shortcuts.groups import Groups, Target
from gapsight.checks.shortcuts.hypothesis import Hypothesis
from gapsight.checks.shortcuts.predictor import Predictor
from gapsight.checks.shortcuts.verdicts import ALPHA
from gapsight.cues.base import Candidate

LEAST_PASSES = 420
"""Enough to screen all probes and test one."""
MOST_PROBES = 3

_SCREENED, _SCREENED_AGAIN, _TESTED = 10, 26, 48
_MOST_CLASSES = 5
_MANY_CLASSES = 30
_FEWEST_HOSTS = 5


@dataclass(frozen=True)
class Prober:
    predictor: Predictor
    groups: Groups
    wanted: Sequence[Target]
    """The only classes of interest, if any are stated."""
    min_effect: float
    carriers: Collection[int]
    """Rows that owe their answer to a cue. A probe that covered it would seem to pull."""

    def tested(self, probes: Sequence[Candidate]) -> list[Hypothesis]:
        predictor = self.predictor
        classes = len(predictor.context.model.labels)
        spare = _SCREENED + _SCREENED_AGAIN * (classes > _MANY_CLASSES)
        # With few classes, many of the photos are the class's own, and cannot turn.
        wanted = round(_TESTED * classes / max(classes - 1, 1))
        pool = self.groups.any_class(wanted + spare)
        affordable = (predictor.left - LEAST_PASSES) // (1 + 2 * MOST_PROBES) + _TESTED
        count = min(wanted, affordable, max(len(pool) - spare, len(pool) * 2 // 3))
        testing = predictor.unchanged(pool[:count])
        screening = predictor.unchanged(pool[count : count + _SCREENED])
        if not (testing and screening):
            return []
        before = torch.stack(list(screening.values()))
        edited = predictor.edited(
            "probes", [(probe, "put_in") for probe in probes], list(screening)
        )
        promise = [self._promise(before, after, testing) for after in edited.unbind(1)]
        found = []
        for number in sorted(range(len(probes)), key=lambda k: -promise[k])[:MOST_PROBES]:
            probe, seen, after = probes[number], before, edited[:, number]
            if promise[number] < self.min_effect / 2 or predictor.left < 2 * (
                count + _SCREENED_AGAIN
            ):
                break
            again = pool[count + _SCREENED :][: spare - _SCREENED]
            if more := predictor.unchanged(again):
                more_after = predictor.edited(probe.slug, [(probe, "put_in")], list(more))[:, 0]
                seen, after = torch.stack([*seen, *more.values()]), torch.cat([after, more_after])
            targets = [one for one, _ in self._most_lifted(seen, after, testing)]
            paired = predictor.beside_control(probe, list(testing), adding=True)
            found += self._strongest(probe, paired, targets)
        return found

    def _hosts(self, target: Target, logits: dict[int, Tensor]) -> list[bool]:
        """Which photos are of another class: by their label, or else by the model's answer."""

        def classes(row: int) -> Collection[int]:
            label = self.groups.class_of(row)
            return label.indices if label else [int(logits[row].argmax())]

        own = set(target.indices)
        return [own.isdisjoint(classes(row)) and row not in self.carriers for row in logits]

    def _most_lifted(
        self, before: Tensor, after: Tensor, testing: dict[int, Tensor]
    ) -> list[tuple[Target, float]]:
        plain = (after.log_softmax(1) - before.log_softmax(1)).mean(0)
        first = plain.topk(min(len(plain), _MANY_CLASSES)).indices.tolist()
        labels = self.predictor.context.model.labels
        lifts = [
            (one, float(pulls(before, after, one.indices).mean()))
            for one in self.wanted or [Target.of(index, labels) for index in first]
            if sum(self._hosts(one, testing)) >= _FEWEST_HOSTS
        ]
        count = min(_MOST_CLASSES, max(1, len(plain) // 2))
        return sorted(lifts, key=lambda pair: -pair[1])[:count]

    def _promise(self, before: Tensor, after: Tensor, testing: dict[int, Tensor]) -> float:
        """The share that a probe may turn: as on the few photos, and by its lift on the many."""
        untouched, best = torch.stack(list(testing.values())), 0.0
        for target, lift in self._most_lifted(before, after, testing):
            lifted = untouched.clone()
            lifted[:, list(target.indices)] += lift
            shares = _turned(before, after, target), _turned(untouched, lifted, target)
            best = max(best, sum(shares) / 2)
        return best

    def _strongest(
        self, probe: Candidate, paired: PairedLogits, targets: Sequence[Target]
    ) -> list[Hypothesis]:
        ranked = []
        for target in targets:
            hosts = paired.only(
                self._hosts(target, dict(zip(paired.rows, paired.before, strict=True)))
            )
            effect = effect_of(hosts, target.indices, probe.control_name(True), adding=True)
            # Mere damage weakens the class's own photos as much as it lifts the others.
            everywhere = above_nought(pulls(paired.before, paired.after, target.indices))
            p_value = min(1, max(effect.p_value, everywhere) * len(targets))
            effect = effect.model_copy(update={"p_value": p_value})
            moves = effect.net.value >= self.min_effect and p_value <= ALPHA
            tested = Hypothesis(probe, target, hosts=hosts.rows, adding=hosts, put_in=effect)
            ranked.append((moves, effect.pull.value, tested))
        ranked.sort(key=lambda entry: entry[:2], reverse=True)
        for *_, first in ranked[:1]:
            first.also_toward = [one.target.name for moves, _, one in ranked[1:] if moves]
        return [entry[2] for entry in ranked[:1]]


def _turned(before: Tensor, after: Tensor, target: Target) -> float:
    was, now = (taken_for(logits, target.indices) for logits in (before, after))
    return float((now.sum() - was.sum()) / (~was).sum().clamp(min=1))
