import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from gapsight.search.smoothing import SmoothGradients

MAPS = torch.randn(2, 3, 6, 10, generator=torch.Generator().manual_seed(0))


def passed(layer):
    """The output, and the gradient of its sum."""
    maps = MAPS.clone().requires_grad_()
    output = layer(maps * 1)
    return output, torch.autograd.grad(output.sum(), maps)[0]


@pytest.mark.parametrize(
    "relu",
    [
        torch.nn.ReLU(),
        torch.nn.ReLU(inplace=True),
        torch.relu,
        lambda maps: checkpoint(torch.relu, maps, use_reentrant=False),
    ],
)
def test_a_relu_keeps_its_output_and_takes_the_slope_of_a_softplus(relu):
    with SmoothGradients():
        output, slope = passed(relu)
    width = MAPS.std((2, 3), correction=0, keepdim=True) / 4
    assert torch.equal(output, MAPS.relu())
    torch.testing.assert_close(slope, passed(lambda maps: F.softplus(maps / width) * width)[1])


@pytest.mark.parametrize("window", [(2,), (3, 1, 0), ((2, 3), (1, 2))])
def test_a_max_pool_keeps_its_output_and_shares_its_gradient(window):
    with SmoothGradients():
        output, slope = passed(lambda maps: F.max_pool2d(maps, *window))
    exact, averaged = (passed(lambda x, f=f: f(x, *window)) for f in (F.max_pool2d, F.avg_pool2d))
    assert torch.equal(output, exact[0])
    torch.testing.assert_close(slope, 0.4 * exact[1] + 0.6 * averaged[1])
