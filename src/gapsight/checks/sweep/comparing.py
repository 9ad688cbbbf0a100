"""A sweep in two runs: paired tests on the clean images, on each curve and at each level."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gapsight.checks.comparison import (
    MARGIN,
    ComparedCurve,
    Difference,
    Line,
    Turned,
    differing,
    unlike_searches,
    unlike_settings,
)
from gapsight.checks.paired import Counts, Swapped
from gapsight.checks.sweep.outcomes import CLASS, IMAGE, RIGHT, SAID, SIZE, TOTAL, Outcomes
from gapsight.core.errors import InputError
from gapsight.core.intervals import Rate

_RULES = ("allow_drop", "minimum", "metric", "fail_on", "beyond_chance")
_OF_SCORING = ("against", "expect", "score", "classes", "except_classes")
_SWAPS = 100
# An image's mask of a class has turned once this share of its pixels has.
_TURNED_PIXELS = 0.25

Scored = Counts | Swapped


class Series(NamedTuple):
    """One run's curve: the mean over the draws, or the worst case."""

    unit: str
    line: Line
    outcomes: Sequence[Callable[[], Outcomes]]
    """Read each level's."""
    search: str | None


class Side(NamedTuple):
    """What is compared of one run's result."""

    settings: dict[str, Any]
    labelled: bool
    clean: Callable[[], Outcomes]
    curves: dict[str, Series]
    """By words that follow a score's name: `under fog`."""


def compared(a: Side, b: Side, metric: str, titles: Callable[[str], str]) -> dict[str, Any]:
    """The fields of a `ComparedCheck` that a sweep adds to the figures."""
    shared = {where: (one, b.curves[where]) for where, one in a.curves.items() if where in b.curves}
    fields = differing(a.settings, b.settings)
    unfair, notes = unlike_settings(fields, _RULES)
    searches = [(x.search, y.search) for x, y in shared.values() if x.search and y.search]
    if "search" not in fields:
        unfair += [unlike_searches(x, y) for x, y in searches if x != y][:1]
    found: dict[str, Any] = {
        "curves": tuple(
            ComparedCurve(title=f"{titles(metric)} {where}", unit=x.unit, a=x.line, b=y.line)
            for where, (x, y) in shared.items()
        )
    }
    try:
        clean = a.clean(), b.clean()
        if (a.labelled, clean[0].counted) != (b.labelled, clean[1].counted):
            unfair.append("The two checks do not score the same thing against the same truth.")
        elif not set(fields) & set(_OF_SCORING):
            pairing = _Pairing(*clean, metric, titles)
            unfair = unfair or pairing.unlike_images()
            on_clean = pairing.on_clean() if a.labelled else []
            found["differences"] = (*on_clean, *([] if unfair else pairing.on_curves(shared)))
            # The outcomes of an expectation say whether it held, and not what was answered.
            if not (a.labelled or a.settings.get("expect")):
                found["same_answers"] = pairing.same_answers()
    except InputError as error:
        found["undecided"] = (f"A run's `details` folder is needed to test its curves. {error}",)
    return found | {"unfair": tuple(unfair), "notes": (*unfair, *notes)}


