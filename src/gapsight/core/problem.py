"""All that a search sees: a space, and a batched, counted way to evaluate points in it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import torch
from torch import Tensor

from gapsight.core.claim import Assessment, Claim
from gapsight.core.history import History, Query, Stop
from gapsight.core.space import Bounds, Space
from gapsight.core.streams import stream

Until = Literal["broken"] | float | None

Objective = Callable[[Tensor, Assessment], Tensor]
"""Takes a batch's positions among the evaluated rows, and its assessment. Gives (M,) or (M, J)."""

# A goal is passed by this much, so that rounding at another batch size cannot undo it.
SLACK = 2e-4
WIDE = 10_000
"""A point with more numbers than this is best handled on its own."""
_FEW = 0.4

Place = tuple[slice | Tensor, slice]


class Evaluator(Protocol):
    """Turns points into assessed outputs. Each row is one sample, or one object in it."""

    claims: Sequence[Claim]
    seeds: Sequence[int]
    spaces: Sequence[Space]
    bounds: Bounds
    batch_size: int
    repeatable: bool
    """Whether trying a point again gives the same result, and changes nothing."""

    def __call__(self, rows: Tensor, points: Tensor) -> Assessment: ...


@dataclass(frozen=True)
class Evaluation:
    loss: Tensor
    """(M,), and infinite where the output was unusable."""
    broken: Tensor
    margin: Tensor
    logits: Tensor | None
    novelty: Tensor | None
    gradient: Tensor | None
    """(M, D), or (M, J, D) for J objectives. Zero where it is not finite or not needed."""


