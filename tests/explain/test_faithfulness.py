"""No figure here is published. The answers come from a plain reference, and from chance itself."""

from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import gapsight as gs
from gapsight.checks.stability.results import ExplainerScore, SampleScore
from gapsight.checks.stability.verdicts import judged, of_map
from gapsight.explain.faithfulness import HiddenParts
from support.explaining import SeesRed, red_spots, smooth_cnn, uniform


def hidden_parts(network, image, seed=0):
    model = gs.load_model(network, task="classification", outputs="logits")
    return HiddenParts.of(model, image, 0, 24, seed, 5)


def test_the_share_is_that_of_shifting_the_map_by_hand():
    net, image, heat = smooth_cnn(), uniform(1, 3, 8, 12), uniform(1, 1, 8, 12, seed=1)
    hidden = hidden_parts(net, image)
    masks = hidden.masks.bool()
    assert masks.sum(0).unique().tolist() == [12]
    with torch.no_grad():
        falls = net(image)[0, 0] - net(image.mean((2, 3), True).where(masks[:, None], image))[:, 0]
    found = [
        np.corrcoef((masks * heat[0, 0].flip(axes).roll(shift, (0, 1))).sum((1, 2)), falls)[0, 1]
        for axes in ((), (0,), (1,), (0, 1))
        for shift in product(range(8), range(12))
    ]
    wanted = (np.less(found, found[0]).sum() + 0.5) / len(found)
    assert hidden.faithfulness(heat) == pytest.approx(wanted)


@pytest.mark.parametrize("grain", [(2, 2), (4, 6), (20, 40)])
@pytest.mark.parametrize("power", [1, 8])
def test_a_random_map_beats_half_however_smooth_or_peaked_it_is(grain, power):
    # The spot must be as likely in a corner as in the middle, or a map could know of it.
    places = product(range(0, 20, 5), range(0, 40, 8))
    images = [red_spots(1)[0].roll(place, (1, 2)) for place in places]
    hidden = [hidden_parts(SeesRed(), image[None], seed) for seed, image in enumerate(images)]
    maps = F.interpolate(uniform(200, 1, *grain), (20, 40), mode="bilinear") ** power
    shares = [hidden[row % 20].faithfulness(heat[None]) for row, heat in enumerate(maps)]
    assert np.mean(shares) == pytest.approx(0.5, abs=0.07)
    assert np.mean([of_map(share) == "faithful" for share in shares]) < 0.1


def test_the_true_place_wins_whether_its_map_is_solid_or_speckled():
    for seed, image in enumerate(red_spots(4).split(1)):
        hidden, truth = hidden_parts(SeesRed(), image, seed), (image[:, :1] == 1).float()
        speckled = truth * (uniform(*truth.shape) < 0.5)
        assert min(hidden.faithfulness(truth), hidden.faithfulness(speckled)) > 0.95
        assert hidden.faithfulness(-truth) < 0.05
        assert hidden.faithfulness(1e-20 * truth) == hidden.faithfulness(5 + truth)


def test_nothing_is_judged_without_a_map_or_a_score_that_moves():
    flat, heat = torch.full((1, 3, 20, 40), 0.9), uniform(1, 1, 20, 40)
    assert hidden_parts(SeesRed(), flat).faithfulness(heat) is None
    assert hidden_parts(SeesRed(), red_spots(1)).faithfulness(heat * 0) is None
    assert (
        HiddenParts(torch.eye(4).view(4, 2, 2), torch.tensor([1, 2, 3, -torch.inf])).faithfulness(
            heat
        )
        is None
    )


@pytest.mark.parametrize(("count", "least_flagged"), [(8, 0.3), (50, 0.97)])
def test_a_random_explainer_is_hardly_ever_believed_and_is_flagged_given_images(
    count, least_flagged
):
    verdicts = [
        judged(
            ExplainerScore(
                explainer="random",
                value=0.1,
                samples=[SampleScore(sample="", faithfulness=share) for share in shares],
            )
        ).verdict
        for shares in uniform(300, count).tolist()
    ]
    assert verdicts.count("faithful") <= 0.015 * 300
    assert verdicts.count("unfaithful") >= least_flagged * 300
