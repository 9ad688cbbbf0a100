"""Search for each image's worst picture at a level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.checks.base import Workspace
from gapsight.checks.sweep.series import Changed, Source
from gapsight.core.answer import Answer
from gapsight.core.claim import Assessment, Claim
from gapsight.core.sample import Sample
from gapsight.engine import Case, Oracle, Plan, worst_points
from gapsight.expectations import Expectation, NothingToFollow, Unchanged
from gapsight.models import Model


@dataclass(frozen=True, kw_only=True)
class _Claims(Claim):
    parts: Sequence[Claim]


class _AllObjects(Expectation):
    """An image is scored as a whole, so one search goes after all its objects at once."""

    each: Expectation

    spatial: ClassVar[bool] = True

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        parts = self.each.claims(model, unchanged)
        return [_Claims("keeps an object", torch.empty(0), parts=parts)]

    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        rows = []
        for row, (output, claim) in enumerate(zip(outputs, claims, strict=True)):
            assert isinstance(claim, _Claims)
            count = len(claim.parts)
            moved = None if motion is None else motion[row].expand(count, 3, 3)
            each = self.each.assess(output.expand(count, *output.shape), claim.parts, moved)
            held = (each.margin >= 0).sum()
            # Fewer objects first. Among equals, the weakest that are left are worth most.
            loss = held + F.softplus(each.loss).log1p().mean() / 4
            rows.append(torch.stack([each.margin.amax(), loss, held / count]))
        margin, loss, score = torch.stack(rows).unbind(1)
        return Assessment(margin.detach(), loss, score.detach())

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        assert isinstance(claim, _Claims)
        return self.each.answer(model, sample, output, claim.parts[0])


class WorstCases:
    """The searches on one block of images."""

    def __init__(
        self,
        expect: Expectation,
        sources: Sequence[Source],
        outputs: Sequence[Tensor],
        work: Workspace,
    ) -> None:
        expect = _AllObjects(each=expect) if expect.spatial else expect
        fused = work.fused_model() if work.fused_model else None
        self._oracle = Oracle(work.model, expect, work.batch_size, fused)
        self._cases: list[tuple[int, Case]] = []
        self.blind: set[str] = set()
        """The samples on which a search had nothing to follow."""
        for row, (one, output) in enumerate(zip(sources, outputs, strict=True)):
            try:
                claims = expect.claims(work.model, Unchanged(one.sample, one.region, output))
            except NothingToFollow:
                continue
            for claim in claims:
                case = Case(one.sample, one.region, claim, one.seed(0), one.sample.stem)
                self._cases.append((row, case))

    def search(self, plan: Plan, rows: set[int]) -> list[tuple[int, Changed]]:
        """The worst pictures of those of `rows` that have anything to lose."""
        chosen = [(row, case) for row, case in self._cases if row in rows]
        if not chosen:
            return []
        evaluator = plan.evaluator([case for _, case in chosen], self._oracle)
        searched = plan.explore(evaluator, "broken")
        for (_, case), one in zip(chosen, searched, strict=True):
            if one.obstacle and one.altered:
                self.blind.add(case.sample.id)
        points = worst_points(searched)
        pictures = zip(points, evaluator.pictures(points.items()), strict=True)
        return [(chosen[at][0], Changed(one.image, one.motion)) for at, one in pictures]
