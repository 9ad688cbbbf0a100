"""What holds for every explainer. No figure here is published."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import gapsight as gs
from gapsight import explain
from support.explaining import smooth_cnn, uniform

BUILDERS = {
    "saliency": explain.Saliency,
    "gradient_input": explain.GradientInput,
    "integrated_gradients": partial(explain.IntegratedGradients, steps=5),
    "smoothgrad": partial(explain.SmoothGrad, nb_samples=5, seed=1),
    "gradcam": explain.GradCAM,
    "named_gradcam": partial(explain.GradCAM, conv_layer="2"),
    "occlusion": partial(explain.Occlusion, patch_size=(4, 6), patch_stride=4),
    "lime": partial(explain.Lime, nb_samples=30, nb_segments=6, seed=1),
}
IMAGES, CLASSES = uniform(4, 3, 12, 18), [0, 3, 1, 4]


@pytest.fixture(params=BUILDERS)
def build(request):
    return BUILDERS[request.param]


def assert_close(found, wanted):
    assert float(wanted.abs().max()) > 0
    torch.testing.assert_close(found, wanted, rtol=0, atol=2e-4 * float(wanted.abs().max()))


def test_maps_keep_the_layout_and_kind_of_their_inputs(build):
    first = build(smooth_cnn())(IMAGES, CLASSES)
    last = build(smooth_cnn())(IMAGES.permute(0, 2, 3, 1).numpy(), np.eye(5)[CLASSES])
    assert first.shape == (4, 1, 12, 18)
    assert isinstance(last, np.ndarray)
    assert_close(torch.from_numpy(last).permute(0, 3, 1, 2), first)


@pytest.mark.parametrize("batch_size", [1, 3, None])
def test_the_batch_size_changes_nothing(build, batch_size):
    net = smooth_cnn()
    assert_close(build(net, batch_size=batch_size)(IMAGES, CLASSES), build(net)(IMAGES, CLASSES))


def test_a_loaded_model_gives_the_maps_of_its_module(build):
    net = smooth_cnn()
    assert_close(build(gs.load_model(net))(IMAGES), build(net)(IMAGES, net(IMAGES).argmax(1)))


def test_a_training_module_is_measured_in_eval_mode_and_left_as_found(build):
    net, images = smooth_cnn().train().requires_grad_(False), IMAGES.clone()
    state, random_state = copy.deepcopy(net.state_dict()), torch.get_rng_state()
    assert_close(build(net)(images, CLASSES), build(smooth_cnn())(IMAGES, CLASSES))
    assert all(module.training for module in net.modules())
    assert all(p.grad is None and not p.requires_grad for p in net.parameters())
    assert all(torch.equal(state[name], value) for name, value in net.state_dict().items())
    assert torch.equal(images, IMAGES)
    assert not images.requires_grad
    assert torch.equal(torch.get_rng_state(), random_state)


def test_it_works_inside_inference_mode(build):
    with torch.inference_mode():
        found = build(smooth_cnn())(IMAGES + 0, torch.eye(5)[CLASSES])
    assert_close(found, build(smooth_cnn())(IMAGES, CLASSES))


def test_an_exception_leaves_no_hook_and_no_changed_mode(build):
    class Broken(nn.Module):
        def forward(self, x):
            raise ZeroDivisionError

    net = smooth_cnn().append(Broken()).train()
    with pytest.raises(ZeroDivisionError):
        build(net)(IMAGES, torch.eye(5)[CLASSES])
    assert all(module.training and not module._forward_hooks for module in net.modules())


@pytest.mark.parametrize("shape", [(2, 3, 12, 4), (2, 5, 12, 6)])
def test_an_unclear_channel_axis_is_asked_for(build, shape):
    with pytest.raises(gs.InputError, match="layout="):
        build(smooth_cnn())(uniform(*shape), torch.eye(5)[:2])


def test_a_stated_layout_settles_it():
    images, net = uniform(2, 3, 12, 4), smooth_cnn()
    first = explain.Saliency(net, layout="NCHW")(images)
    last = explain.Saliency(net, layout="NHWC")(images.permute(0, 2, 3, 1))
    assert_close(last.permute(0, 3, 1, 2), first)