class _Pairing:
    """The images that both runs have, from their outcomes for the unchanged ones."""

    def __init__(self, a: Outcomes, b: Outcomes, metric: str, titles: Callable[[str], str]) -> None:
        self.clean, self.titles = (a, b), titles
        self.samples = sorted(set(a.samples) & set(b.samples))
        # mAP goes by the order of the boxes alone, so it stays when all scores sink.
        at_threshold = ["recall", "precision"] if a.counted == "objects" else []
        self.clean_metrics = list(dict.fromkeys([metric, *at_threshold]))
        self.metrics = list(dict.fromkeys([metric, *at_threshold[:1]]))
        self.swaps = np.random.default_rng(0).integers(0, 2, (_SWAPS, len(self.samples)))

    def unlike_images(self) -> list[str]:
        """What only one run scored is left out, which could hide that much of a loss."""
        a, b = (len(one.samples) for one in self.clean)
        if abs(a - b) <= MARGIN * max(a, b):
            return []
        return [f"A scored {a:,} images, and B {b:,}."]

    def on_clean(self) -> list[Difference]:
        lost, gained = self._turned()
        counted = "recall" if "recall" in self.clean_metrics[1:] else self.clean_metrics[0]
        return [
            difference
            for metric in self.clean_metrics
            for difference in _difference(
                self._scored(*self.clean, metric),
                title=self.titles(metric),
                on="clean",
                **({"lost": lost, "gained": gained} if metric == counted else {}),
            )
        ]

    def on_curves(self, curves: dict[str, tuple[Series, Series]]) -> list[Difference]:
        """A loss at every level shows best in a mean, and one at a single level only there. So
        the mean of all curves, the curves' means and the levels share the false alarms equally."""
        means: list[tuple[str, str, Scored]] = []
        levels: list[Difference] = []
        for where, (a, b) in curves.items():
            read = ((x(), y()) for x, y in zip(a.outcomes, b.outcomes, strict=True))
            scored = [[self._scored(*pair, metric) for metric in self.metrics] for pair in read]
            for metric, parts in zip(self.metrics, zip(*scored, strict=True), strict=True):
                curve = f"{self.titles(metric)} {where}"
                means.append((metric, f"mean {curve}", _mean(parts)))
                for text, part in zip(a.line.texts[1:], parts, strict=True) if parts[1:] else ():
                    title = f"{curve} at {text}"
                    levels += _difference(part, title=title, on="changed", curve=curve)
        overall = [
            (
                f"mean {self.titles(metric)} of all curves",
                _mean([s for m, _, s in means if m == metric]),
            )
            for metric in (self.metrics if len(curves) > 1 else ())
        ]
        tiers = [
            [one for title, part in tier for one in _difference(part, title=title, on="changed")]
            for tier in (overall, [mean[1:] for mean in means])
        ]
        tiers = [tier for tier in (*tiers, levels) if tier]
        return [
            one.model_copy(update={"weight": 1 / len(tiers) / len(tier)})
            for tier in tiers
            for one in tier
        ]

    def same_answers(self) -> Rate | None:
        """Where each model's clean answers stand in for labels: how far those are the same."""
        if self.clean[0].counted == "embeddings":
            return None
        a, b = (self._by_class(one, TOTAL) for one in self.clean)
        same = sum(min(a[key], b[key]) for key in a.keys() & b.keys())
        most = max(sum(a.values()), sum(b.values()))
        return Rate.of(round(same), round(most)) if most else None

    def _scored(self, a: Outcomes, b: Outcomes, metric: str) -> Scored:
        of_objects = a.counted == "objects"
        if metric in ("accuracy", "agreement") or (of_objects and metric == "recall"):
            return self._counts(a, b, lambda one: one.total)
        if of_objects and metric == "precision":
            return self._counts(a, b, lambda one: one.right + one.false)
        # The first row swaps nothing. Each row of `to_b` says which of B's images stay B's.
        to_b = np.vstack([np.ones(len(self.samples)), self.swaps])
        both = Outcomes.join([a, b])
        first, second = (
            both.resampled(metric, np.hstack([self._spread(1 - rows, a), self._spread(rows, b)]))
            for rows in (1 - to_b, to_b)
        )
        return Swapped(first[0], second[0], len(self.samples), (second - first)[1:])

    def _counts(self, a: Outcomes, b: Outcomes, total: Callable[[Outcomes], Any]) -> Counts:
        table = np.zeros((len(self.samples), 4))
        for side, one in enumerate((a, b)):
            shared, own = self._places(one)
            table[shared, 2 * side : 2 * side + 2] = np.column_stack([one.right, total(one)])[own]
        return Counts(table)

    def _spread(self, weights: Any, one: Outcomes) -> Any:
        """Weights of the shared images as weights of one run's, whose others get none."""
        shared, own = self._places(one)
        spread = np.zeros((len(weights), len(one.samples)))
        spread[:, own] = weights[:, shared]
        return spread

    def _places(self, one: Outcomes) -> tuple[list[int], list[int]]:
        own = {sample: at for at, sample in enumerate(one.samples)}
        shared = [at for at, sample in enumerate(self.samples) if sample in own]
        return shared, [own[self.samples[at]] for at in shared]

    def _by_class(self, one: Outcomes, column: int) -> dict[tuple[str, str], float]:
        """A column's counts by shared sample and class, as a mean over the draws."""
        shared, found = set(self.samples), dict[tuple[str, str], float]()
        for row in one.counts[(one.counts[:, SIZE] == 0) & (one.counts[:, column] > 0)]:
            key = one.samples[int(row[IMAGE])], one.classes[int(row[CLASS])]
            if key[0] in shared:
                found[key] = found.get(key, 0) + float(row[column]) / one.draws
        return found

    def _turned(self) -> tuple[list[Turned], list[Turned]]:
        """The images in which B gets fewer of a class right than A, and those with more."""
        counted, totals = self.clean[0].counted, self._by_class(self.clean[0], TOTAL)
        rights = [self._by_class(one, RIGHT) for one in self.clean]
        said = [dict(self._by_class(one, SAID).keys()) for one in self.clean]
        turned: dict[bool, list[Turned]] = {True: [], False: []}
        for (sample, label), total in totals.items():
            a, b = (right.get((sample, label), 0) for right in rights)
            if abs(b - a) <= (_TURNED_PIXELS * total if counted == "pixels" else 0):
                continue
            texts = {
                "objects": [f"{found:g} of {total:g} found" for found in (a, b)],
                "pixels": [f"{found / total:.0%} of its pixels" for found in (a, b)],
            }.get(counted, [answers.get(sample, "no answer") for answers in said])
            part = None if counted == "labels" else label
            turned[b > a].append(
                Turned(sample=sample, object=part, label=label, a_text=texts[0], b_text=texts[1])
            )
        return turned[False], turned[True]


def _mean(parts: Sequence[Any]) -> Scored:
    return Counts.mean(parts) if isinstance(parts[0], Counts) else Swapped.mean(parts)


def _difference(scored: Scored, **fields: Any) -> list[Difference]:
    estimate = scored.estimate()
    return [Difference(**dict(estimate), **fields)] if estimate else []
