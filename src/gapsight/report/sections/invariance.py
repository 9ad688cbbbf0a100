"""An invariance check: its figures across samples, then its findings by grade."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.core.display import Row
from gapsight.report import phrases
from gapsight.report.commands import accept_command, replay_command
from gapsight.report.quota import Demand, Quota
from gapsight.report.sections import gap_lead
from gapsight.report.sections.base import Cell, Item, Lead, Section
from gapsight.report.sections.findings import Listing
from gapsight.report.wording import counted
from gapsight.runner.results import Results

COLUMNS = "check", *Finding(sample="", verdict="gap", change={}).row()

_MOST_IN_TERMINAL = 3
_MOST_IN_NOTEBOOK = 3
_MOST_MISTAKES = 8
_LEAST_IN_FULL = 12

_STOPS = {
    "budget": "its budget was spent",
    "goal": "it reached its goal",
    "plateau": "the score no longer moved",
    "exhausted": "it had no more candidates",
    "no_gradient": "the model gave no gradient",
}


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

    @cached_property
    def _listing(self) -> Listing:
        return Listing(self.result)

    def view(self, run: Results, quota: Quota) -> dict[str, Any]:
        result, listing = self.result, self._listing
        entries = listing.entries(run, quota)
        by_class = sorted(result.by_class.items(), key=lambda each: (-each[1].low, -each[1].value))
        mistakes = list(result.mistaken_for.items())
        return {
            "outcomes": phrases.outcomes(listing.briefs),
            "by_class": by_class if _classes_tell(result) else [],
            "unlabelled": not all(brief.labelled for brief in listing.briefs),
            "mistakes": mistakes[:_MOST_MISTAKES],
            "other_mistakes": len(mistakes[_MOST_MISTAKES:]),
            "remarks": _remarks(result),
            "entries": entries,
            "choices": {
                "outcome": phrases.outcomes(entry.finding for entry in entries),
                "class": {entry.data.get("class") for entry in entries} - {None},
                "answer": {entry.data.get("answer") for entry in entries} - {None},
            },
            "left_out": phrases.more(listing.briefs[at] for at in listing.order[len(entries) :]),
            "thumbnails": listing.thumbnails(run.folder) if quota.thumbnails else {},
            "stops": _STOPS,
        }

    def demand(self) -> Demand:
        """Each class with a new gap asks for a full card."""
        gaps = [one for one in self.result.findings.briefs() if one.verdict == "gap"]
        new = [gap for gap in gaps if not gap.review]
        in_full = max(_LEAST_IN_FULL, len({gap.class_name for gap in new}))
        return Demand(len(self.result.findings), len(new), in_full, pictured=len(gaps))

    def next_commands(self, run: Results) -> dict[str, str]:
        result, commands = self.result, {}
        if gaps := len(phrases.failing_gaps(result)):
            other = " Add --weights or --model for another model." if run.model.spec else ""
            commands[f"Judge its saved images again.{other}"] = replay_command(run, result.name)
        if gaps and result.baseline:
            title = f"Accept its {counted(gaps, 'gap')} for now, so that only new ones fail."
            commands[title] = accept_command(run, result.baseline.file, "--check", result.name)
        return commands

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
            lines.append(f"and {phrases.more(rest.briefs())}")
        return lines + _counted_lines(repeated, result)[:_MOST_IN_TERMINAL]

    def cell(self) -> Cell:
        worst, rate = phrases.worst_first(self.result.findings), phrases.gap_rate(self.result)
        items = [item_of(finding) for finding in worst[:_MOST_IN_NOTEBOOK]]
        lines = [f"Gap rate: {rate}"] if rate else []
        return Cell(lines, items=items, rest=phrases.more(worst[len(items) :].briefs()))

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
