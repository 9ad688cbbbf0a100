"""Against the outputs of Xplique 2.0.2 on a small seeded network.

Every expected figure here is a published one: an output of Xplique's released code (not a table of
a paper), read from the reference data. None comes from gapsight. No other test of `explain` or of
the stability check holds such figures.
"""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from gapsight import explain

EXPLAINERS = {
    "saliency": explain.Saliency,
    "gradient_input": explain.GradientInput,
    "integrated_gradients": lambda net: explain.IntegratedGradients(
        net, steps=50, baseline_value=0
    ),
    "gradcam": explain.GradCAM,
    "occlusion": lambda net: explain.Occlusion(
        net, patch_size=3, patch_stride=3, occlusion_value=0
    ),
}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(3, 6, 3, padding=1), nn.Conv2d(6, 8, 3, padding=1)
        self.fc = nn.Linear(288, 5)

    def forward(self, x):
        return self.fc(self.conv2(F.avg_pool2d(self.conv1(x).tanh(), 2)).tanh().view(len(x), -1))


@pytest.fixture(scope="module")
def known(reference_data):
    return dict(np.load(reference_data / "xplique" / "reference.npz"))


@pytest.fixture(scope="module")
def net(known):
    net = Net()
    net.load_state_dict({name: torch.from_numpy(known[name]) for name in net.state_dict()})
    return net


def assert_matches(found, wanted):
    assert np.shape(found) == wanted.shape
    assert np.abs(found - wanted).max() <= 1e-4 * np.abs(wanted).max()


@pytest.mark.parametrize("method", EXPLAINERS)
def test_maps(known, net, method):
    maps = EXPLAINERS[method](net)(known["inputs"], known["targets"])
    assert_matches(maps, known[f"expl_{method}"])


@pytest.mark.parametrize("method", ["saliency", "gradient_input"])
def test_maps_with_their_channels(known, net, method):
    maps = EXPLAINERS[method](net, reducer=None)(known["inputs"], known["targets"])
    assert_matches(maps, known[f"expl_{method}_noreduce"])


@pytest.mark.parametrize("distance", ["l1", "l2"])
@pytest.mark.parametrize("method", EXPLAINERS)
def test_stability(known, net, method, distance):
    metric = explain.AverageStability(
        net, known["inputs"], known["targets"], distance=distance, noise=known["noise"]
    )
    explainer = EXPLAINERS[method](net)
    assert_matches(metric.evaluate(explainer), known[f"stability_{distance}_{method}"])
    assert_matches(metric.details(explainer).distances, known[f"distances_{distance}_{method}"])


@pytest.mark.parametrize("metric", [explain.Deletion, explain.Insertion])
@pytest.mark.parametrize("activation", [None, "softmax"])
@pytest.mark.parametrize("method", ["saliency", "gradient_input"])
def test_deletion_and_insertion(known, net, metric, activation, method):
    key = f"{metric.__name__.lower()}_{activation or 'logit'}_{method}"
    measure = metric(net, known["inputs"], known["targets"], steps=10, activation=activation)
    assert_matches(measure.evaluate(EXPLAINERS[method](net)), known[key])
    details = measure.details(known[f"expl_{method}"])
    assert_matches(details.curves.mean(0), known[f"{key}_curve"])
    assert details.cuts.tolist() == known["causal_steps"].tolist()
