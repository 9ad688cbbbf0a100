"""What a report opens with when it speaks of invariance checks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gapsight.checks.invariance.results import InvarianceResult
from gapsight.report import phrases
from gapsight.report.sections.base import Lead
from gapsight.report.wording import clipped, counted

_LOOK = "Look at the pictures first: would a person still give the same answer?"
_RETRAIN = (
    "If so, train with this change and test the new model, or accept the gap for now. "
    "If not, narrow the change, or mark the gap as invalid. Its card has a button for each mark."
)
_BOUND_IT = (
    "Then bound the attack, as with `epsilon: 8/255`, or test a change that occurs in your photos."
)
_WHY_MISSED = (
    "Find out why the model misses these annotated objects before any change: a worse model, its "
    "preprocessing, or the names of its classes."
)
_NEXT_BY_GRADE = {
    "common": _RETRAIN,
    "sturdy": _RETRAIN,
    "fragile": "If so, these gaps matter most where someone can craft the input. If nobody can, "
    "set `fail_on: sturdy`.",
    "borderline": "If so, the model is unsure of these images even without the change. "
    "Check their labels, and train on more like them.",
    None: "If so, remove `evidence: false` and run again, to learn whether these gaps are common "
    "or accidents of single pixels.",
}


def failed(check: InvarianceResult, plain: Lead) -> Lead:
    """`plain` is what would be said of any kind of check."""
    if not (gaps := phrases.failing_gaps(check)):
        return plain
    worst = gaps[0]
    example = f"For example, {worst.title()}: {phrases.what_happened(worst)}."
    rate = phrases.gap_rate(check)
    badly = [f"It fails on {rate}." if rate else check.summary]
    if check.gap_rate.count > len(gaps):
        badly.append(f"The baseline accepts {check.gap_rate.count - len(gaps):,} of these.")
    meaning = phrases.MEANINGS[phrases.outcome_of(worst)]
    if worst.grade:
        count = sum(gap.grade == worst.grade for gap in gaps.briefs())
        meaning = (
            f"{counted(count, 'gap')} {'is' if count == 1 else 'are'} {worst.grade}. {meaning}"
        )
    badly.append(meaning)
    steps = [_LOOK, _NEXT_BY_GRADE[worst.grade]]
    if phrases.is_unbounded_attack(worst.change):
        badly.append(phrases.UNBOUNDED)
        steps = [_LOOK, _BOUND_IT]
    elif worst.grade == "common":
        badly[-1] += " Expect failures where this change occurs."
    return Lead(check, [*plain.broke, clipped(example)], badly, steps)


def inconclusive(check: InvarianceResult, plain: Lead) -> Lead:
    if check.missed and check.missed.value > check.settings.get("allow_already_wrong", 0.5):
        return replace(plain, next_steps=[_WHY_MISSED])
    verdicts = Counter(one.verdict for one in check.findings.briefs() if one.review != "invalid")
    if verdicts["already_wrong"] <= max(verdicts["inconclusive"], verdicts.total() / 2):
        return plain
    step = "Check the labels and the preprocessing, since most unchanged images are wrong already."
    return replace(plain, next_steps=[step])


def passed(checks: Sequence[InvarianceResult]) -> Lead:
    gaps = [one for check in checks for one in check.findings.briefs() if one.verdict == "gap"]
    broke, steps = [], ["Test more images, allow wider changes, or give the searches more steps."]
    if tolerated := sum(gap.review != "invalid" for gap in gaps):
        broke.append(
            f"The searches found {counted(tolerated, 'gap')} that the checks' rules or the "
            "baseline tolerate."
        )
        steps = ["Look at the tolerated gaps.", *steps]
    trust = "It covers only these images and these changes, as far as the searches reached."
    return Lead(None, broke, [trust], steps)
