"""The findings that an invariance check lists: which, in what order, and with what pictures."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gapsight.checks.invariance.findings import Brief
from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.core.answer import Answer
from gapsight.engine import Control, Grade, Outcome, Smallest, Step
from gapsight.report import phrases
from gapsight.report.charts import LineChart, line_chart
from gapsight.report.commands import finding_id, gap_command, replay_command
from gapsight.report.heat import gap_pictures
from gapsight.report.overlays import with_answer
from gapsight.report.pictures import (
    LONGEST_SIDE,
    Picture,
    as_model_sees,
    embed,
    read_image,
    tiles,
    with_region,
)
from gapsight.report.quota import Quota
from gapsight.report.score_chart import ScoreChart, score_chart
from gapsight.runner.results import Results

_SMALL_SIDE = 280

# These try one image after another with no path between them, so a line would suggest a trend.
_UNORDERED_SEARCHES = ("grid", "random")


@dataclass(frozen=True)
class Full:
    """What only a full card has. Any of its pictures may be missing."""

    region: Picture | None
    seen: Picture | None
    smallest: Picture | None
    control: Picture | None
    control_region: Picture | None
    strip: list[tuple[Step, Picture | None]]
    chart: LineChart | None
    score_chart: ScoreChart | None
    heat: list[Picture | None]


@dataclass(frozen=True)
class Entry:
    """A finding on the page."""

    finding: Finding
    data: dict[str, object]
    """What the page filters and sorts it by."""
    marks: list[str]
    """What the baseline could yet say of it: `accept`, `invalid`."""
    commands: dict[str, str]
    original: Picture | None
    worst: Picture | None
    full: Full | None


class Listing:
    """It keeps the pictures that it has made, as a page that is too large is made again."""

    def __init__(self, result: InvarianceResult) -> None:
        self.result = result
        self.findings = phrases.worst_first(result.findings)
        self.briefs = list(self.findings.briefs())
        self.order = _classes_in_turns(self.briefs, result.fail_on)
        self._made: dict[tuple[str | None, Answer | None, int], Picture | None] = {}
        self._full: dict[int, Full] = {}

    def entries(self, run: Results, quota: Quota) -> list[Entry]:
        """The first of `order`. They end where a gap would have to go without its pictures."""
        chosen, gaps = self.order[: quota.in_full], 0
        for rank in self.order[quota.in_full :][: quota.listed]:
            gaps += self.briefs[rank].verdict == "gap"
            if gaps > quota.pictured:
                break
            chosen.append(rank)
        findings = [self.findings[rank] for rank in chosen]

        def entry(at: int) -> Entry:
            side = None if at < quota.in_full else quota.side
            return self._entry(findings[at], chosen[at], run, side)

        with ThreadPoolExecutor() as pool:  # Pillow lets go of the GIL.
            return list(pool.map(entry, range(len(chosen))))

    def thumbnails(self, folder: Path) -> dict[str, Picture | None]:
        """Of the worst finding, by caption."""
        for one in self.findings[:1]:
            if one.before and one.after and one.image:
                original, worst = self._sides(one, folder, _SMALL_SIDE)
                return {
                    f"Original: {one.before.answer.text}": original,
                    f"Worst: {one.after.answer.text}": worst,
                }
        return {}

    def _entry(self, finding: Finding, rank: int, run: Results, side: int | None) -> Entry:
        """A full card without a `side`."""
        name, reviewed = self.result.name, self.result.baseline
        is_gap, marks, commands = finding.verdict == "gap", [], {}
        if is_gap and reviewed:
            marks += ["accept"] * (
                finding.fails(self.result.fail_on) and finding.review != "accepted"
            )
            marks += ["invalid"] * (finding.review != "invalid")
        if _replays(finding):
            commands["replay"] = replay_command(run, name, finding)
        if reviewed and not side:
            for mark in marks:
                options = ["--invalid"] * (mark == "invalid")
                commands[mark] = gap_command(run, reviewed.file, name, finding, *options)
        original, worst = (
            self._sides(finding, run.folder, side or LONGEST_SIDE)
            if is_gap or not side
            else (None, None)
        )
        data = {"id": finding_id(name, finding), "rank": rank, **_keys(finding, self.briefs[rank])}
        if not side and rank not in self._full:
            self._full[rank] = _in_full(finding, self.result, run.folder)
        full = None if side else self._full[rank]
        return Entry(finding, data, marks, commands, original, worst, full)

    def _sides(
        self, finding: Finding, folder: Path, side: int
    ) -> tuple[Picture | None, Picture | None]:
        def picture(path: str | None, outcome: Outcome | None) -> Picture | None:
            key = path, outcome.answer if outcome else None, side
            if key not in self._made:
                self._made[key] = _answered(folder, path, outcome, side)
            return self._made[key]

        return picture(finding.original, finding.before), picture(finding.image, finding.after)


def _classes_in_turns(worst_first: Sequence[Brief], fail_on: Grade) -> list[int]:
    """Positions: the worst of each class, then the second worst of each, and so on.

    The gaps that fail the check take their turns before any other outcome has one.
    """
    stages: dict[str, int] = {}
    taken, turns = Counter[tuple[int, str | None]](), []
    for brief in worst_first:
        fails = brief.fails(fail_on) and not brief.review
        stage = -1 if fails else stages.setdefault(phrases.outcome_of(brief), len(stages))
        turns.append((stage, taken[stage, brief.class_name]))
        taken[stage, brief.class_name] += 1
    return sorted(range(len(turns)), key=turns.__getitem__)


def _keys(finding: Finding, brief: Brief) -> dict[str, object]:
    before, after, evidence = finding.before, finding.after, finding.evidence
    keys = {
        "outcome": phrases.outcome_of(brief),
        "class": brief.class_name,
        "answer": brief.mistake if brief.verdict == "gap" else None,
        "fall": f"{before.score - after.score:.4g}" if before and after else None,
        "draws": f"{evidence.draws.value:.4g}" if evidence else None,
    }
    return {name: value for name, value in keys.items() if value is not None}


def _answered(folder: Path, path: str | None, outcome: Outcome | None, side: int) -> Picture | None:
    """A saved image, with the boxes or the mask that the model gave for it."""
    answer = outcome.answer if outcome else None
    return embed(with_answer(read_image(folder, path), answer, max(side, _SMALL_SIDE)), side)


def _in_full(finding: Finding, result: InvarianceResult, folder: Path) -> Full:
    evidence = finding.evidence
    original, strip = (read_image(folder, path) for path in (finding.original, finding.strip))
    judged = read_image(folder, finding.image) if finding.image else original
    seen = as_model_sees(judged, finding.frame, finding.input_size) if judged else None
    steps = finding.strip_steps
    frames = zip(steps, tiles(strip, len(steps)), strict=True) if strip and steps else ()
    smallest, control = (evidence.smallest, evidence.control) if evidence else (None, None)
    drawn = evidence.score_map if evidence else None

    def small(of: Smallest | Control | None) -> Picture | None:
        return _answered(folder, of.image, of.after, _SMALL_SIDE) if of else None

    def outlined(path: str | None) -> Picture | None:
        region = read_image(folder, path)
        return embed(with_region(original, region), _SMALL_SIDE) if original and region else None

    return Full(
        region=outlined(finding.region),
        seen=embed(seen, _SMALL_SIDE),
        smallest=small(smallest),
        control=small(control),
        control_region=outlined(control.region if control else None),
        strip=[(step, embed(tile)) for step, tile in frames],
        chart=_chart(finding, result),
        score_chart=score_chart(drawn, finding.after.score) if drawn and finding.after else None,
        heat=gap_pictures(finding.explanation, folder),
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
