"""Shrink failing points toward "no change", keeping only what still fails."""

import torch
from torch import Tensor

from gapsight.core.problem import SLACK
from gapsight.core.space import Space
from gapsight.engine.evaluation import ChangeEvaluator

_OVERALL_HALVINGS = 7
_OWN_HALVINGS = 4


def amounts(evaluator: ChangeEvaluator, rows: Tensor) -> list[Tensor]:
    """For each range that sets an amount, which numbers of each row's point belong to it."""
    width, masks = evaluator.bounds.lower.shape[1], {}
    for position, row in enumerate(rows.tolist()):
        space = evaluator.spaces[row]
        for name, place in space.slices().items():
            if not space.ranges[name].idle:
                if name not in masks:
                    masks[name] = torch.zeros(len(rows), width, dtype=torch.bool)
                masks[name][position, place] = True
    return [mask.to(evaluator.bounds.lower.device) for mask in masks.values()]


def size_of(evaluator: ChangeEvaluator, row: int, points: Tensor) -> Tensor:
    """How far one row's points are from "no change", each amount measured by its own reach."""
    bounds = evaluator.bounds
    unchanged = bounds.unchanged[row]
    reach = (bounds.upper[row] - unchanged).maximum(unchanged - bounds.lower[row]).clamp(min=1e-9)
    shares = ((points - unchanged) / reach).abs()
    parts = [shares[:, mask[0]].mean(1) for mask in amounts(evaluator, torch.tensor([row]))]
    return sum(parts, points.new_zeros(len(points)))


def most_tries(space: Space) -> int:
    """The most images that `shrink` tries for one point."""
    count = sum(not one.idle for one in space.ranges.values())
    return _OVERALL_HALVINGS + (count * (1 + _OWN_HALVINGS) if count > 1 else 0)


def shrink(evaluator: ChangeEvaluator, rows: Tensor, points: Tensor) -> Tensor:
    """Drop each amount that is not needed, scale the rest together, then each on its own."""
    masks = amounts(evaluator, rows)
    if not masks:
        return points
    unchanged = evaluator.bounds.unchanged[rows]
    if len(masks) > 1:
        for mask in masks:
            dropped = unchanged.where(mask, points)
            points = dropped.where(_fails(evaluator, rows, dropped, points)[:, None], points)
    points = _bisect(evaluator, rows, points, torch.stack(masks).any(0), _OVERALL_HALVINGS)
    for mask in masks if len(masks) > 1 else ():
        points = _bisect(evaluator, rows, points, mask, _OWN_HALVINGS)
    return points


def _bisect(
    evaluator: ChangeEvaluator, rows: Tensor, points: Tensor, mask: Tensor, times: int
) -> Tensor:
    holding = evaluator.bounds.unchanged[rows].where(mask, points)
    for _ in range(times):
        middle = holding.lerp(points, 0.5)
        fails = _fails(evaluator, rows, middle, points)[:, None]
        points, holding = middle.where(fails, points), holding.where(fails, middle)
    return points


def _fails(evaluator: ChangeEvaluator, rows: Tensor, points: Tensor, failing: Tensor) -> Tensor:
    """Which points fail. Those equal to the known `failing` ones are not tried again."""
    fails = torch.ones(len(rows), dtype=torch.bool, device=points.device)
    new = (points != failing).any(1).nonzero()[:, 0].cpu()
    with torch.no_grad():
        for batch in new.split(evaluator.batch_size) if len(new) else ():
            fails[batch] = evaluator(rows[batch], points[batch]).margin < -SLACK
    return fails
