"""Decide whether B is worse than A, from all of a comparison's tests together."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gapsight.checks.comparison import MARGIN, ComparedCheck, Difference
from gapsight.core.intervals import percent
from gapsight.report.wording import counted

Verdict = Literal["worse", "unfair", "too_small", "no_worse", "better"]

_FALSE_ALARMS = 0.05
# A test takes the two models as given, but another training seed alone moves a score by about a
# point, and more on changed images. So a difference below these sizes needs ten times the evidence.
_SMALL = {"clean": 0.03, "changed": 0.035}
_FALSE_ALARMS_IF_SMALL = 0.005


class Decision(NamedTuple):
    verdict: Verdict
    reasons: list[str]
    unfair: list[str]
    checks: list[ComparedCheck]
    """With a verdict and a corrected p-value on each difference."""


def decide(
    checks: Sequence[ComparedCheck],
    gating: Sequence[ComparedCheck],
    unfair_to_all: Sequence[str],
    tolerance: float,
) -> Decision:
    """`gating` are those of `checks` that should test B, and that both runs have."""
    clean = distinct_clean(checks)
    changing = sum(any(one.on == "changed" for one in check.differences) for check in checks)

    def tested(one: Difference) -> Difference:
        # Bonferroni's rule, with half of the false alarms for clean images and half for changed.
        share = (1 / len(clean) if one.on == "clean" else one.weight / changing) / 2
        p = one.p_worse_than(tolerance) if one.change < 0 else one.p_better
        p = min(1, p / share)
        is_small = round(abs(one.change), 9) < _SMALL[one.on]
        limit = _FALSE_ALARMS_IF_SMALL if is_small else _FALSE_ALARMS
        verdict = "even" if p >= limit else "worse" if one.change < 0 else "better"
        return one.model_copy(update={"verdict": verdict, "p_value": p})

    unfair = [
        *unfair_to_all,
        *(f"{check.name}: {reason}" for check in checks for reason in check.unfair),
    ]
    if not (clean or unfair):
        unfair = _without_labels(gating, tolerance)
    if unfair_to_all:
        return Decision("unfair", unfair, unfair, list(checks))
    # A clean test that another holds whole is shown, but that other one speaks for it.
    speaking = {id(one) for _, one in clean}
    own = [
        [
            tested(one) if one.on == "changed" or id(one) in speaking else one
            for one in c.differences
        ]
        for c in checks
    ]
    named = [(c.name, one) for c, tests in zip(checks, own, strict=True) for one in tests]
    verdict, reasons = _verdict(named, unfair, gating, tolerance)
    if verdict in ("worse", "unfair"):  # Then no gain makes B a winner.
        withheld = {"verdict": None}
        own = [
            [d.model_copy(update=withheld) if d.verdict == "better" else d for d in x] for x in own
        ]
    decided = [
        check.model_copy(update={"differences": tuple(tests)})
        for check, tests in zip(checks, own, strict=True)
    ]
    return Decision(verdict, reasons, unfair, decided)


def distinct_clean(checks: Sequence[ComparedCheck]) -> list[tuple[str, Difference]]:
    """The tests on clean images, with their checks' names. Checks that share images repeat them."""
    every = [(c.name, one) for c in checks for one in c.differences if one.on == "clean"]
    kept: list[tuple[str, Difference]] = []
    for name, one in sorted(every, key=lambda each: -each[1].images):
        if not any(_holds_whole(other, one) for _, other in kept):
            kept.append((name, one))
    return kept


def _holds_whole(larger: Difference, other: Difference) -> bool:
    def turned(one: Difference) -> set[tuple[str, bool]]:
        return {(x.title(), False) for x in one.lost} | {(x.title(), True) for x in one.gained}

    if larger.title != other.title:
        return False
    if other.lost or other.gained:
        return turned(other) <= turned(larger)
    return other.change == 0 or (larger.a, larger.b) == (other.a, other.b)


def _without_labels(gating: Sequence[ComparedCheck], tolerance: float) -> list[str]:
    """A model that always says the same has no gap, so B must answer clean images as A does."""
    known = [(check.name, check.same_answers) for check in gating if check.same_answers]
    if not known and any(check.differences for check in gating):
        return ["No check shows how the two models do on clean images. Give the data labels."]
    return [
        f"{name}: {same.total - same.count:,} of {counted(same.total, 'answer')} to clean images "
        "differ, and without labels it is not known which model is right."
        for name, same in known
        if 1 - same.value > MARGIN + tolerance
    ][:1]


def _verdict(
    named: Sequence[tuple[str, Difference]],
    unfair: list[str],
    gating: Sequence[ComparedCheck],
    tolerance: float,
) -> tuple[Verdict, list[str]]:
    tests = [(name, one) for name, one in named if one.verdict]
    tests.sort(key=lambda each: (each[1].on != "clean", each[1].curve is not None))

    def told(verdict: str) -> list[str]:
        found = [(name, one) for name, one in tests if one.verdict == verdict]
        curves = {(name, one.title) for name, one in found}
        return [
            f"{_place(name, one)} {one.scores_text()}, {one.change_text()}, p = {one.p_value:.2g}."
            for name, one in found
            if (name, f"mean {one.curve}") not in curves
        ]

    if worse := told("worse"):
        return "worse", worse
    if unfair:
        return "unfair", unfair
    open_questions = [f"{check.name}: {reason}" for check in gating for reason in check.undecided]
    open_questions += [
        f"{check.name}: No changed image has a verdict in both runs."
        for check in gating
        if not (check.undecided or any(one.on == "changed" for one in check.differences))
    ]
    open_questions += [
        f"{_place(name, one)} {one.change_text()}, from {counted(one.images, 'image')}."
        for name, one in tests
        if one.curve is None and one.interval[0] <= -(MARGIN + tolerance)
    ]
    if not gating:
        open_questions.append("The runs share no invariance check and no sweep.")
    if open_questions:
        return "too_small", open_questions
    better = told("better")
    return ("better" if better else "no_worse"), better


def _place(check: str, one: Difference) -> str:
    return f"{check}: {one.title}{' on clean images' if one.on == 'clean' else ''}"


def in_words(verdict: Verdict, tolerance: float) -> str:
    margin, allowed = (percent(x).removesuffix("%") for x in (MARGIN + tolerance, tolerance))
    beyond = f"by more than chance and the tolerance of {allowed} points" if tolerance else ""
    return {
        "worse": f"B is worse than A, {beyond or 'by more than chance'}.",
        "unfair": "The comparison is unfair, so no winner is named.",
        "too_small": f"Too small to tell: a loss of {margin} points is not ruled out.",
        "no_worse": f"B is no worse than A: a loss of {margin} points is ruled out.",
        "better": f"B is better than A, and a loss of {margin} points elsewhere is ruled out.",
    }[verdict]
