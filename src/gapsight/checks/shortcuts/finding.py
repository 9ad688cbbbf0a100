"""The first fact of a shortcut: it goes with the class. This takes no pass through the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch

from gapsight.checks.base import Context
from gapsight.checks.shortcuts.effects import holm
from gapsight.checks.shortcuts.groups import Groups, Target
from gapsight.checks.shortcuts.hypothesis import Hypothesis
from gapsight.checks.shortcuts.jobs import Score, Suggest, Survey
from gapsight.checks.shortcuts.results import Occurrence
from gapsight.checks.shortcuts.verdicts import ALPHA
from gapsight.core.intervals import Rate
from gapsight.cues.association import fisher
from gapsight.cues.base import Candidate, Family
from gapsight.cues.measures import DETAIL, TONE
from gapsight.cues.overlays import most_agreement

_SURVEYED = 16
_MOST_KNOWN = 2


@dataclass(frozen=True)
class Finder:
    context: Context
    groups: Groups
    title: str
    place: str
    seed: int

    def most_suspicious(self, targets: Sequence[Target], count: int) -> list[Target]:
        """Those that stand out most from the rest, in any measure of capture or in shared edges."""
        if len(targets) <= count:
            return list(targets)
        rows = [row for one in targets for row in self.groups.classes[one].suggesting[:_SURVEYED]]
        surveyed = Survey(f"{self.title}: ranking the classes", self.seed).values(
            self.context, rows
        )
        width, found = len(TONE) + len(DETAIL), {}
        for target, own in groupby(surveyed, lambda pair: self.groups.class_of(pair[0])):
            values = torch.stack([one for _, one in own]).float()
            # The outer fifths show what only some of a class has.
            ends = values[:, :width].quantile(torch.tensor([0.2, 0.8]), dim=0).flatten()
            found[target] = torch.cat([ends, most_agreement(values[:, width:])[None]])
        table = torch.stack(list(found.values()))
        apart = (table - table.median(0).values).abs()
        scores = (apart / (apart.median(0).values + 1e-3)).amax(1)
        ranked = [list(found)[place] for place in scores.argsort(descending=True, stable=True)]
        return [target for target in ranked if target][:count]

    def suggested(
        self, target: Target, family: Family, known: Sequence[Hypothesis]
    ) -> list[Hypothesis]:
        """A family's candidates, each counted on photos that did not suggest it."""
        own, others = self.groups.classes[target], self.groups.others(target)
        one_rival = len(self.groups.classes) == 2
        job = Suggest(
            f"{self.title}: {family} cues of {target.name}",
            self.seed,
            family,
            f"{self.place}/{family}-{list(self.groups.classes).index(target) + 1}",
            target.name,
            tuple(own.suggesting),
            one_rival,
            *(
                _clearest([one for one in known if (one.target == target) == mine])
                for mine in ([True, False] if one_rival else [True])
            ),
        )
        candidates = tuple(job.candidates(self.context, [*own.suggesting, *others.suggesting]))
        if not candidates:
            return []
        counting = Score(f"{self.title}: counting them", self.seed, candidates)
        scores = dict(counting.values(self.context, [*own.testing, *others.testing]))
        inside, outside = ([row for row in p.testing if row in scores] for p in (own, others))
        return [
            _counted(one, target, inside, outside, {row: float(s[n]) for row, s in scores.items()})
            for n, one in enumerate(candidates)
        ]

    def reserve_hosts(self, hypothesis: Hypothesis) -> list[int]:
        """The rows of the reserve that lack the cue."""
        carried = self._carried(hypothesis.candidate, self.groups.reserve(hypothesis.target))
        return [row for row, has_it in carried.items() if not has_it]

    def all_carriers(self, hypothesis: Hypothesis) -> list[int]:
        """The rows of its class that have the cue, with those that suggested it."""
        suggesting = self.groups.classes[hypothesis.target].suggesting
        carried = self._carried(hypothesis.candidate, suggesting)
        return [*hypothesis.carriers, *(row for row, has_it in carried.items() if has_it)]

    def _carried(self, candidate: Candidate, rows: Sequence[int]) -> dict[int, bool]:
        counting = Score(f"{self.title}: counting it in more photos", self.seed, (candidate,))
        scores = counting.values(self.context, rows)
        return {row: float(score) > candidate.threshold for row, score in scores}


def confirmed(suggested: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Those that go with their class on new photos too, with their p-values corrected."""
    p_values = holm([one.occurrence.p_value if one.occurrence else 1 for one in suggested])
    for one, p_value in zip(suggested, p_values, strict=True):
        one.occurrence = one.occurrence and one.occurrence.model_copy(update={"p_value": p_value})
    return [one for one, p_value in zip(suggested, p_values, strict=True) if p_value <= ALPHA]


def contrast(hypothesis: Hypothesis) -> float:
    """How much more often it is in the class than outside."""
    found = hypothesis.occurrence
    return found.inside.value - found.outside.value if found else 0


def _clearest(known: Sequence[Hypothesis]) -> tuple[Candidate, ...]:
    sure = [one for one in known if one.occurrence and one.occurrence.p_value < ALPHA / 10]
    return tuple(one.candidate for one in sorted(sure, key=contrast, reverse=True)[:_MOST_KNOWN])


def _counted(
    candidate: Candidate,
    target: Target,
    inside: Sequence[int],
    outside: Sequence[int],
    scores: dict[int, float],
) -> Hypothesis:
    carriers = [row for row in inside if scores[row] > candidate.threshold]
    hosts = [row for row in outside if scores[row] <= candidate.threshold]
    strays = len(outside) - len(hosts)
    p_value = fisher(len(carriers), len(inside), strays, len(outside)) if carriers and hosts else 1
    occurrence = Occurrence(
        inside=Rate.of(len(carriers), len(inside)),
        outside=Rate.of(strays, len(outside)),
        p_value=float(p_value),
    )
    clearest = sorted(carriers, key=scores.__getitem__, reverse=True)
    return Hypothesis(candidate, target, occurrence, carriers, clearest, hosts)
