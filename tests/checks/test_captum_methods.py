"""No figure here is published. The answers come from Captum called by hand, and closed forms."""

import sys

import captum.attr
import numpy as np
import pytest
import torch
from torch import nn

import gapsight as gs
from gapsight.checks.stability.methods import Method
from gapsight.explain.captum_methods import METHODS, suitable
from gapsight.explain.lime import superpixels
from support.explaining import SeesRed, linear, red_spots, smooth_cnn, uniform

IMAGE = uniform(1, 3, 12, 18)


def relu_cnn():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        body = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(4, 4, 3), nn.ReLU()
        net = nn.Sequential(*body, nn.Flatten(), nn.Linear(4 * 3 * 6, 3)).eval()
    net[-1].weight.data *= 10  # Or Lime's lasso would round every part to zero.
    return net


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.rest = nn.Conv2d(3, 3, 1), relu_cnn()

    def forward(self, images):
        return self.rest(images + self.conv(images))


def loaded(network):
    return gs.load_model(network, mean=0.5, std=0.25, task="classification", outputs="logits")


def explainer(stated, network, seed=0):
    built = Method.parse(stated).build(loaded(network), (12, 18), 8)
    built.seed = seed
    return built


def run(stated, model=None, images=IMAGE, **fields):
    check = gs.Stability(name="maps", explainer=stated, nb_samples=1, fidelity_steps=0, **fields)
    return gs.run(gs.Suite(model=model or relu_cnn(), data=gs.load_data(images), checks=[check]))[
        "maps"
    ]


def test_every_method_of_captum_is_offered_or_refused_for_a_reason():
    classes = {name: getattr(captum.attr, name) for name in captum.attr.__all__}
    for name, one in classes.items():
        is_method = isinstance(one, type) and issubclass(one, captum.attr.Attribution)
        if (
            is_method
            and name not in METHODS
            and one.__module__ != captum.attr.Attribution.__module__
        ):
            with pytest.raises(gs.InputError, match=f"Captum's {name} "):
                suitable(name)


@pytest.mark.parametrize(
    ("method", "tunnel"),
    [(name, None) for name in METHODS]
    + [
        (name, {"nt_samples": 2})
        for name, it in METHODS.items()
        if it.tunnel and not it.many_baselines
    ],
)
def test_each_method_repeats_itself_and_leaves_no_trace(method, tunnel):
    net = relu_cnn()
    stated = {"kind": f"captum:{method}", "noise_tunnel": tunnel}
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    first, again, other = (explainer(stated, net, seed)(IMAGE, 1) for seed in (0, 0, 1))
    assert first.shape == (1, 1, 12, 18)
    assert first.std() > 0
    assert torch.equal(first, again)
    assert torch.equal(first, other) != explainer(stated, net).random
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])
    assert all(one.grad is None and one.requires_grad for one in net.parameters())
    assert not any(one._forward_hooks or one._forward_pre_hooks for one in net.modules())


@pytest.mark.filterwarnings("ignore:Setting")
@pytest.mark.parametrize(
    ("method", "fields", "by_hand"),
    [
        ("DeepLift", {"options": {"baselines": 0.5}}, lambda net: ((net,), {"baselines": 0.5})),
        (
            "IntegratedGradients",
            {"options": {"multiply_by_inputs": False, "n_steps": 5}},
            lambda net: ((net, False), {"n_steps": 5}),
        ),
        (
            "Occlusion",
            {"options": {"sliding_window_shapes": [3, 4, 6], "strides": [3, 2, 3]}},
            lambda net: ((net,), {"sliding_window_shapes": (3, 4, 6), "strides": (3, 2, 3)}),
        ),
        ("GuidedGradCam", {}, lambda net: ((net, net[4]), {})),
        ("GuidedGradCam", {"layer": "1"}, lambda net: ((net, net[1]), {})),
    ],
)
def test_a_map_is_captums_own_on_the_preprocessed_image(method, fields, by_hand):
    net = relu_cnn()
    arguments, options = by_hand(net)
    inputs = ((IMAGE - 0.5) / 0.25).requires_grad_()
    wanted = getattr(captum.attr, method)(*arguments).attribute(inputs, target=1, **options)
    found = explainer({"kind": "captum", "method": method, **fields}, net)(IMAGE, 1)
    assert torch.allclose(found, wanted.sum(1, keepdim=True), atol=1e-4)


