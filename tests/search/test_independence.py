"""A row's search does not depend on the rows beside it."""

import torch

from gapsight.core.space import Bounds, Range, Space
from gapsight.search import Gradient, Random
from support.landscape import Landscape

SMALL, LARGE = (Space.of(delta=Range(-1, 1, 0, shape=(3, 6, width))) for width in (9, 600))


def landscape_of(spaces, loss, seeds):
    landscape = Landscape(spaces[0], loss, seeds)
    parts = [space.bounds(1, torch.device("cpu")) for space in spaces]
    landscape.spaces = spaces
    landscape.bounds = Bounds.gather(parts, [[row] for row in range(len(spaces))])
    return landscape


def test_random_draws_stop_alike_beside_an_image_of_another_size():
    def last_trail(*spaces):
        landscape = landscape_of(spaces, lambda rows, x: x[:, 0], [7] * len(spaces))
        return landscape.searched(Random(until="broken")).histories[-1]

    for own, other in ((SMALL, LARGE), (LARGE, SMALL)):
        alone, beside = last_trail(own), last_trail(other, own)
        assert (beside.queries, beside.worst) == (alone.queries, alone.worst)


def test_a_goal_that_a_restart_reaches_is_not_put_down_to_dead_gradients():
    def third_start_breaks(rows, points):
        return points.sum(1) * 0 + (-1 if len(landscape.seen) == 3 else 1)

    landscape = Landscape(SMALL, third_start_breaks, seeds=[1])
    assert landscape.searched(Gradient(until="broken")).histories[0].stopped == "goal"
