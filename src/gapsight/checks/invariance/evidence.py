"""The evidence for gaps: noise, chance, survival, a control region and the smallest failure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.checks.invariance.album import Album
from gapsight.checks.invariance.control import search_controls
from gapsight.checks.invariance.grading import Controls, Grade
from gapsight.checks.invariance.hunt import Catch, Plan
from gapsight.checks.invariance.jitter import jittered
from gapsight.checks.invariance.judging import Judge, Picture
from gapsight.checks.invariance.results import Evidence, Scatter, ScoreMap, Smallest
from gapsight.checks.invariance.score_map import score_map
from gapsight.checks.invariance.shrinking import shrink, size_of
from gapsight.checks.invariance.trial import ChangeTrial
from gapsight.checks.invariance.verifying import Verified, verify
from gapsight.core.intervals import Rate
from gapsight.core.problem import SLACK
from gapsight.core.streams import stream
from gapsight.search.gradient import SMALL_SPACE


@dataclass(frozen=True)
class _Draws:
    rate: Rate
    smallest: Tensor
    """The failing point nearest to "no change", the worst one included."""
    score_map: ScoreMap | None


def gather(
    controls: Controls,
    plan: Plan,
    trial: ChangeTrial,
    gaps: Mapping[int, Catch],
    judge: Judge,
    album: Album,
) -> dict[int, tuple[Grade, Evidence]]:
    """Grade the gaps found in some rows of `trial`."""
    worst = {row: catch.worst for row, catch in gaps.items() if catch.worst}
    points = {r: c.trail.worst_point for r, c in gaps.items() if c.trail.worst_point is not None}
    cases = [trial.cases[row] for row in gaps]
    unchanged = _scatter([Picture(c, c.sample.image) for c in cases], controls.jitters, judge)
    survival = _scatter([found.picture for found in worst.values()], controls.jitters, judge)
    draws = {row: _draw(trial, row, point, controls.draws) for row, point in points.items()}
    others = search_controls(plan, cases, judge, album) if controls.control else [None] * len(cases)
    smallest = _smallest(trial, draws, worst, judge, album) if controls.shrink else {}
    return {
        row: (
            controls.grade(noise.broken, draws[row].rate.count, survived.broken),
            Evidence(
                unchanged=noise,
                draws=draws[row].rate,
                survival=survived,
                control=control,
                smallest=smallest.get(row),
                score_map=draws[row].score_map,
            ),
        )
        for row, noise, survived, control in zip(gaps, unchanged, survival, others, strict=True)
    }


def _scatter(pictures: Sequence[Picture], count: int, judge: Judge) -> list[Scatter]:
    rounds = [judge.assess([jittered(one, number) for one in pictures]) for number in range(count)]
    margins = torch.stack([assessed.margin for assessed in rounds], 1)
    scores = torch.stack([assessed.score for assessed in rounds], 1)
    finite = [own[own.isfinite()].tolist() for own in scores]
    return [
        Scatter(
            broken=broken,
            total=count,
            lowest=min(own, default=None),
            highest=max(own, default=None),
        )
        for broken, own in zip((margins < 0).sum(1).tolist(), finite, strict=True)
    ]


def _draw(trial: ChangeTrial, row: int, worst: Tensor, count: int) -> _Draws:
    space, generator = trial.spaces[row], stream(trial.seeds[row], "draws")
    margins, scores, kept = [], [], []
    for rows in torch.full((count,), row).split(trial.batch_size):
        shares = torch.zeros(len(rows), len(worst))
        for share in shares:
            share[: space.size].uniform_(generator=generator)
        points = trial.bounds.at(rows, shares)
        with torch.no_grad():
            assessed = trial(rows, points)
        margins.append(assessed.margin)
        scores.append(assessed.score)
        if space.size <= SMALL_SPACE:
            kept.append(points)
    margin = torch.cat(margins)
    rate = Rate.of(int((margin < 0).sum()), count)
    if not kept:
        return _Draws(rate, worst, None)
    points = torch.cat(kept)
    failing = torch.cat([worst[None], points[margin < -SLACK]])
    drawn = score_map(space, points, torch.cat(scores), margin < 0, worst)
    return _Draws(rate, failing[size_of(trial, row, failing).argmin()], drawn)


def _smallest(
    trial: ChangeTrial,
    draws: Mapping[int, _Draws],
    worst: Mapping[int, Verified],
    judge: Judge,
    album: Album,
) -> dict[int, Smallest]:
    starts = torch.stack([drawn.smallest for drawn in draws.values()])
    shrunk = dict(zip(draws, shrink(trial, torch.tensor(list(draws)), starts), strict=True))
    found = {}
    for row, checked in verify(trial, shrunk, judge, album, "smallest").items():
        least = checked if checked.broken else worst[row]
        assert least.outcome is not None
        found[row] = Smallest(
            words=least.words,
            parameters=least.parameters,
            after=least.outcome,
            image=least.path,
            motion=least.motion,
        )
    return found