@pytest.mark.parametrize("method", ["KernelShap", "ShapleyValueSampling", "FeatureAblation"])
def test_a_part_of_a_linear_model_gets_its_own_sum(method):
    # The image is so grainy that its parts are a grid.
    net, parts = linear(3, 12, 18), superpixels(IMAGE[0] * 0, 6)[0]
    terms = (net[1].weight[1].detach().view(3, 12, 18) * (IMAGE[0] - 0.5) / 0.25).sum(0)
    wanted = torch.zeros(int(parts.max()) + 1).index_add(0, parts.flatten(), terms.flatten())
    found = explainer({"kind": f"captum:{method}", "nb_segments": 6}, net)(IMAGE, 1)
    assert len(wanted) > 2
    assert torch.allclose(found[0, 0] / 3, wanted[parts], atol=1e-2)


def test_lrp_is_gradient_times_input_on_a_chain_of_relus():
    lrp, wanted = (
        explainer(f"captum:{one}", relu_cnn())(IMAGE, 1) for one in ("lrp", "input_x_gradient")
    )
    assert torch.allclose(lrp, wanted, atol=1e-3)


def test_kernelshap_and_lime_explain_a_black_box_in_a_suite():
    stated = ["captum:kernel_shap", {"kind": "captum:Lime", "options": {"n_samples": 40}}]
    result = run(stated, lambda images: SeesRed()(images).detach(), red_spots(2))
    assert [score.explainer for score in result.scores] == ["captum:KernelShap", "captum:Lime"]
    assert all(score.faithfulness > 0.8 for score in result.scores)


@pytest.mark.parametrize(
    ("stated", "network", "message"),
    [
        ("captum:KernelShape", None, "Did you mean 'KernelShap'"),
        ("kernel_shap", None, "Write 'captum:KernelShap'"),
        ("captum:NeuronGradient", None, "explains one neuron"),
        ({"kind": "captum:Lime", "options": {"nsamples": 3}}, None, "Did you mean 'n_samples'"),
        ({"kind": "captum:Lime", "options": {"target": 1}}, None, "no option 'target'"),
        ({"kind": "captum:Lime", "options": {"n_samples": "a"}}, None, "Check its `options`"),
        ({"kind": "captum:Lime", "layer": "0"}, None, "reads no layer"),
        ({"kind": "captum:GradientShap", "noise_tunnel": {}}, None, "No NoiseTunnel"),
        ({"kind": "captum:Saliency", "nb_segments": 5}, None, "hides no superpixels"),
        ({"kind": "captum:LayerGradCam", "layer": "9"}, None, "no layer '9'"),
        ({"kind": "captum:LayerGradCam", "layer": "6"}, None, "'6' gives no single feature map"),
        ("captum:LayerGradCam", lambda: linear(3, 12, 18), "No layer gives"),
        ("captum:GuidedBackprop", smooth_cnn, "ReLU modules"),
        ("captum:LRP", Residual, "has branches"),
        ("captum:DeepLift", lambda: lambda x: x.mean((2, 3)).detach(), "needs gradients"),
    ],
)
def test_what_does_not_suit_is_refused(stated, network, message):
    with pytest.raises(ValueError, match=message):
        run(stated, network and network())


def test_without_captum_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "captum.attr", None)
    with pytest.raises(gs.InputError, match=r"gapsight\[captum\]"):
        run("captum:Lime")
