import pytest
import torch

from gapsight.core.space import Range, Space
from gapsight.search import BIM, CMA, Gradient, Grid, Random, Square
from support.landscape import Landscape


def test_gradient_escapes_the_dip_that_traps_bim():
    def two_dips(rows, x):
        return (
            0.5
            - 0.3 * torch.exp(-((x[:, 0] - 0.1) ** 2) * 50)
            - torch.exp(-((x[:, 0] + 0.8) ** 2) * 200)
        )

    line = Space.of(x=Range(-1, 1, unchanged=0))
    assert not Landscape(line, two_dips).searched(BIM(steps=40)).histories[0].worst.broken
    for history in Landscape(line, two_dips).searched(Gradient(steps=40)).histories:
        assert history.worst.loss == pytest.approx(-0.5, abs=0.02)


def test_the_decaying_step_settles_closer_than_a_fixed_one():
    pit = torch.rand(200, generator=torch.Generator().manual_seed(0)) - 0.5
    space = Space.of(x=Range(-1, 1, unchanged=0, shape=(200,)))

    def lowest(search):
        landscape = Landscape(space, lambda rows, x: (x - pit).square().sum(1))
        return landscape.searched(search).histories[0].worst.loss

    assert lowest(Gradient(steps=20)) < lowest(BIM(steps=20)) / 10


def test_a_plateau_ends_the_search_before_its_budget():
    space = Space.of(x=Range(-1, 1, unchanged=0, shape=(100,)))
    history = Landscape(space, lambda rows, x: x.sum(1)).searched(Gradient(steps=1000)).histories[0]
    assert (history.stopped, history.worst.loss) == ("plateau", -100)
    assert history.queries < 100


def test_a_grid_takes_in_the_bounds_and_every_choice():
    space = Space.of(x=Range(-1, 1, unchanged=0), pick=Range.choice(3))
    landscape = Landscape(space, lambda rows, x: x[:, 0], seeds=[0])
    landscape.searched(Grid(steps=16))
    seen = {(point[0].item(), point[1].round().item()) for _, point in landscape.seen}
    assert seen == {(x, pick) for x in (-1, -0.5, 0, 0.5, 1) for pick in (0, 1, 2)}


def test_cma_beats_random_draws_in_a_dozen_dimensions():
    pit = torch.linspace(-1, 1, 12)
    space = Space.of(x=Range(-1, 1, unchanged=0, shape=(12,)), fixed=Range.presence())

    def lowest(search):
        landscape = Landscape(space, lambda rows, x: (x[:, :12] - pit).square().sum(1) * x[:, 12])
        return [history.worst.loss for history in landscape.searched(search).histories]

    assert max(lowest(CMA(steps=400))) < min(lowest(Random(steps=400))) / 3


def test_squares_find_a_coarse_pattern_that_random_draws_miss():
    signs = torch.ones(3, 12, 18)
    signs[0, :6], signs[2, :, 9:] = -1, -1
    space = Space.of(
        delta=Range(-1, 1, unchanged=0, shape=(3, 12, 18)), turn=Range(0, 1, unchanged=0)
    )

    def searched(search):
        landscape = Landscape(
            space, lambda rows, x: 1.5 - x[:, :-1] @ signs.flatten() / 648 - x[:, -1]
        )
        histories = landscape.searched(search).histories
        assert all(point.abs().max() <= 1 for _, point in landscape.seen)
        return [history.worst.broken for history in histories]

    assert searched(Square(steps=200)) == [True] * 3
    assert searched(Random(steps=200)) == [False] * 3


def test_wide_points_take_the_same_steps_as_narrow_ones(monkeypatch):
    pits = torch.rand(3, 200, generator=torch.Generator().manual_seed(0)) - 0.5
    space = Space.of(x=Range(-1, 1, unchanged=0, shape=(200,)))

    def worst():
        landscape = Landscape(space, lambda rows, x: (x - pits[rows]).square().sum(1))
        return [history.worst_point for history in landscape.searched(Gradient(steps=6)).histories]

    together = worst()
    monkeypatch.setattr("gapsight.core.problem.WIDE", 10)
    torch.testing.assert_close(worst(), together)
