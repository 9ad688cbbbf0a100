"""The evidence for gaps: noise, chance, survival, a control region and the smallest failure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gapsight.core.claim import Assessment
from gapsight.core.intervals import Rate
from gapsight.core.problem import SLACK
from gapsight.core.space import Space
from gapsight.core.streams import stream
from gapsight.engine.cache import content_key
from gapsight.engine.cases import Case, Picture
from gapsight.engine.control import search_controls
from gapsight.engine.downscaling import downscaled
from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.grading import Controls, Grade
from gapsight.engine.images import ImageWriter
from gapsight.engine.jitter import jitter_motion, jittered
from gapsight.engine.plan import Plan
from gapsight.engine.prediction import Oracle
from gapsight.engine.records import Evidence, Scatter, ScoreMap, Smallest
from gapsight.engine.sharing import SharingEvaluator
from gapsight.engine.shrinking import shrink, size_of
from gapsight.engine.verification import Verified, verify
from gapsight.search.gradient import SMALL_SPACE

Gaps = Mapping[int, Verified]
_BINS = 5


@dataclass(frozen=True)
class _Draws:
    rate: Rate
    smallest: Tensor
    """The failing point nearest to "no change", the worst one included."""
    score_map: ScoreMap | None


def gather_evidence(
    controls: Controls,
    plan: Plan,
    evaluator: SharingEvaluator,
    gaps: Gaps,
    writer: ImageWriter,
    *,
    downscale: bool = False,
) -> dict[int, Evidence]:
    """For the gaps found in some rows of `evaluator`. `downscale` makes the draws on copies."""
    cases, oracle = [evaluator.cases[row] for row in gaps], evaluator.oracle
    unchanged = _scatter([Picture(c, c.sample.image) for c in cases], controls.jitters, oracle)
    survival = _scatter([found.picture for found in gaps.values()], controls.jitters, oracle)
    # The draws decide a grade, so they go through the user's model and not its fused copy.
    exact = evaluator
    if evaluator.model is not oracle.model:
        exact = SharingEvaluator(plan.change, evaluator.cases, oracle, oracle.model)
    exact = downscaled(exact) if downscale else exact
    draws = {row: _draw(exact, row, gap.point, controls.draws) for row, gap in gaps.items()}
    others = search_controls(plan, cases, oracle, writer) if controls.control else {}
    smallest = _smallest(evaluator, draws, gaps, writer) if controls.shrink else {}
    return {
        row: Evidence(
            unchanged=unchanged[position],
            draws=draws[row].rate,
            survival=survival[position],
            control=others.get(position),
            smallest=smallest.get(row),
            score_map=draws[row].score_map,
        )
        for position, row in enumerate(gaps)
    }


def grade_of(evidence: Evidence, controls: Controls) -> Grade:
    return controls.grade(evidence.unchanged.broken, evidence.draws.count, evidence.survival.broken)


def are_borderline(cases: Sequence[Case], controls: Controls, oracle: Oracle) -> list[bool]:
    """Whether jitter alone breaks each unchanged image."""
    pictures = [Picture(case, case.sample.image) for case in cases]
    scatters = _scatter(pictures, controls.jitters, oracle) if cases else []
    return [one.broken >= controls.borderline for one in scatters]


def _scatter(pictures: Sequence[Picture], count: int, oracle: Oracle) -> list[Scatter]:
    keys = [(content_key(p.image), p.case.sample.levels, p.case.seed) for p in pictures]

    def assessed(pairs: Sequence[tuple[int, int]]) -> Assessment:
        own = [(pictures[row], number) for row, number in pairs]
        outputs = oracle.remembered(
            [("jitter", number, keys[row]) for row, number in pairs],
            [picture.case.sample for picture, _ in own],
            lambda at: jittered(*own[at]).image,
        )
        moved = [replace(one, motion=jitter_motion(one, number)) for one, number in own]
        return oracle.assess(moved, outputs)

    # A jitter at a time, so that the objects of an image meet in a batch and share its pictures.
    pairs = [(row, number) for number in range(count) for row in range(len(pictures))]
    size = max(oracle.batch_size, len(pictures))
    whole = Assessment.join([assessed(pairs[k : k + size]) for k in range(0, len(pairs), size)])
    margins, scores = (one.view(count, -1).T for one in (whole.margin, whole.score))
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


def _draw(evaluator: ChangeEvaluator, row: int, worst: Tensor, count: int) -> _Draws:
    space, generator = evaluator.spaces[row], stream(evaluator.seeds[row], "draws")
    margins, scores, kept = [], [], []
    for rows in torch.full((count,), row).split(evaluator.batch_size):
        shares = torch.zeros(len(rows), len(worst))
        for share in shares:
            share[: space.size].uniform_(generator=generator)
        points = evaluator.bounds.at(rows, shares)
        with torch.no_grad():
            assessed = evaluator(rows, points)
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
    return _Draws(rate, failing[size_of(evaluator, row, failing).argmin()], drawn)


def _smallest(
    evaluator: ChangeEvaluator, draws: Mapping[int, _Draws], gaps: Gaps, writer: ImageWriter
) -> dict[int, Smallest]:
    starts = torch.stack([drawn.smallest for drawn in draws.values()])
    shrunk = dict(zip(draws, shrink(evaluator, torch.tensor(list(draws)), starts), strict=True))
    found = {}
    for row, checked in verify(evaluator, shrunk, writer, "smallest").items():
        least = checked if checked.broken else gaps[row]
        assert least.outcome is not None
        assert least.path is not None
        found[row] = Smallest(
            words=least.words,
            parameters=least.parameters,
            after=least.outcome,
            image=least.path,
            motion=least.motion,
        )
    return found


def score_map(
    space: Space, points: Tensor, scores: Tensor, broken: Tensor, worst: Tensor
) -> ScoreMap | None:
    """None if the change has no single numbers to place its draws by."""
    usable = scores.isfinite()
    params = space.unpack(torch.cat([points[usable], worst[None]]))
    scores = scores[usable]
    names = [name for name, one in space.ranges.items() if one.size == 1 and one.count != 1]
    if not names or len(scores) == 0:
        return None
    axes = sorted(names, key=lambda name: -_explained(params[name].flatten()[:-1], scores))[:2]
    columns = torch.stack([params[name].flatten() for name in axes], 1).tolist()
    *places, worst_place = (tuple(round(value, 4) for value in place) for place in columns)
    return ScoreMap(
        axes=tuple(axes),
        places=tuple(places),
        scores=tuple(round(score, 4) for score in scores.tolist()),
        broken=tuple(broken[usable].tolist()),
        worst=worst_place,
    )


def _explained(values: Tensor, scores: Tensor) -> float:
    """The variance between bins of a parameter, which also sees a dip in the middle."""
    bins = scores[values.argsort()].chunk(_BINS)
    return sum(len(part) * float(part.mean() - scores.mean()) ** 2 for part in bins)
