"""Coverage-guided mutation, in the manner of DeepTest and DeepHunter."""

from dataclasses import dataclass
from typing import Literal, Self

import torch
from pydantic import model_validator
from torch import Tensor

from gapsight.core.problem import Problem
from gapsight.core.spec import refuse_field
from gapsight.coverage import NBC, Criterion, Neurons, Weighted
from gapsight.coverage.profile_field import ProfileField
from gapsight.coverage.surprise import Surprise
from gapsight.search.base import Search

_ROUND = 4
_FRESH_DRAWS = 0.2
_SPREADS = (0.1, 0.25, 0.6)
_MOST_KEPT = 16


@dataclass
class _Kept:
    point: Tensor
    gain: float
    picked: int = 0

    @property
    def promise(self) -> float:
        return self.gain / (1 + self.picked)


class Guided(Search):
    """Keep and mutate the parameters that reach new cells of `criterion`.

    A cell is new if neither the suite's unchanged images nor this sample's earlier tries hit it.
    """

    kind: Literal["guided"] = "guided"
    criterion: Criterion = NBC()
    profile: ProfileField | None = None
    """The training images, or their saved profile. By default, the suite's own images."""
    neurons: Neurons = Weighted()

    @model_validator(mode="after")
    def _can_be_guided(self) -> Self:
        if self.robust:
            refuse_field(("robust",), "A guided search cannot also be robust. Remove this.", True)
        if isinstance(self.criterion, Surprise):
            refusal = "Surprise cannot guide a search. Use nbc or kmnc."
            refuse_field(("criterion",), refusal, self.criterion.kind)
        return self

    def run(self, problem: Problem) -> None:
        kept: list[list[_Kept]] = [[] for _ in range(len(problem))]
        while active := problem.active().tolist():
            rows = [row for row in active for _ in range(min(_ROUND, problem.remaining(row)))]
            points = torch.stack([_propose(problem, row, kept[row]) for row in rows])
            novelty = problem.evaluate(torch.tensor(rows), points).novelty
            gains = [0] * len(rows) if novelty is None else novelty.tolist()
            for row, point, gain in zip(rows, points, gains, strict=True):
                if gain > 0:
                    kept[row].append(_Kept(point.clone(), gain))
                    kept[row] = sorted(kept[row], key=lambda one: -one.promise)[:_MOST_KEPT]


def _propose(problem: Problem, row: int, kept: list[_Kept]) -> Tensor:
    """Parameters always apply to the original image, so no chain of mutations can drift."""
    generator, rows = problem.streams[row], torch.tensor([row])
    fresh, spread = torch.rand(2, generator=generator).tolist()
    if not kept or fresh < _FRESH_DRAWS:
        return problem.draw(rows)[0]
    weights = torch.tensor([one.promise**2 for one in kept])
    parent = kept[int(torch.multinomial(weights, 1, generator=generator))]
    parent.picked += 1
    noise = torch.zeros(len(parent.point))
    noise[: problem.spaces[row].size].normal_(
        0, _SPREADS[int(spread * len(_SPREADS))], generator=generator
    )
    span = problem.bounds.upper[row] - problem.bounds.lower[row]
    return problem.bounds.clamp(rows, (parent.point + noise.to(span) * span)[None])[0]
