"""An invariance check: its findings, gaps first."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gapsight.checks.invariance.results import Finding, InvarianceResult, Step, Verdict
from gapsight.report.charts import LineChart, line_chart
from gapsight.report.pictures import Picture, as_model_sees, embed, read_image, tiles, with_region
from gapsight.report.wording import counted
from gapsight.runner.results import Results

_MOST_IN_FULL = 12
_MOST_IN_FULL_PER_REPORT = 72
_MOST_LISTED = 200
_MOST_IN_TERMINAL = 3
_GLANCE_SIDE = 240

_ORDER: tuple[Verdict, ...] = ("gap", "inconclusive", "already_wrong", "no_gap_found")

_MEANINGS: dict[Verdict, str] = {
    "gap": "The saved image, read back and sent through the model, breaks the expectation.",
    "inconclusive": "The search could not do its job.",
    "already_wrong": "The unchanged image breaks the expectation, so it proves nothing.",
    "no_gap_found": "This search found no image that breaks the expectation. Another search may.",
}

_STOPS = {
    "budget": "its budget was spent",
    "goal": "it reached its goal",
    "plateau": "the score no longer moved",
    "exhausted": "it had no more candidates",
    "no_gradient": "the model gave no gradient",
}

# These try one image after another with no path between them, so a line would suggest a trend.
_UNORDERED_SEARCHES = ("grid", "random")


@dataclass(frozen=True)
class Shown:
    """A finding with its pictures. Any of them may be missing."""

    finding: Finding
    original: Picture | None
    region: Picture | None
    worst: Picture | None
    seen: Picture | None
    strip: list[tuple[Step, Picture | None]]
    chart: LineChart | None


def view(result: InvarianceResult, run: Results) -> dict[str, Any]:
    findings = worst_first(result.findings)
    in_full = max(1, min(_MOST_IN_FULL, _MOST_IN_FULL_PER_REPORT // len(run.checks)))
    found = _count(findings)
    return {
        "verdicts": [(verdict, count, _MEANINGS[verdict]) for verdict, count in found.items()],
        "mistakes": _mistakes(findings),
        "shown": [_show(finding, result, run.folder) for finding in findings[:in_full]],
        "listed": findings[in_full : in_full + _MOST_LISTED],
        "without_pictures": _in_words(findings[in_full:]),
        "left_out": _in_words(findings[in_full + _MOST_LISTED :]),
        "glance": _glance(findings[0], run.folder) if findings else {},
        "stops": _STOPS,
    }


def terminal_lines(result: InvarianceResult) -> list[str]:
    findings = [each for each in worst_first(result.findings) if each.verdict != "no_gap_found"]
    lines = [
        f"{finding.verdict.replace('_', ' ')}: {_sentence(finding)}"
        for finding in findings[:_MOST_IN_TERMINAL]
    ]
    if rest := findings[_MOST_IN_TERMINAL:]:
        lines.append(f"and {_in_words(rest)}")
    return lines


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        findings,
        key=lambda each: (_ORDER.index(each.verdict), each.after.margin if each.after else 0),
    )


def _sentence(finding: Finding) -> str:
    if finding.reason is None:
        return finding.sentence()
    name = f"{finding.sample} ({finding.object})" if finding.object else finding.sample
    return f"{name}: {finding.reason}"


def _count(findings: list[Finding]) -> Counter[Verdict]:
    return Counter(finding.verdict for finding in findings)


def _in_words(findings: list[Finding]) -> str:
    if not findings:
        return ""
    parts = [f"{verdict.replace('_', ' ')}: {n:,}" for verdict, n in _count(findings).items()]
    return f"{counted(len(findings), 'more finding')} ({', '.join(parts)})"


def _mistakes(findings: list[Finding]) -> list[tuple[str, int]]:
    # A gap by a drop alone keeps its class on top, and was mistaken for nothing.
    answers = [each.after.answer for each in findings if each.verdict == "gap" and each.after]
    return Counter(
        answer.label
        for answer in answers
        if answer.label and not (answer.top and answer.top[0].expected)
    ).most_common(8)


def _glance(finding: Finding, folder: Path) -> dict[str, Picture | None]:
    if not (finding.before and finding.after and finding.image):
        return {}
    return {
        f"{title}: {outcome.answer.text}": embed(read_image(folder, path), _GLANCE_SIDE)
        for title, outcome, path in (
            ("Original", finding.before, finding.original),
            ("Worst", finding.after, finding.image),
        )
    }


def _show(finding: Finding, result: InvarianceResult, folder: Path) -> Shown:
    original, region, worst, strip = (
        read_image(folder, path)
        for path in (finding.original, finding.region, finding.image, finding.strip)
    )
    judged = worst if finding.image else original
    steps = finding.strip_steps
    frames = zip(steps, tiles(strip, len(steps)), strict=True) if strip and steps else ()
    return Shown(
        finding,
        original=embed(original),
        region=embed(with_region(original, region)) if original and region else None,
        worst=embed(worst),
        seen=embed(as_model_sees(judged, finding.frame, finding.input_size)) if judged else None,
        strip=[(step, embed(tile)) for step, tile in frames],
        chart=_chart(finding, result),
    )


def _chart(finding: Finding, result: InvarianceResult) -> LineChart | None:
    if len(finding.steps) < 2:
        return None
    series = {
        result.score_name: [(step.step, step.score) for step in finding.steps],
        f"probability of the target, {result.target}": [
            (step.step, step.target_score)
            for step in finding.steps
            if step.target_score is not None
        ],
    }
    joined = (finding.search or {}).get("kind") not in _UNORDERED_SEARCHES
    return line_chart(series, "step", joined=joined)
