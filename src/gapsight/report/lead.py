"""The three answers that lead a report: what broke, how badly, and what to do next."""

from collections import Counter
from dataclasses import dataclass

from gapsight.checks.invariance.results import InvarianceResult
from gapsight.checks.results import CheckResult
from gapsight.report import phrases
from gapsight.report.wording import STATUSES, clipped, counted
from gapsight.runner.results import Results

_LOOK = "Look at the pictures first: would a person still give the same answer?"
_RETRAIN = (
    "If so, train with this change, then test the new model with `gapsight replay` and a new run. "
    "If not, narrow the change, or mark the finding with `gapsight accept --invalid`."
)
_BOUND_IT = (
    "Then bound the attack, as with `epsilon: 8/255`, or test a change that occurs in your photos."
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


@dataclass(frozen=True)
class Lead:
    """Each answer is a main sentence and its details. Only `next_steps` may hold `code`."""

    check: CheckResult | None
    """The check that it speaks of, if one stands out."""
    broke: list[str]
    badly: list[str]
    next_steps: list[str]

    @property
    def answers(self) -> dict[str, list[str]]:
        second = (
            "How badly" if self.check and self.check.status == "failed" else "How far to trust it"
        )
        return {"What broke": self.broke, second: self.badly, "What to do next": self.next_steps}


def in_reading_order(results: Results) -> list[CheckResult]:
    """Failed checks first, and those with the strongest gaps. A scan's own ranking is kept.

    A check named `X control` follows the check `X`.
    """
    if any(check.headline for check in results.checks):
        return list(results.checks)
    ordered = sorted(results.checks, key=_severity)
    for check in results.checks:
        # A control that fares worse than its check keeps its own place.
        if (control := _control_of(check, ordered)) and _severity(check) <= _severity(control):
            ordered.remove(control)
            ordered.insert(ordered.index(check) + 1, control)
    return ordered


def lead_of(results: Results) -> Lead:
    checks = in_reading_order(results)
    if failed := [check for check in checks if check.status == "failed"]:
        return _failed(failed[0], len(failed) - 1, _control_of(failed[0], checks))
    if doubtful := [check for check in checks if check.status == "inconclusive"]:
        return _doubtful(doubtful[0], len(doubtful))
    return _passed(checks)


def _control_of(check: CheckResult, checks: list[CheckResult]) -> CheckResult | None:
    return next((one for one in checks if one.name == f"{check.name} control"), None)


def _severity(check: CheckResult) -> tuple[int, bool, int, float]:
    """Every model fails an unbounded attack, so any other failure tells more."""
    status, grades = STATUSES.index(check.status), list(phrases.MEANINGS)
    if check.status == "failed" and isinstance(check, InvarianceResult):
        for gap in phrases.failing_gaps(check)[:1]:
            attack = phrases.is_unbounded_attack(gap.change)
            return status, attack, grades.index(phrases.outcome_of(gap)), -check.gap_rate.value
    return status, False, len(grades), 0


def _failed(check: CheckResult, others: int, control: CheckResult | None) -> Lead:
    if check.headline:
        broke = [check.headline]
    elif check.statement:
        broke = [f"This does not hold: “{clipped(check.statement)}”"]
    else:
        broke = [f"The check “{check.name}” failed."]
    rest = [f"{counted(others, 'other check')} failed too."] if others else []
    if not (isinstance(check, InvarianceResult) and (gaps := phrases.failing_gaps(check))):
        return Lead(check, broke + rest, [check.summary], ["Read this check's section."])
    worst = gaps[0]
    example = f"For example, {phrases.name_of(worst)}: {phrases.what_happened(worst)}."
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
    if control:
        badly.append(f"Its control: {control.summary}")
    return Lead(check, [*broke, clipped(example), *rest], badly, steps)


def _doubtful(check: CheckResult, count: int) -> Lead:
    broke = [f"No check failed, but {counted(count, 'check')} could not decide."]
    trust = ["This is not a pass.", f"{check.name}: {check.summary}"]
    findings = check.findings.briefs() if isinstance(check, InvarianceResult) else ()
    verdicts = Counter(finding.verdict for finding in findings if finding.review != "invalid")
    if verdicts["already_wrong"] > max(verdicts["inconclusive"], verdicts.total() / 2):
        step = (
            "Check the labels and the preprocessing, since most unchanged images are wrong already."
        )
    elif check.unreadable:
        step = "Repair or remove the files that could not be read, and run again."
    else:
        step = "Remove the cause that this check's section gives, and run again."
    return Lead(check, broke, trust, [step])


def _passed(checks: list[CheckResult]) -> Lead:
    searched = [check for check in checks if isinstance(check, InvarianceResult)]
    if not searched:
        trust = ["No invariance check ran, so this run searched for no gap."]
        return Lead(None, ["No check failed."], trust, ["Read the scores of each check."])
    gaps = [f for check in searched for f in check.findings.briefs() if f.verdict == "gap"]
    tolerated = sum(gap.review != "invalid" for gap in gaps)
    broke = ["No check failed."]
    steps = ["Test more images, allow wider changes, or give the searches more steps."]
    if tolerated:
        broke.append(
            f"The searches found {counted(tolerated, 'gap')} that the checks' rules or the "
            "baseline tolerate."
        )
        steps = ["Look at the tolerated gaps.", *steps]
    trust = [
        "A pass is no proof.",
        "It covers only these images and these changes, as far as the searches reached.",
    ]
    return Lead(None, broke, trust, steps)
