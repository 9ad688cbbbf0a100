import pytest
import torch

from gapsight.core.history import Query
from gapsight.core.problem import Problem
from gapsight.core.space import Range, Space
from support.landscape import Landscape

LINE = Space.of(x=Range(-1, 1, unchanged=0))


def test_rows_stop_on_their_own():
    problem = Problem(Landscape(LINE, lambda rows, x: x[:, 0]), budget=2, until="broken")
    problem.evaluate(torch.tensor([0, 1, 1]), torch.tensor([[-0.5], [0.3], [0.6]]))
    assert [history.stopped for history in problem.histories] == ["goal", "budget", None]
    assert problem.histories[1].worst_point.item() == pytest.approx(0.3)
    with pytest.raises(RuntimeError, match="overspent"):
        problem.evaluate(torch.tensor([1]), torch.zeros(1, 1))


def test_a_broken_image_outranks_a_lower_loss():
    broken, intact = Query(1, 5.0, -0.1, 0, None), Query(2, 1.0, 0.1, 0, None)
    assert broken.is_worse_than(intact)
    assert not intact.is_worse_than(broken)


def test_whole_numbers_are_drawn_evenly_ends_included():
    space = Space.of(pick=Range.choice(3))
    problem = Problem(Landscape(space, None), budget=1)
    drawn = space.unpack(problem.draw(torch.zeros(3000, dtype=torch.long)))["pick"]
    assert drawn.long().bincount().tolist() == pytest.approx([1000] * 3, abs=100)


def test_the_few_rows_that_go_on_get_their_own_gradient():
    landscape = Landscape(LINE, lambda rows, x: x[:, 0] * (rows + 1), seeds=range(5))
    landscape.repeatable = True
    problem = Problem(landscape, budget=9, until="broken")
    points = torch.tensor([[-0.5], [-0.5], [-0.5], [0.5], [-0.5]])
    assert problem.evaluate(torch.arange(5), points, gradient=True).gradient[3].item() == 4
    assert [history.queries for history in problem.histories] == [1] * 5
