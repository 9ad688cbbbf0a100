"""The three answers that a report opens with: what broke, how badly, and what to do next."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from gapsight.checks.results import CheckResult
from gapsight.report.sections import section_for
from gapsight.report.sections.base import Lead, Section
from gapsight.report.wording import STATUSES, counted
from gapsight.runner.results import Results


def in_reading_order(results: Results) -> list[CheckResult]:
    """Failed checks first, and of those the gravest. A scan's own ranking is kept.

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
        return _inconclusive(doubtful[0], len(doubtful))
    return _passed(checks)


def _control_of(check: CheckResult, checks: list[CheckResult]) -> CheckResult | None:
    return next((one for one in checks if one.name == f"{check.name} control"), None)


def _severity(check: CheckResult) -> tuple[float, ...]:
    among_failed = section_for(check).severity() if check.status == "failed" else ()
    return STATUSES.index(check.status), *among_failed


def _failed(check: CheckResult, others: int, control: CheckResult | None) -> Lead:
    own = section_for(check).lead_if_failed()
    rest = [f"{counted(others, 'other check')} failed too."] if others else []
    beside = [f"Its control: {control.summary}"] if control else []
    return replace(own, broke=own.broke + rest, badly=own.badly + beside)


def _inconclusive(check: CheckResult, count: int) -> Lead:
    own = section_for(check).lead_if_inconclusive()
    broke = f"No check failed, but {counted(count, 'check')} could not decide."
    return replace(own, broke=[broke, *own.broke], badly=["This is not a pass.", *own.badly])


def _passed(checks: list[CheckResult]) -> Lead:
    by_kind: dict[type[Section[Any]], list[CheckResult]] = defaultdict(list)
    for check in checks:
        by_kind[type(section_for(check))].append(check)
    leads = [lead for kind, own in by_kind.items() if (lead := kind.lead_if_passed(own))]
    if not leads:
        trust = ["No invariance check ran, so this run searched for no gap."]
        return Lead(None, ["No check failed."], trust, ["Read the scores of each check."])
    return Lead(
        None,
        ["No check failed.", *(line for lead in leads for line in lead.broke)],
        ["A pass is no proof.", *(line for lead in leads for line in lead.badly)],
        [line for lead in leads for line in lead.next_steps],
    )
