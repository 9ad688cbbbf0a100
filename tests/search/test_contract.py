"""What every search of a plain loss must do."""

import pytest
import torch

from gapsight.core.space import Range, Space
from gapsight.search import Search
from support.landscape import Landscape

PLANE = Space.of(x=Range(-1, 1, unchanged=0), y=Range(-2, 1, unchanged=0))
PITS = torch.tensor([[0.6, -0.7], [-0.5, 0.4], [0.3, 0.6]])


@pytest.fixture(params=["bim", "cma", "gradient", "grid", "random"])
def kind(request):
    return request.param


def bowl(rows, points):
    return (points - PITS[rows]).square().sum(1) - 0.15


def test_it_finds_each_rows_own_pit_within_bounds_and_budget(kind):
    landscape = Landscape(PLANE, bowl)
    problem = landscape.searched(Search.parse({"kind": kind, "steps": 100}))
    for row, history in enumerate(problem.histories):
        points = torch.stack([point for seen, point in landscape.seen if seen == row])
        assert (points >= landscape.bounds.lower[row]).all()
        assert (points <= landscape.bounds.upper[row]).all()
        assert len(points) - 1 <= history.queries <= 100
        assert history.stopped
        assert history.worst.broken
        assert history.worst.loss == bowl(torch.tensor([row]), points).min()


def test_until_broken_ends_it_sooner(kind):
    def queries(**options):
        problem = Landscape(PLANE, bowl).searched(
            Search.parse({"kind": kind, "steps": 100, **options})
        )
        return sum(history.queries for history in problem.histories)

    assert queries(until="broken") < queries()


def test_a_row_does_not_depend_on_its_batch(kind):
    search = Search.parse({"kind": kind, "steps": 40})
    together = Landscape(PLANE, bowl).searched(search).histories[2]
    alone = Landscape(PLANE, lambda rows, x: bowl(rows + 2, x), seeds=[3], batch_size=3)
    history = alone.searched(search).histories[0]
    assert history.queries == together.queries
    torch.testing.assert_close(history.worst_point, together.worst_point)


@pytest.mark.parametrize("steps", [1, 2, 3, 5])
def test_the_smallest_budgets_are_kept(kind, steps):
    problem = Landscape(PLANE, bowl).searched(Search.parse({"kind": kind, "steps": steps}))
    assert all(1 <= history.queries <= steps for history in problem.histories)
