"""The points of a change's space that show how far it can go."""

import torch
from torch import Tensor

from gapsight.core.streams import stream
from gapsight.engine import ChangeEvaluator

_MOST_ALONE = 8
_OF_MANNERS = 4
_MIXED = 2
"""Beside 0 for the lower bound and 1 for the upper: each number at either, by chance."""


def extremes(evaluator: ChangeEvaluator, row: int) -> Tensor:
    """(M, D) points: each amount alone at each of its bounds, then all of them at once.

    What sets only the manner, such as a colour or a direction, takes several values.
    """
    space, bounds = evaluator.spaces[row], evaluator.bounds
    lower, upper, unchanged = bounds.lower[row], bounds.upper[row], bounds.unchanged[row]
    generator = stream(evaluator.seeds[row], "preview")
    places = [(space.ranges[name], place) for name, place in space.slices().items()]
    amounts = [(one, place) for one, place in places if not one.idle and one.count != 1]
    manners = [(one, place) for one, place in places if one.idle]

    def point(ends: dict[int, int], turn: int = 0) -> Tensor:
        made = unchanged.clamp(lower, upper)
        for one, place in manners:
            shares = torch.rand(one.size, generator=generator)
            if one.size == 1 and (one.whole or one.circular):
                shares[0] = (turn % _OF_MANNERS + 0.5) / _OF_MANNERS
            made[place] = lower[place].lerp(upper[place], shares.to(made))
        for number, end in ends.items():
            one, place = amounts[number]
            shares = torch.full((one.size,), float(end))
            if end == _MIXED:
                shares = torch.rand(one.size, generator=generator).round()
            elif one.circular:  # Its two bounds are one and the same.
                shares = shares * 2 / 3 + 1 / 6
            made[place] = lower[place].lerp(upper[place], shares.to(made))
        return made

    ends = [
        [
            end
            for end, bound in enumerate((lower, upper))
            if not bound[place].equal(unchanged[place])
        ]
        + [_MIXED] * (one.size > 1)
        for one, place in amounts
    ]
    settings = [{number: end} for number, own in enumerate(ends) for end in own][:_MOST_ALONE]
    if len(amounts) > 1:
        settings += [{k: own[side] for k, own in enumerate(ends) if own} for side in (0, -1)]
    settings = settings or [{}]
    if manners and len(settings) < _OF_MANNERS:
        settings = (settings * _OF_MANNERS)[:_OF_MANNERS]
    points = [point(setting, turn) for turn, setting in enumerate(settings)]
    if len(amounts) == 1 and amounts[0][0].circular:
        points.append(points[0].clone())
        points[-1][amounts[0][1]] = upper[amounts[0][1]]
    return torch.stack(points)
