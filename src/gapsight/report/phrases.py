"""What findings and their evidence mean, in words that every output shares."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import yaml

from gapsight.checks.invariance.findings import Brief, Findings
from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.engine import Outcome, Reach
from gapsight.expectations.pull import roughly
from gapsight.report.wording import counted, spoken

MEANINGS = {
    "common": "Plain random draws of the change break the expectation too, so it takes no search "
    "to find.",
    "sturdy": "Random draws seldom find it, but it survives jitter: no accident of single pixels.",
    "fragile": "Random draws seldom find it, and jitter can undo it. Nearly every "
    "model has such adversarial examples.",
    "gap": "The saved image breaks the expectation. It has no grade, as no evidence was gathered.",
    "borderline": "Jitter alone breaks the unchanged image, so the model was on the edge anyway.",
    "accepted": "A gap that the baseline accepts. It fails no check.",
    "inconclusive": "The search could not do its job.",
    "already_wrong": "The unchanged image breaks the expectation, so it proves nothing.",
    "no_gap_found": "This search found no image that breaks the expectation. Another search may.",
    "invalid": "The baseline marks the finding as invalid. It is left out of every rate.",
}
"""Every outcome of a finding, in the order that a reader wants them."""

UNBOUNDED = (
    "This is a pixel attack with no tight bound. Nearly every model fails one, and no camera "
    "makes such an image, so it says little about everyday use."
)

_TIGHT_BOUND = 32 / 255
_DRAWN = "is not drawn to "
_ORDER = {outcome: place for place, outcome in enumerate(MEANINGS)}


def outcome_of(finding: Finding | Brief) -> str:
    return finding.review or finding.grade or finding.verdict


def is_unbounded_attack(change: Mapping[str, Any]) -> bool:
    """Whether a stated change frees single pixels by more than a sensor's noise could explain."""
    if change.get("kind") == "pixels":
        return bool(change.get("epsilon", 1) > _TIGHT_BOUND)
    return change.get("kind") == "compose" and any(map(is_unbounded_attack, change["changes"]))


def worst_first(findings: Findings) -> Findings:
    """By grade, and within a grade by how far the expectation was broken."""
    return findings.ordered_by(
        lambda one: (_ORDER[outcome_of(one)], _ORDER[one.grade or one.verdict])
    )


def outcomes(findings: Iterable[Finding | Brief]) -> dict[str, int]:
    found = Counter(map(outcome_of, findings))
    return {outcome: found[outcome] for outcome in MEANINGS if found[outcome]}


def failing_gaps(result: InvarianceResult) -> Findings:
    """The gaps that count against the check, worst first."""
    gaps = result.findings.where(lambda one: one.fails(result.fail_on) and not one.review)
    return worst_first(gaps)


def as_stated(spec: Mapping[str, object]) -> str:
    """A change or a search as one would type it into a suite file."""
    given = {name: value for name, value in spec.items() if value is not None}
    line = yaml.safe_dump(
        given, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
    )
    return line.strip()


def unit_of(result: InvarianceResult) -> str:
    return "object" if any(one.of_object for one in result.findings.briefs()) else "image"


def what_happened(finding: Finding) -> str:
    """The finding without its name."""
    if finding.reason or not (finding.before and finding.after):
        return finding.reason or ""
    told = f"{finding.before.answer.text} → {finding.after.answer.text} with {finding.words}"
    if finding.verdict == "gap" and (claim := finding.expected or "").startswith(_DRAWN):
        rise = finding.before.score - finding.after.score
        times = roughly(math.exp(rise)) if rise < math.log(1e6) else "over a million"
        return f"{told}, which makes the odds of {claim.removeprefix(_DRAWN)} {times} times as high"
    return told


def in_one_line(finding: Finding) -> str:
    """`common gap: cat.png: tabby (0.82) → lynx (0.55) with hue +140°`."""
    outcome = " ".join(filter(None, [finding.review, finding.grade, spoken(finding.verdict)]))
    return f"{outcome}: {finding.title()}: {what_happened(finding)}"


def more(findings: Iterable[Finding | Brief]) -> str:
    """`5 more findings (2 common, 3 no gap found)`, or nothing if there are none."""
    if not (found := outcomes(findings)):
        return ""
    parts = [
        counted(count, "gap") if outcome == "gap" else f"{count:,} {spoken(outcome)}"
        for outcome, count in found.items()
    ]
    return f"{counted(sum(found.values()), 'more finding')} ({', '.join(parts)})"


