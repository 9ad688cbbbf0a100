"""One unit of an invariance check: screen, search, verify and record a block of samples."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter

from gapsight.changes import Change
from gapsight.checks.base import Bench, Job
from gapsight.checks.invariance.album import Album
from gapsight.checks.invariance.judging import Judge
from gapsight.checks.invariance.results import Finding, Step, Verdict
from gapsight.checks.invariance.screening import NOT_FINITE, Screened, screen
from gapsight.checks.invariance.trial import ChangeTrial
from gapsight.checks.invariance.verifying import Verified, pictures_at, verify
from gapsight.core.fingerprint import fingerprint
from gapsight.core.problem import Problem
from gapsight.core.trail import Trail, Try
from gapsight.expectations import Expectation
from gapsight.regions import Region
from gapsight.search import Search

_FINDINGS_FILE = "findings.json"
_FINDINGS = TypeAdapter(list[Finding])
_STRIP_PICTURES = 5
# The search's margin and the real one may differ by this much before the copy is in doubt.
_AGREEMENT = 0.02


def read_findings(unit: Path) -> list[Finding]:
    return _FINDINGS.validate_json((unit / _FINDINGS_FILE).read_bytes())


@dataclass(frozen=True)
class InvarianceJob(Job):
    title: str
    folder_name: str
    seed: int
    region: Region | None
    change: Change
    expect: Expectation
    search: Search
    fallback: Search | None

    def fingerprint(self) -> str | None:
        return fingerprint(*vars(self).values())

    def __call__(self, bench: Bench) -> None:
        judge = Judge(bench.model, self.expect, bench.batch_size)
        album = Album(bench.folder, self.folder_name)
        aim = self.search.target
        target = None if aim is None else bench.model.labels.find_one(aim)
        entries = screen(list(bench.samples), self.region, judge, target, self.seed)
        ready = [entry for entry in entries if entry.verdict is None]
        searched = iter(self._search(ready, bench, judge, album) if ready else [])
        findings = [
            Finding(
                **self._setting(entry, bench, album),
                **(
                    next(searched)
                    if entry.verdict is None
                    else {"verdict": entry.verdict, "reason": entry.reason}
                ),
            )
            for entry in entries
        ]
        (bench.folder / _FINDINGS_FILE).write_bytes(_FINDINGS.dump_json(findings))

    def _setting(self, entry: Screened, bench: Bench, album: Album) -> dict[str, Any]:
        sample, region, case = entry.sample, entry.region, entry.case
        return {
            "sample": sample.id,
            "object": case and case.claim.object,
            "label": None if sample.label is None else str(sample.label),
            "expected": case and case.claim.text,
            "change": self.change.stated(),
            "before": entry.before,
            "original": album.save("original", sample.stem, sample.image, sample.levels),
            "region": None if region is None else album.save("region", sample.stem, region[None]),
            "frame": bench.model.preprocessing.frame(sample.size),
            "input_size": bench.model.preprocessing.input_size(sample.size),
            "visible": entry.visible,
            "notes": sample.notes,
        }

    def _search(
        self, entries: list[Screened], bench: Bench, judge: Judge, album: Album
    ) -> list[dict[str, Any]]:
        cases = [entry.case for entry in entries if entry.case]
        trial = ChangeTrial(bench.model, self.change, self.expect, cases, bench.batch_size)
        problem = Problem(trial, self.search.steps, self.search.until, bench.on_progress)
        self.search.run(problem)
        used = [self.search] * len(cases)
        if self.fallback:
            problem.resume("no_gradient", self.fallback.steps)
            for row in problem.active().tolist():
                used[row] = self.fallback
            if len(problem.active()):
                self.fallback.run(problem)
        trails = problem.trails
        points = {r: t.worst_point for r, t in enumerate(trails) if t.worst_point is not None}
        worst = verify(trial, points, judge, album, None)
        found = []
        for row, (entry, trail) in enumerate(zip(entries, trails, strict=True)):
            verdict, reason = _verdict(trail, worst.get(row), trial.altered[row])
            fields: dict[str, Any] = {
                "verdict": verdict,
                "reason": reason,
                "search": used[row].stated(),
                "queries": trail.queries,
                "stopped": trail.stopped or "exhausted",
            }
            if (image := worst.get(row)) is not None:
                fields |= {
                    "image": image.path,
                    "after": image.outcome,
                    "words": image.words,
                    "parameters": image.parameters,
                    **_course(trial, row, trail, entry, image, album),
                }
            found.append(fields)
        return found


def _verdict(trail: Trail, worst: Verified | None, altered: bool) -> tuple[Verdict, str | None]:
    if worst is not None and worst.broken:
        return "gap", None
    if trail.unusable or (worst is not None and worst.outcome is None):
        reason = f"{NOT_FINITE} on {max(trail.unusable, 1)} of the changed images."
    elif trail.stopped == "no_gradient":
        reason = "The gradients are zero. Leave `search` out to get one that needs none."
    elif worst is None or worst.outcome is None or trail.worst is None or not altered:
        reason = "The change left this image as it was, so nothing was tested."
    elif not worst.within_bounds:
        reason = "The saved image lies outside the change's bounds."
    elif trail.worst.broken and (trail.stopped == "goal" or worst.outcome.margin > _AGREEMENT):
        reason = "The search broke the expectation, but the saved image does not confirm it."
    else:
        return "no_gap_found", None
    return "inconclusive", reason


def _course(
    trial: ChangeTrial, row: int, trail: Trail, entry: Screened, worst: Verified, album: Album
) -> dict[str, Any]:
    """How the search got there: the score at each step, and a strip of pictures."""
    assert entry.before is not None
    assert trail.worst is not None
    start = Step(step=0, score=entry.before.score, target_score=entry.before.target_score)
    earlier = [(tried, at) for tried, at in trail.milestones.items if tried != trail.worst]
    picks = torch.linspace(0, len(earlier) - 1, min(len(earlier), _STRIP_PICTURES - 1))
    shown = [earlier[round(pick)] for pick in picks.tolist()]
    images = [entry.sample.image, worst.picture.image]
    if shown:
        between = pictures_at(trial, [row] * len(shown), torch.stack([at for _, at in shown]))
        images[1:1] = [picture.image for picture in between]
    tries = {tried.step: tried for tried in (*trail.tries.items, trail.worst)}
    return {
        "steps": (start, *(_step(tries[step]) for step in sorted(tries))),
        "strip": album.save_strip(trial.cases[row].stem, images),
        "strip_steps": (start, *(_step(tried) for tried, _ in shown), _step(trail.worst)),
    }


def _step(tried: Try) -> Step:
    target = None if tried.target_score is None else round(tried.target_score, 5)
    return Step(step=tried.step, score=round(tried.score, 5), target_score=target)
