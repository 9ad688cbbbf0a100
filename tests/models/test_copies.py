"""Ordinary modules that `copy.deepcopy` refuses, or copies wrongly."""

import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import gapsight as gs
from gapsight.models.moving import copy_of
from support.small import noise_images, small_cnn


class KeepsFeatures(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = small_cnn()

    def forward(self, images):
        self.kept = {"features": [self.body[:3](images)]}
        return self.body[3:](self.kept["features"][0])


def pruned():
    network = small_cnn()
    prune.l1_unstructured(network[0], "weight", 0.3)
    return network


def scripted():
    return torch.jit.script(small_cnn())


pytestmark = [
    pytest.mark.parametrize("build", [KeepsFeatures, pruned, scripted]),
    pytest.mark.filterwarnings("ignore:.*torch.jit.script"),
]


def test_a_copy_answers_alike_and_has_weights_of_its_own(build):
    network, images = build().eval(), noise_images()
    next(network.parameters()).requires_grad_(False)
    wanted = network(images)
    twin = copy_of(network)
    found = twin(images)
    found.sum().backward()
    assert torch.equal(found, wanted)
    assert all(weight.grad is None for weight in network.parameters())
    assert [w.grad is None for w in twin.parameters()] == [True] + [False] * 5


def test_it_gets_the_sanity_check_and_is_retrained(build, tmp_path):
    network, images = build().eval(), noise_images()
    network(images)
    checks = [gs.Stability(name="maps", nb_samples=2), gs.Invariance(name="hue", change="hue")]
    suite = gs.Suite(model=network, data=gs.load_data(images), checks=checks)
    assert gs.run(suite.only("maps"))["maps"].scores[0].sanity < 0.9
    report = gs.retrain(suite, tmp_path, epochs=1, steps=2, learning_rate=1e-3, probes=False)
    assert report.queries > 0