class Problem:
    """Keeps each row's budget and worst point, and stops each row on its own.

    `rows` are CPU index tensors and may repeat; `points` are (M, D) on the bounds' device.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        budget: int,
        until: Until = None,
        on_progress: Callable[[float], None] | None = None,
    ) -> None:
        self.spaces, self.bounds, self.claims = evaluator.spaces, evaluator.bounds, evaluator.claims
        self.budget, self.until = budget, until
        self.histories = [History() for _ in evaluator.claims]
        self.keeps_worst = True
        """A search that prefers some other point turns this off, and calls `keep`."""
        self._evaluator, self._on_progress = evaluator, on_progress
        self._latest: list[Query | None] = [None] * len(self.histories)

    def __len__(self) -> int:
        return len(self.histories)

    @cached_property
    def streams(self) -> list[torch.Generator]:
        """Each row's own random stream."""
        return [stream(seed, "search") for seed in self._evaluator.seeds]

    def active(self, rows: Tensor | None = None) -> Tensor:
        """The rows, of those given or of all, that have not stopped."""
        among = range(len(self)) if rows is None else rows.tolist()
        return torch.tensor([r for r in among if not self.histories[r].stopped], dtype=torch.long)

    def remaining(self, row: int) -> int:
        history = self.histories[row]
        return 0 if history.stopped else self.budget - history.queries

    def stop(self, rows: Tensor, reason: Stop) -> None:
        """End the search for those of `rows` that are still active."""
        for row in self.active(rows).tolist():
            self.histories[row].stopped = reason

    def resume(self, reason: Stop, budget: int) -> None:
        """Reopen the rows that stopped for `reason`, for another search to take over."""
        self.budget = budget
        for history in self.histories:
            if history.stopped == reason and history.queries < budget:
                history.stopped, history.resumed = None, True

    def keep(self, rows: Tensor, points: Tensor) -> None:
        """Make the points just evaluated for these distinct rows their results."""
        for row, point in zip(rows.tolist(), points, strict=True):
            if (tried := self._latest[row]) is not None:
                self.histories[row].keep(tried, point.detach())

    def draw(self, rows: Tensor) -> Tensor:
        """A uniform point for each of `rows`, from that row's own stream."""
        shares = torch.zeros(len(rows), self.bounds.lower.shape[1])
        for share, row in zip(shares, rows.tolist(), strict=True):
            share[: self.spaces[row].size].uniform_(generator=self.streams[row])
        return self.bounds.at(rows, shares)

    def pieces(self, rows: Tensor) -> Iterator[tuple[Place, Place]]:
        """Places in the points of `rows`, each with the same place in the bounds.

        Wide points go one at a time and without their padding, which keeps them in the cache.
        """
        if self.bounds.lower.shape[1] <= WIDE:
            yield (slice(None), slice(None)), (rows, slice(None))
            return
        for position, row in enumerate(rows.tolist()):
            used = slice(self.spaces[row].size)
            yield (slice(position, position + 1), used), (slice(row, row + 1), used)

    def start(
        self, rows: Tensor, *, gradient: bool = False, objective: Objective | None = None
    ) -> tuple[Tensor, Evaluation]:
        """The points nearest to "no change", evaluated. An unchanged image costs no query."""
        bounds, counted = self.bounds, False
        points = bounds.unchanged[rows]
        for own, place in self.pieces(rows):
            points[own].clamp_(bounds.lower[place], bounds.upper[place])
            counted |= not torch.equal(points[own], bounds.unchanged[place])
        return points, self._evaluate(rows, points, gradient, objective, counted=counted)

    def evaluate(
        self,
        rows: Tensor,
        points: Tensor,
        *,
        gradient: bool = False,
        objective: Objective | None = None,
    ) -> Evaluation:
        """Try points that lie within the bounds. `objective` replaces the loss in the gradient."""
        return self._evaluate(rows, points, gradient, objective, counted=True)

    def _evaluate(
        self,
        rows: Tensor,
        points: Tensor,
        gradient: bool,
        objective: Objective | None,
        *,
        counted: bool,
    ) -> Evaluation:
        parts, slopes = [], []
        for positions in torch.arange(len(rows)).split(self._evaluator.batch_size):
            place = slice(int(positions[0]), int(positions[-1]) + 1)
            batch = points[place].detach().requires_grad_(gradient)
            with torch.set_grad_enabled(gradient):
                assessed = self._evaluator(rows[place], batch)
                aim = objective(positions, assessed) if objective else assessed.loss
            parts.append(assessed.detach())
            if counted:
                self._record(rows[place].tolist(), batch.detach(), parts[-1])
            if gradient:
                going = torch.isin(rows[place], self.active(rows[place]))
                few = 0 < going.float().mean() < _FEW and objective is None
                if few and self._evaluator.repeatable:
                    del assessed, aim
                    slopes.append(self._slope_of_some(rows[place], batch, going))
                else:
                    slopes.append(_slope(aim, batch, needed=bool(going.any())))
        if self._on_progress:
            spent = (
                1 if history.stopped else history.queries / self.budget
                for history in self.histories
            )
            self._on_progress(sum(spent) / len(self))
        whole = Assessment.join(parts)
        usable = whole.loss.isfinite() & whole.margin.isfinite()
        return Evaluation(
            loss=whole.loss.where(usable, torch.inf),
            broken=usable & (whole.margin < 0),
            margin=whole.margin,
            logits=whole.logits,
            novelty=whole.novelty,
            gradient=None if not gradient else slopes[0] if len(slopes) == 1 else torch.cat(slopes),
        )

    def _slope_of_some(self, rows: Tensor, points: Tensor, going: Tensor) -> Tensor:
        """A second pass for the few rows that go on costs less than a backward pass for all."""
        some, slope = points.detach()[going].requires_grad_(), torch.zeros_like(points)
        with torch.enable_grad():
            slope[going] = _slope(self._evaluator(rows[going], some).loss, some, needed=True)
        return slope

    def _record(self, rows: list[int], points: Tensor, assessed: Assessment) -> None:
        columns = assessed.loss, assessed.margin, assessed.score, assessed.target_score
        # In one piece, since each transfer from a GPU waits for it.
        table = torch.stack([column for column in columns if column is not None], 1).tolist()
        for position, (row, values) in enumerate(zip(rows, table, strict=True)):
            history = self.histories[row]
            if history.queries >= self.budget:
                raise RuntimeError("The search overspent. Ask problem.remaining(row) first.")
            tried = self._latest[row] = history.note(*values)
            if tried is not None:
                if self.keeps_worst and tried.is_worse_than(history.worst):
                    history.keep(tried, points[position])
                if self._reaches_goal(tried):
                    history.stopped = "goal"
            if history.queries == self.budget and not history.stopped:
                history.stopped = "budget"

    def _reaches_goal(self, tried: Query) -> bool:
        if self.until is None:
            return False
        if self.until == "broken":
            return tried.margin < -SLACK
        return (tried.target_score or 0) >= min(self.until + SLACK, (self.until + 1) / 2)


def _slope(aim: Tensor, points: Tensor, *, needed: bool) -> Tensor:
    if not (needed and aim.requires_grad):
        return points.new_zeros(*aim.shape, points.shape[1])
    picks = torch.eye(aim[0].numel(), device=aim.device)
    slopes = [
        torch.autograd.grad(
            aim,
            points,
            pick.expand_as(aim),
            retain_graph=number < len(picks),
            materialize_grads=True,
        )[0]
        .contiguous()
        .nan_to_num_(0, 0, 0)
        for number, pick in enumerate(picks, 1)
    ]
    return slopes[0] if aim.ndim == 1 else torch.stack(slopes, dim=1)
