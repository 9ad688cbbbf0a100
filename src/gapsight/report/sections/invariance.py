"""An invariance check: its figures across samples, then its findings by grade."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.core.display import Row
from gapsight.engine import Control, Smallest, Step
from gapsight.report import phrases
from gapsight.report.charts import LineChart, line_chart
from gapsight.report.commands import invalid_command, replay_command
from gapsight.report.heat import gap_pictures
from gapsight.report.overlays import with_answer
from gapsight.report.pictures import Picture, as_model_sees, embed, read_image, tiles, with_region
from gapsight.report.quota import Demand, Quota
from gapsight.report.score_chart import ScoreChart, score_chart
from gapsight.report.sections import gap_lead
from gapsight.report.sections.base import Cell, Item, Lead, Section
from gapsight.report.wording import counted
from gapsight.runner.results import Results

COLUMNS = "check", *Finding(sample="", verdict="gap", change={}).row()

_MOST_IN_TERMINAL = 3
_MOST_IN_NOTEBOOK = 3
_MOST_CLASSES = 8
_SMALL_SIDE = 280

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
    smallest: Picture | None
    control: Picture | None
    control_region: Picture | None
    strip: list[tuple[Step, Picture | None]]
    chart: LineChart | None
    score_chart: ScoreChart | None
    command: str | None
    invalid_command: str | None
    heat: list[Picture | None]


class InvarianceSection(Section[InvarianceResult]):
    template = "invariance.html.j2"
    place = 1
    terms: ClassVar = {
        "Gap": "A changed image that a statement allows, and that breaks its expectation. It was "
        "saved, read back and sent through the model's real preprocessing.",
        "Worst image": "The worst that a search found within its budget. A worse one may exist.",
        "Jitter": "A harmless disturbance: JPEG at quality 75, and a shift of up to 1% of the side "
        "or at least a pixel. The search never saw these.",
        "Random draw": "The change with its parameters drawn at random within their bounds, with "
        "no search.",
        "Control": "The same search with the same budget on another part of the image, of equal "
        "area where there is room.",
        "95% interval": "Wilson's interval. A gap rate's interval says something about other "
        "images only as far as these are a random sample of them.",
    }

    def view(self, run: Results, quota: Quota) -> dict[str, Any]:
        result = self.result
        findings = phrases.worst_first(result.findings)
        in_full, rest = findings[: quota.in_full], findings[quota.in_full :]
        by_class = sorted(result.by_class.items(), key=lambda each: (-each[1].low, -each[1].value))
        return {
            "outcomes": phrases.outcomes(findings),
            "on_page": phrases.outcomes(findings[: quota.in_full + quota.listed]),
            "by_class": by_class[:_MOST_CLASSES] if _classes_tell(result) else [],
            "other_classes": [rate for _, rate in by_class[_MOST_CLASSES:]],
            "unlabelled": not all(brief.labelled for brief in findings.briefs()),
            "mistakes": phrases.mistaken_for(result, _MOST_CLASSES),
            "remarks": _remarks(result),
            "shown": [_show(finding, result, run) for finding in in_full],
            "listed": rest[: quota.listed],
            "without_pictures": phrases.more(rest[: quota.listed]),
            "left_out": phrases.more(rest[quota.listed :]),
            "thumbnails": _thumbnails(findings[0], run.folder)
            if findings and quota.thumbnails
            else {},
            "stops": _STOPS,
        }

    def demand(self) -> Demand:
        findings = self.result.findings
        gaps = sum(one.verdict == "gap" and not one.review for one in findings.briefs())
        return Demand(len(findings), gaps)

    def terminal_lines(self) -> list[str]:
        result, lines = self.result, []
        if result.gap_rate.count:
            lines.append(f"gap rate: {phrases.gap_rate(result)}")
        classes = sorted(result.by_class.items(), key=lambda each: -each[1].low)
        if _classes_tell(result):
            worst = [
                f"{name} {rate.count:,} of {rate.total:,}" for name, rate in classes if rate.count
            ]
            lines.append(f"worst classes: {', '.join(worst[:_MOST_IN_TERMINAL])}")
        if result.mistaken_for:
            lines.append(f"mistaken for: {phrases.mistaken_for(result, _MOST_IN_TERMINAL)}")

        repeated = _repeated_reasons(result)
        findings = phrases.worst_first(result.findings).where(
            lambda one: one.verdict != "no_gap_found" and one.reason not in repeated
        )
        for place, finding in enumerate(findings[:_MOST_IN_TERMINAL]):
            evidence = phrases.evidence_lines(finding) if place == 0 else []
            lines.append("\n  ".join([phrases.in_one_line(finding), *evidence]))
        if rest := findings[_MOST_IN_TERMINAL:]:
            lines.append(f"and {phrases.more(rest)}")
        return lines + _counted_lines(repeated, result)[:_MOST_IN_TERMINAL]

    def cell(self) -> Cell:
        worst, rate = phrases.worst_first(self.result.findings), phrases.gap_rate(self.result)
        items = [item_of(finding) for finding in worst[:_MOST_IN_NOTEBOOK]]
        lines = [f"Gap rate: {rate}"] if rate else []
        return Cell(lines, items=items, rest=phrases.more(worst[len(items) :]))

    def table(self) -> tuple[Sequence[str], Iterable[Row]]:
        result = self.result
        return COLUMNS, ({"check": result.name, **one.row()} for one in result.findings)

    def baseline_file(self) -> str | None:
        return self.result.baseline.file if self.result.baseline else None

    def severity(self) -> tuple[float, ...]:
        """Every model fails an unbounded attack, so any other failure tells more."""
        for gap in phrases.failing_gaps(self.result)[:1]:
            grade = list(phrases.MEANINGS).index(phrases.outcome_of(gap))
            return phrases.is_unbounded_attack(gap.change), grade, -self.result.gap_rate.value
        return super().severity()

    def lead_if_failed(self) -> Lead:
        return gap_lead.failed(self.result, super().lead_if_failed())

    def lead_if_inconclusive(self) -> Lead:
        return gap_lead.inconclusive(self.result, super().lead_if_inconclusive())

    @classmethod
    def lead_if_passed(cls, results: Sequence[InvarianceResult]) -> Lead:
        return gap_lead.passed(results)


def item_of(finding: Finding) -> Item:
    smallest = finding.evidence and finding.evidence.smallest
    pictures = {
        "Original": finding.original,
        "Worst image": finding.image,
        "Smallest failing change": smallest.image if smallest else None,
    }
    return Item(phrases.in_one_line(finding), phrases.evidence_lines(finding), pictures)


def _classes_tell(result: InvarianceResult) -> bool:
    """Classes of one image each would only repeat the findings."""
    rates = result.by_class.values()
    return len(rates) > 1 and any(rate.total > 1 and rate.count for rate in rates)


def _remarks(result: InvarianceResult) -> list[str]:
    """The reasons and notes that several findings share, each said once."""
    alike: dict[str, list[str]] = defaultdict(list)
    for note in (note for finding in result.findings.briefs() for note in finding.notes):
        alike[re.sub(r"\d[\d.,]*", "0", note)].append(note)
    shared = Counter(
        {
            notes[0] + ("" if len(set(notes)) == 1 else " (The figures vary.)"): len(notes)
            for notes in alike.values()
            if len(notes) > 1
        }
    )
    return _counted_lines(_repeated_reasons(result) + shared, result)


def _repeated_reasons(result: InvarianceResult) -> Counter[str]:
    reasons = Counter(finding.reason for finding in result.findings.briefs() if finding.reason)
    return Counter({reason: count for reason, count in reasons.items() if count > 1})


def _counted_lines(lines: Counter[str], result: InvarianceResult) -> list[str]:
    unit = phrases.unit_of(result)
    return [f"{counted(count, unit)}: {line}" for line, count in lines.most_common()]


def _thumbnails(finding: Finding, folder: Path) -> dict[str, Picture | None]:
    if not (finding.before and finding.after and finding.image):
        return {}
    return {
        f"{title}: {outcome.answer.text}": embed(
            with_answer(read_image(folder, path), outcome.answer, _SMALL_SIDE), _SMALL_SIDE
        )
        for title, outcome, path in (
            ("Original", finding.before, finding.original),
            ("Worst", finding.after, finding.image),
        )
    }


def _show(finding: Finding, result: InvarianceResult, run: Results) -> Shown:
    folder, evidence = run.folder, finding.evidence
    original, worst, strip = (
        read_image(folder, path) for path in (finding.original, finding.image, finding.strip)
    )
    judged = worst if finding.image else original
    seen = as_model_sees(judged, finding.frame, finding.input_size) if judged else None
    steps = finding.strip_steps
    frames = zip(steps, tiles(strip, len(steps)), strict=True) if strip and steps else ()
    smallest, control = (evidence.smallest, evidence.control) if evidence else (None, None)
    drawn = evidence.score_map if evidence else None
    disputable = finding.verdict == "gap" and result.baseline and not finding.review

    def small(of: Smallest | Control | None) -> Picture | None:
        image = read_image(folder, of.image if of else None)
        answer = of.after.answer if of and of.after else None
        return embed(with_answer(image, answer, _SMALL_SIDE), _SMALL_SIDE)

    def outlined(path: str | None) -> Picture | None:
        region = read_image(folder, path)
        return embed(with_region(original, region), _SMALL_SIDE) if original and region else None

    return Shown(
        finding,
        original=embed(with_answer(original, finding.before.answer if finding.before else None)),
        region=outlined(finding.region),
        worst=embed(with_answer(worst, finding.after.answer if finding.after else None)),
        seen=embed(seen, _SMALL_SIDE),
        smallest=small(smallest),
        control=small(control),
        control_region=outlined(control.region if control else None),
        strip=[(step, embed(tile)) for step, tile in frames],
        chart=_chart(finding, result),
        score_chart=score_chart(drawn, finding.after.score) if drawn and finding.after else None,
        command=replay_command(run, result.name, finding) if _replays(finding) else None,
        invalid_command=invalid_command(run, result.name, finding) if disputable else None,
        heat=gap_pictures(finding.explanation, run.folder),
    )


def _replays(finding: Finding) -> bool:
    searched = finding.verdict in ("gap", "no_gap_found")
    return searched and finding.image is not None and finding.review != "invalid"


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
