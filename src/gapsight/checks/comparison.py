"""What one check's results in two runs, A and B, show side by side."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from gapsight.checks.paired import Estimate
from gapsight.core.intervals import Rate, percent
from gapsight.core.record import Record
from gapsight.core.sample import Box
from gapsight.core.spec import Kind

Figures = dict[str, tuple[float | None, str]]
"""By title, each as a number and in words."""

MARGIN = 0.05
"""B is no worse than A once a loss of this much is ruled out."""

_WITHOUT_EFFECT = ("name", "statement", "health_check", "cue", "keep_images")


class Measure(Record):
    """One figure of a check in both runs. None where a run does not have it."""

    name: str
    a: float | None = None
    b: float | None = None
    a_text: str
    b_text: str


class Pairs(Record):
    """The findings of the two runs, matched by sample and object. Invalid ones are left out."""

    both: tuple[str, ...]
    only_a: tuple[str, ...]
    """A gap in A, and none found in B."""
    only_b: tuple[str, ...]
    neither: int
    unjudged_in_b: tuple[str, ...]
    """A gap in A that is already wrong, inconclusive or absent in B, and so is not fixed."""
    unjudged_in_a: tuple[str, ...]
    p_value: float | None
    """McNemar's exact test of `only_a` against `only_b`, with an image's objects as one unit."""


class Turned(Record):
    """An image or an object that only one of the models gets right."""

    sample: str
    object: str | None = None
    label: str | None = None
    a_text: str = ""
    """A's answer, where it is known."""
    b_text: str = ""
    a_picture: str | None = None
    """Relative to A's folder."""
    b_picture: str | None = None
    box: Box | None = None
    """The object's place, in fractions of the image."""

    def title(self) -> str:
        return f"{self.sample} ({self.object})" if self.object else self.sample


class Difference(Estimate):
    """One test of whether B is worse."""

    title: str
    on: Literal["clean", "changed"]
    weight: float = 1
    """Its share of the check's chance of a false alarm on changed images."""
    curve: str | None = None
    """The title of the curve of which it is a single level."""
    lost: tuple[Turned, ...] = ()
    """Right in A, and wrong in B."""
    gained: tuple[Turned, ...] = ()
    verdict: Literal["worse", "better", "even"] | None = None
    """Of B, beyond chance. None where no winner may be named."""
    p_value: float | None = None
    """For the direction seen, corrected for all the tests of the comparison."""

    def scores_text(self) -> str:
        return f"{percent(self.a)} → {percent(self.b)}"

    def change_text(self) -> str:
        low, high = (f"{100 * end:+z.1f}" for end in self.interval)
        return f"{100 * self.change:+z.1f} points ({low} to {high})"


class Line(Record):
    """One run's curve, from the clean score on."""

    amounts: tuple[float, ...]
    scores: tuple[float | None, ...]
    texts: tuple[str, ...]
    pictures: tuple[str | None, ...]
    """Relative to that run's folder."""


class ComparedCurve(Record):
    title: str
    unit: str
    a: Line
    b: Line


class ComparedCheck(Record):
    name: str
    kind: str
    measures: tuple[Measure, ...]
    pairs: Pairs | None = None
    notes: tuple[str, ...] = ()
    """How the runs differ, with `unfair` first."""
    unfair: tuple[str, ...] = ()
    """The differences that could favour one model."""
    undecided: tuple[str, ...] = ()
    """Why it cannot show that B is no worse, whatever its figures."""
    differences: tuple[Difference, ...] = ()
    same_answers: Rate | None = None
    """Without labels: the answers to clean images on which the two models agree."""
    curves: tuple[ComparedCurve, ...] = ()

    def sentences(self) -> list[str]:
        """What the pairs and the tests on changed images show, then the notes."""
        groups = {}
        if pairs := self.pairs:
            groups = {
                "Gap in B, none found in A": pairs.only_b,
                "Gap in A, none found in B": pairs.only_a,
                "Gap in both": pairs.both,
                "Gap in A, and no verdict in B (already wrong, inconclusive or absent)": (
                    pairs.unjudged_in_b
                ),
                "Gap in B, and no verdict in A": pairs.unjudged_in_a,
            }
        lines = [f"{title}: {counted_names(names)}" for title, names in groups.items() if names]
        told = [self._told(one) for one in self.differences if one.on == "changed"]
        return [*lines, *filter(None, told), *self.undecided, *self.notes]

    def _told(self, one: Difference) -> str | None:
        if one.verdict is None or one.a == one.b:
            return None
        chance = f"p = {one.p_value:.2g}"
        if one.verdict == "even":
            told = f"Chance could explain the difference, as could a training seed ({chance})."
            return told if self.pairs else None
        if self.pairs:
            fewer = "B" if one.verdict == "better" else "A"
            return f"{fewer} has fewer gaps or wrong answers, by more than chance ({chance})."
        return None if one.curve else f"B has {one.verdict} {one.title}, beyond chance ({chance})."


def side_by_side(a: Figures, b: Figures) -> tuple[Measure, ...]:
    absent = None, "–"
    return tuple(
        Measure(name=title, a=left[0], b=right[0], a_text=left[1], b_text=right[1])
        for title in a | b
        for left, right in [(a.get(title, absent), b.get(title, absent))]
    )


def counted_names(names: Collection[str], most: int = 3) -> str:
    """`5 (a, b, c, …)`."""
    return f"{len(names):,} ({', '.join([*names][:most])}{', …' if len(names) > most else ''})"


def differing(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[str]:
    """The fields in which two checks' stated settings differ."""
    return [name for name in _differing(a, b) if name not in _WITHOUT_EFFECT]


def _differing(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[str]:
    both = {**a, **b}
    return [
        name
        for name in both
        if not (_same(a[name], b[name]) if name in a and name in b else _is_default(both, name))
    ]


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return not _differing(a, b)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return bool(a == b)


def _is_default(stated: Mapping[str, Any], name: str) -> bool:
    """A run lacks the fields that came after it was stored, and did what their defaults do."""
    kinds = (family.members.get(stated.get("kind", "")) for family in Kind.__subclasses__())
    fields = [kind.model_fields[name] for kind in kinds if kind and name in kind.model_fields]
    defaults = [to_jsonable_python(field.default, fallback=str) for field in fields]
    return stated[name] in (defaults or [None])


def unlike_searches(a: str, b: str) -> str:
    return (
        f"The searches differ: A got '{a}' and B got '{b}', as `auto` goes by whether a model "
        "gives gradients. State one `search` that suits both, such as `square` or `random`."
    )


def unlike_settings(fields: Collection[str], rules: Collection[str]) -> tuple[list[str], list[str]]:
    """What is unfair about differing `fields`, and a note on those that are `rules` for a pass."""
    measured = ", ".join(name for name in fields if name not in rules)
    judged = ", ".join(name for name in fields if name in rules)
    return (
        [f"The two checks differ in: {measured}."] if measured else [],
        [f"The pass rules differ in: {judged}. So the statuses do not compare."] if judged else [],
    )
