"""Each explainer against a closed form, or against Captum. No figure here is published."""

import captum.attr
import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

import gapsight as gs
from gapsight import explain
from support.explaining import linear, smooth_cnn, uniform

IMAGES, CLASSES = uniform(3, 3, 12, 18), torch.tensor([0, 2, 1])


def seeded(build):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return build().eval()


def captums_gradcam(net, layer, images):
    cam = captum.attr.LayerGradCam(net, layer).attribute(images, CLASSES, relu_attributions=True)
    return F.interpolate(cam.detach(), images.shape[2:], mode="bicubic", antialias=True)


def test_saliency_and_occlusion_agree_with_captum():
    net = smooth_cnn()
    for ours, theirs in [
        (explain.Saliency(net, reducer=None), explain.Captum(captum.attr.Saliency(net))),
        (
            explain.Occlusion(net),
            explain.Captum(
                captum.attr.Occlusion(net),
                reducer="mean",
                sliding_window_shapes=(3, 3, 3),
                strides=3,
            ),
        ),
    ]:
        torch.testing.assert_close(ours(IMAGES, CLASSES), theirs(IMAGES, CLASSES))


def test_integrated_gradients_add_up_to_the_change_of_score():
    net = smooth_cnn()
    maps = explain.IntegratedGradients(net, baseline_value=0.5, reducer="sum")(IMAGES, CLASSES)
    change = (net(IMAGES) - net(IMAGES * 0 + 0.5))[range(3), CLASSES]
    torch.testing.assert_close(maps.sum((1, 2, 3)), change, atol=1e-5, rtol=1e-3)


def test_overlapping_windows_add_up_and_partial_ones_are_left_out():
    occlusion = explain.Occlusion(lambda x: x.sum(1), patch_size=3, patch_stride=2)
    assert occlusion([[1, 2, 3, 4, 5, 6]]).tolist() == [[6, 6, 18, 12, 12, 0]]


def test_smoothgrad_of_a_cube_gains_the_variance():
    smooth = explain.SmoothGrad(lambda x: (x**3).sum(1) / 3, nb_samples=4000, noise=0.5, seed=0)
    np.testing.assert_allclose(smooth([[0.0, 1.0]]), [[0.25, 1.25]], atol=0.05)


def test_lime_recovers_the_terms_of_a_linear_model():
    net, table = linear(7), uniform(3, 7)
    wanted = net[1].weight[CLASSES].detach() * table
    torch.testing.assert_close(explain.Lime(net, seed=0)(table, CLASSES), wanted, atol=2e-3, rtol=0)


def test_lime_finds_the_patch_that_a_numpy_model_reads():
    def model(images):
        assert isinstance(images, np.ndarray)
        return images[:, :12, :12, 0].mean((1, 2))

    image = np.full((1, 24, 36, 3), 0.3)
    image[:, :12, :12, 0] = 1
    (heat,) = explain.Lime(model, nb_segments=6, seed=0)(image)
    assert heat[:12, :12].sum() > 0.9 * np.abs(heat).sum() > 0


def test_gradcam_picks_the_last_stage_of_a_resnet():
    net, images = seeded(torchvision.models.resnet18), uniform(3, 3, 64, 96)
    wanted = captums_gradcam(net, net.layer4, images)
    for layer in (None, "layer4", net.layer4):
        found = explain.GradCAM(net, conv_layer=layer)(images, CLASSES)
        assert found.max() > 0
        torch.testing.assert_close(found, wanted)


def test_gradcam_picks_patch_tokens_that_reach_the_output_of_a_vit():
    options = {"img_size": (32, 48), "patch_size": 8, "embed_dim": 16, "depth": 2, "num_heads": 2}
    net, images = seeded(lambda: timm.models.VisionTransformer(**options)), uniform(3, 3, 32, 48)
    found, kept = explain.GradCAM(net)(images, CLASSES), []
    net.blocks[-1].norm1.register_forward_hook(lambda *call: kept.append(call[2]))
    (gradient,) = torch.autograd.grad(net(images)[range(3), CLASSES].sum(), kept)
    cam = (kept[0][:, 1:] * gradient[:, 1:].mean(1, keepdim=True)).sum(2).relu().view(3, 1, 4, 6)
    assert found.flatten(1).std(1).min() > 0
    torch.testing.assert_close(found, F.interpolate(cam, (32, 48), mode="bicubic", antialias=True))


