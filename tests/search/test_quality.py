import pytest
import torch

from gapsight.core.space import Range, Space
from gapsight.search import BIM, Gradient, Grid
from support.landscape import Landscape


def test_gradient_escapes_the_dip_that_traps_bim():
    def two_dips(rows, x):
        return (
            0.5
            - 0.3 * torch.exp(-((x[:, 0] - 0.1) ** 2) * 50)
            - torch.exp(-((x[:, 0] + 0.8) ** 2) * 200)
        )

    line = Space.of(x=Range(-1, 1, unchanged=0))
    assert not Landscape(line, two_dips).searched(BIM(steps=40)).trails[0].worst.broken
    for trail in Landscape(line, two_dips).searched(Gradient(steps=40)).trails:
        assert trail.worst.loss == pytest.approx(-0.5, abs=0.02)


def test_the_decaying_step_settles_closer_than_a_fixed_one():
    pit = torch.rand(200, generator=torch.Generator().manual_seed(0)) - 0.5
    space = Space.of(x=Range(-1, 1, unchanged=0, shape=(200,)))

    def lowest(search):
        landscape = Landscape(space, lambda rows, x: (x - pit).square().sum(1))
        return landscape.searched(search).trails[0].worst.loss

    assert lowest(Gradient(steps=20)) < lowest(BIM(steps=20)) / 10


def test_a_plateau_ends_the_search_before_its_budget():
    space = Space.of(x=Range(-1, 1, unchanged=0, shape=(100,)))
    trail = Landscape(space, lambda rows, x: x.sum(1)).searched(Gradient(steps=1000)).trails[0]
    assert (trail.stopped, trail.worst.loss) == ("plateau", -100)
    assert trail.queries < 100


def test_a_grid_takes_in_the_bounds_and_every_choice():
    space = Space.of(x=Range(-1, 1, unchanged=0), pick=Range.choice(3))
    landscape = Landscape(space, lambda rows, x: x[:, 0], seeds=[0])
    landscape.searched(Grid(steps=16))
    seen = {(point[0].item(), point[1].round().item()) for _, point in landscape.seen}
    assert seen == {(x, pick) for x in (-1, -0.5, 0, 0.5, 1) for pick in (0, 1, 2)}