def gap_rate(result: InvarianceResult) -> str | None:
    rate = result.gap_rate
    if rate.total == 0:
        return None
    tested = counted(rate.total, unit_of(result))
    return f"{rate.count:,} of {tested} (95% interval {rate.span})"


def mistaken_for(result: InvarianceResult, most: int) -> str:
    named = [f"{label} ({count:,})" for label, count in result.mistaken_for.items()]
    rest = [f"and {counted(len(named) - most, 'other')}"] if len(named) > most else []
    return ", ".join([*named[:most], *rest])


def expectation(finding: Finding, settings: Mapping[str, Any]) -> str | None:
    """What had to hold, as a sentence."""
    if finding.expected is None:
        return None
    return claimed(finding.expected, settings.get("expect", {}), finding.classes, finding.before)


def claimed(
    claim: str, expect: Mapping[str, Any], classes: Sequence[int] | None, before: Outcome | None
) -> str:
    """A claim's words as a sentence, with the limits that the stated expectation sets."""
    if expect.get("kind") == "stays_in" and claim.startswith("stays in "):
        rule = f"The answer must stay within “{claim.removeprefix('stays in ')}”"
    elif expect.get("kind") == "keeps_label" and claim.startswith("stays "):
        verb = "stay within" if len(classes or ()) > 1 else "remain"
        rule = f"The answer must {verb} “{claim.removeprefix('stays ')}”"
    elif claim.startswith(_DRAWN) and before:
        return (
            f"The log-odds of “{claim.removeprefix(_DRAWN)}” may rise by "
            f"{before.margin:.3g} at most, not counting what all other classes gain too."
        )
    else:
        return f"The {'object' if claim.startswith('stays detected') else 'answer'} {claim}."
    drop = expect.get("max_drop", 1)
    return rule + (f", and its probability may fall by {drop:g} at most." if drop < 1 else ".")


def by_drop_alone(finding: Finding, settings: Mapping[str, Any]) -> bool:
    """Whether a gap's expected classes still beat every other, and only lost too much."""
    of_classes = settings.get("expect", {}).get("kind") in ("keeps_label", "stays_in")
    if not (of_classes and finding.verdict == "gap" and finding.after):
        return False
    top = finding.after.answer.top
    rival = max((one.probability for one in top if not one.expected), default=0)
    return bool(top) and finding.after.score > rival + 1e-6


def reached(reach: Reach, most: int = 5) -> str:
    """Where in the network a guided search's worst image went."""
    cells = f"The worst image hits {counted(reach.new_cells, 'new cell')} of {reach.criterion}"
    if not reach.corner_count:
        return f"{cells}, and every neuron stays in its profiled range."
    named = reach.corners[:most]
    rest = (
        f" and {reach.corner_count - len(named):,} more" if reach.corner_count > len(named) else ""
    )
    neurons = counted(reach.corner_count, "neuron")
    return f"{cells}, and drives {neurons} out of the profiled range: {', '.join(named)}{rest}."


def tested(finding: Finding) -> str:
    """The three tests that give a gap its grade."""
    if not (evidence := finding.evidence):
        return ""
    draws, survival, unchanged = evidence.draws, evidence.survival, evidence.unchanged
    return (
        f"{draws.count:,} of {counted(draws.total, 'random draw')} break it "
        f"(95% interval {draws.span}). Under jitter it stays broken in "
        f"{survival.broken} of {survival.total}, and the unchanged image breaks in "
        f"{unchanged.broken} of {unchanged.total}."
    )


def evidence_lines(finding: Finding) -> list[str]:
    """A gap's evidence as plain text."""
    lines = []
    if evidence := finding.evidence:
        lines.append(tested(finding))
        if evidence.smallest:
            lines.append(f"Smallest failing change found: {evidence.smallest.words}")
        if evidence.control:
            lines.append(evidence.control.words)
    if finding.verdict == "gap" and is_unbounded_attack(finding.change):
        lines.append(UNBOUNDED)
    if finding.reach:
        lines.append(f"Neurons: {reached(finding.reach)}")
    if len(finding.ladder) > 1:
        rungs = (f"{r.change} ({spoken(r.grade or r.verdict)})" for r in finding.ladder)
        lines.append(f"Ladder: {', '.join(rungs)}")
    if finding.review_note:
        lines.append(f"Baseline: {finding.review_note}")
    return lines
