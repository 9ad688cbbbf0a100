import pytest
import torch
from torch import nn

import planted
from support.small import flat_images, run_check, verdicts

YELLOW, RADIUS = (0.85, 0.85, 0.15), 0.15


class OneShade(nn.Module):
    """Class 1 if the middle of the image lies within `RADIUS` of a vivid yellow.

    That takes a hue within 13° of 60°, and about one uniform repaint in 300 hits it.
    """

    def forward(self, images):
        colour = images[..., 10:14, 14:18].mean((2, 3))
        return 20 * (RADIUS - (colour - torch.tensor(YELLOW)).norm(dim=1))


def test_hue_tells_a_colour_shortcut_from_a_clean_twin():
    test = planted.draw(100, "colour", seed=2).data()

    def gap_rate(network):
        rate = run_check(network, test, change="hue")[0].gap_rate
        assert rate.total >= 80
        return rate.value

    assert gap_rate(planted.shortcut_model("colour", seed=0)) >= 0.9
    assert gap_rate(planted.twin(seed=0)) <= 0.1


@pytest.mark.parametrize("gradients", [True, False])
def test_a_shortcut_that_random_draws_miss_is_found_and_sturdy(gradients):
    colours = [(0.7, 0.2, 0.2), (0.2, 0.6, 0.3), (0.2, 0.3, 0.8), (0.5, 0.5, 0.5), (0.2, 0.1, 0.1)]
    images = torch.cat([flat_images(colour, 1, 24, 32) for colour in colours])
    model = OneShade() if gradients else OneShade().forward
    check = {"change": "repaint", "region": {"kind": "box", "box": [6, 2, 26, 22]}}

    evidence = {"shrink": False, "control": False}
    result, _ = run_check(model, images, search={"steps": 256}, evidence=evidence, **check)
    assert [finding.grade for finding in result.findings] == ["sturdy"] * 5
    assert [f.parameters["hue"] for f in result.findings] == pytest.approx([60] * 5, abs=13)
    assert verdicts(run_check(model, images, search="random", **check)[0]).count("gap") <= 2
