from dataclasses import replace

import pytest
import torch
from torch import nn

import gapsight as gs
from gapsight.core.space import Range, Space
from gapsight.data.png import write_png
from gapsight.search import Guided, Random
from support.landscape import Landscape
from support.small import flat_images, run_check, verdicts


def channel_means():
    """Its first three neurons are the means of red, green and blue; so are its classes."""
    network = nn.Sequential(nn.Conv2d(3, 3, 1, bias=False), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    network[0].weight.data = 10 * torch.eye(3).view(3, 3, 1, 1)
    return network


def reddish(count=6):
    return torch.cat(
        [flat_images([0.6 + 0.02 * k, 0.3, 0.2 + 0.01 * k], 1, 4, 6) for k in range(count)]
    )


def test_a_gap_names_the_corner_cases_that_it_reached():
    result, _ = run_check(channel_means(), reddish(), change="hue", search="guided")
    assert verdicts(result) == ["gap"] * 6
    for finding in result.findings:
        # Red falls below all that the data showed, and the winning channel rises above it.
        assert {"0[0] below", f"0[{finding.after.answer.label}] above"} <= set(
            finding.reach.corners
        )
        assert finding.queries == 64


def test_results_depend_on_neither_order_nor_batch_size(tmp_path):
    for number, image in enumerate(reddish()):
        write_png(tmp_path / f"all/{number}.png", image)
    search = {"kind": "guided", "criterion": {"kind": "kmnc", "k": 50}, "steps": 30}
    whole, _ = run_check(channel_means(), tmp_path / "all", change="lighting", search=search)
    # The same baseline, with other neighbours in the batch and in another position.
    some, _ = run_check(
        channel_means(), tmp_path / "all", change="lighting", search=search, samples=3, batch_size=1
    )
    by_sample = {finding.sample: finding.parameters for finding in whole.findings}
    assert len(some.findings) == 3
    assert all(finding.parameters == by_sample[finding.sample] for finding in some.findings)


class Bands(Landscape):
    """Each band of a point's mean is a cell. Random draws crowd into the middle ones."""

    def __init__(self):
        super().__init__(Space.of(x=Range(-1, 1, 0, shape=(24,))), lambda rows, x: x.mean(1) + 2)
        self.cells = set()

    def __call__(self, rows, points):
        gains = []
        for cell in zip(rows.tolist(), (points.mean(1) * 40).floor().tolist(), strict=True):
            gains.append(int(cell not in self.cells))
            self.cells.add(cell)
        return replace(super().__call__(rows, points), novelty=torch.tensor(gains))


def test_guidance_reaches_more_cells_than_random_draws_and_stays_in_bounds():
    guided, random = Bands(), Bands()
    guided.searched(Guided(steps=300))
    random.searched(Random(steps=300))
    assert len(guided.cells) > 1.25 * len(random.cells)
    assert all(point.abs().max() <= 1 for _, point in guided.seen)


def test_surprise_cannot_guide():
    with pytest.raises(ValueError, match="Surprise cannot guide"):
        Guided(criterion="dsa")


def test_a_black_box_is_refused_before_any_work(tmp_path):
    with pytest.raises(gs.InputError, match="activations"):
        run_check(
            channel_means().forward, reddish(), tmp_path / "out", change="hue", search="guided"
        )
    assert not (tmp_path / "out").exists()
