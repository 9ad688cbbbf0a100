"""No figure here is published. The answers come from Captum, or are worked out by hand."""

import math

import captum.attr
import captum.metrics
import pytest
import torch

from gapsight import InputError, explain
from support.explaining import smooth_cnn, uniform

IMAGES, CLASSES = uniform(4, 3, 12, 18), torch.tensor([0, 3, 1, 4])


def test_max_sensitivity_matches_captum():
    net, noise = smooth_cnn(), (uniform(10, 3, 12, 18, seed=1) - 0.5) / 25
    wanted = captum.metrics.sensitivity_max(
        captum.attr.Saliency(net).attribute,
        IMAGES.clone().requires_grad_(),
        perturb_func=lambda inputs: inputs + noise.repeat(4, 1, 1, 1),
        target=CLASSES,
    )
    metric = explain.MaxSensitivity(net, IMAGES, CLASSES, noise=noise)
    found = metric.details(explain.Saliency(net, reducer=None)).scores
    assert found == pytest.approx(wanted.numpy(), rel=1e-3)


@pytest.mark.parametrize("batch_size", [2, None])
def test_deletion_and_insertion_follow_the_signed_order(batch_size):
    given = (lambda x: x.sum(1), [[1.0, 4.0, -5.0, 2.0]], None, batch_size)
    deletion = explain.Deletion(*given, steps=4).details(given[1])
    assert deletion.curves.tolist() == [[2, -2, -4, -5, 0]]
    assert deletion.score == -2.5
    assert explain.Insertion(*given, steps=4).evaluate(explain.GradientInput(given[0])) == 4.5
    half = explain.Deletion(*given, baseline_mode=1, steps=2, max_percentage_perturbed=0.5)
    assert half.details(given[1]).curves.tolist() == [[2, -1, -2]]


def test_a_constant_map_has_no_fidelity():
    with pytest.warns(explain.InconclusiveWarning):
        assert math.isnan(explain.Insertion(smooth_cnn(), IMAGES).evaluate(torch.ones(4, 12, 18)))


def test_maps_of_another_size_are_refused():
    with pytest.raises(InputError, match="each pixel"):
        explain.Deletion(smooth_cnn(), IMAGES).evaluate(uniform(4, 18, 12))


def test_the_sanity_check_tells_a_gradient_from_a_picture_of_the_input():
    net = smooth_cnn()
    metric = explain.WeightRandomisation(net, IMAGES, CLASSES, seed=0)
    assert metric.evaluate(explain.GradientInput(net)) < 0.5
    assert metric.evaluate(captum.attr.InputXGradient) < 0.5
    assert metric.evaluate(lambda model: lambda inputs, targets: inputs) == pytest.approx(1)
    assert all(map(torch.equal, net.parameters(), smooth_cnn().parameters()))


def test_the_sanity_check_can_keep_to_the_last_layers():
    net = smooth_cnn()
    other = explain.WeightRandomisation(net, IMAGES, layers=1).randomised
    assert torch.equal(other[0].weight, net[0].weight)
    assert not torch.equal(other[6].weight, net[6].weight)


def test_the_sanity_check_needs_weights():
    with pytest.raises(InputError, match="torch module"):
        explain.WeightRandomisation(lambda x: x, IMAGES)