def test_gradcam_finds_the_channels_of_a_swin():
    options = {"img_size": (32, 48), "embed_dim": 8, "depths": (1, 1), "num_heads": (1, 2)}
    net = seeded(lambda: timm.models.SwinTransformer(**options, window_size=2))
    images = uniform(3, 3, 32, 48)
    with torch.no_grad():
        tokens = net.forward_features(images)
        cam = torch.einsum("nhwc,nc->nhw", tokens, net.head.fc.weight[CLASSES]).relu()[:, None] / 24
    wanted = F.interpolate(cam, (32, 48), mode="bicubic", antialias=True)
    for layer in (None, "norm"):
        torch.testing.assert_close(explain.GradCAM(net, conv_layer=layer)(images, CLASSES), wanted)


def test_gradcam_stays_inside_the_models_crop():
    net = smooth_cnn()
    maps = explain.GradCAM(gs.load_model(net, crop=12))(IMAGES, CLASSES)
    assert maps.max() > 0
    torch.testing.assert_close(
        maps, F.pad(explain.GradCAM(net)(IMAGES[..., 3:15], CLASSES), (3, 3))
    )


def test_a_module_that_works_in_place_or_in_half_precision():
    class Centring(nn.Module):
        def forward(self, x):
            return x.sub_(0.5)

    net = nn.Sequential(Centring(), linear(3, 12, 18)).to(torch.bfloat16)
    images = IMAGES.clone()
    maps = explain.Saliency(net)(images, CLASSES)
    assert torch.equal(images, IMAGES)
    wanted = net[1][1].weight[CLASSES].view(IMAGES.shape).abs().amax(1, keepdim=True)
    torch.testing.assert_close(maps, wanted.float())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: explain.Saliency(lambda x: np.asarray(x).sum((2, 3)))(IMAGES),
            "Occlusion or Lime",
        ),
        (lambda: explain.Saliency(lambda x: x.detach().sum((2, 3)))(IMAGES), "Occlusion or Lime"),
        (lambda: explain.GradCAM(linear(3, 12, 18))(IMAGES), "no convolution"),
        (lambda: explain.GradCAM(linear(7))(uniform(2, 7)), "explains images"),
        (lambda: explain.GradCAM(smooth_cnn(), conv_layer="last"), "no layer 'last'"),
        (lambda: explain.GradCAM(smooth_cnn(), conv_layer="6")(IMAGES), "no feature map"),
        (lambda: explain.Occlusion(smooth_cnn(), patch_size=13)(IMAGES), "does not fit"),
        (lambda: explain.IntegratedGradients(smooth_cnn(), steps=1), "2 or more"),
        (lambda: explain.Saliency(smooth_cnn())(IMAGES, torch.ones(3, 4)), "5 outputs"),
    ],
)
def test_what_cannot_work_is_refused(call, message):
    with pytest.raises(gs.InputError, match=message):
        call()


def test_gradcam_takes_the_activation_of_a_network_that_keeps_its_channels_last():
    net = smooth_cnn()

    def as_keras_does(images):
        activated = net[:2](images).permute(0, 2, 3, 1).tanh()
        return torch.einsum("nhwc,kc->nk", activated, net[6].weight[:, :6])

    def plainly(images):
        return net[:3](images).sum((2, 3)) @ net[6].weight[:, :6].T

    found = explain.GradCAM(as_keras_does)(IMAGES, CLASSES)
    assert found.max() > 0
    torch.testing.assert_close(found, explain.GradCAM(plainly)(IMAGES, CLASSES))
