"""No figure here is published: those of Xplique itself are in test_xplique_numbers.py."""

import math

import captum.attr
import numpy as np
import pytest
import torch
from scipy.spatial.distance import cosine
from scipy.stats import spearmanr
from torch.utils.data import DataLoader, TensorDataset

from gapsight import InputError
from gapsight.explain import AverageStability, InconclusiveWarning, Saliency, SmoothGrad
from support.explaining import linear, smooth_cnn, uniform

IMAGES, CLASSES = uniform(5, 3, 12, 18), torch.tensor([0, 3, 1, 4, 2])
ONE_HOT = torch.eye(5)[CLASSES]


def half_square(x):
    return (x**2).flatten(1).sum(1) / 2


def identity(inputs, targets):
    return inputs


def score(inputs=IMAGES, targets=CLASSES, base=None, **options):
    net = smooth_cnn()
    metric = AverageStability(net, inputs, targets, **{"seed": 0, "nb_samples": 4, **options})
    return metric.evaluate(Saliency(net), base)


def test_the_saliency_of_a_linear_model_scores_zero():
    net = linear(3, 12, 18)
    assert AverageStability(net, IMAGES).evaluate(Saliency(net)) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("shape", [(40,), (8, 5), (2, 2, 2, 5)])
def test_a_quadratic_model_matches_the_closed_form(shape):
    # Its gradient is its input, so a map moves by the noise, times the regression target.
    inputs, targets = 3 + 100 * uniform(4, *shape), [2.0, -2.0, 2.0, 2.0]
    metric = AverageStability(half_square, inputs, targets, 64, 0.5, "l1", 200, seed=0)
    assert metric.evaluate(Saliency(half_square)) == pytest.approx(2 * 40 * 0.5 / 2, rel=0.02)
    noise = uniform(20, *shape)
    given = AverageStability(half_square, inputs, targets, noise=noise)
    wanted = 2 * float(noise.flatten(1).norm(dim=1).mean())
    assert given.evaluate(Saliency(half_square)) == pytest.approx(wanted, rel=1e-5)


def test_radius_zero_gives_zero():
    assert score(radius=0) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("batch_size", [1, 3, 7, None])
@pytest.mark.parametrize("same_prediction", [False, True])
def test_the_batch_size_changes_nothing(batch_size, same_prediction):
    def details(size):
        net, options = smooth_cnn(), {"same_prediction": same_prediction, "noise": "symmetric"}
        metric = AverageStability(net, IMAGES, None, size, 3, nb_samples=6, seed=0, **options)
        return metric.details(SmoothGrad(net, nb_samples=2))

    found, wanted = details(batch_size), details(64)
    np.testing.assert_allclose(found.distances, wanted.distances, rtol=1e-4)
    assert 0 < found.changed == wanted.changed
    assert (found.worst.sample, found.worst.index) == (wanted.worst.sample, wanted.worst.index)
    assert found.floor == pytest.approx(wanted.floor, rel=1e-4)


def test_a_seed_repeats_the_noise():
    assert score(seed=1) == score(seed=1) != score(seed=2)


class ArrayLike:
    def __init__(self, tensor):
        self.values = tensor.numpy()

    def __array__(self, dtype=None, copy=None):
        return self.values.astype(dtype or self.values.dtype)


@pytest.mark.parametrize(
    ("inputs", "targets"),
    [
        (IMAGES.double().numpy(), ONE_HOT.numpy()),
        (IMAGES.numpy()[::-1], CLASSES.numpy()[::-1]),
        (IMAGES.tolist(), CLASSES.tolist()),
        (list(IMAGES), list(CLASSES)),
        (IMAGES.clone().requires_grad_(), CLASSES[:, None]),
        (IMAGES, CLASSES[:, None].float().numpy()),
        (ArrayLike(IMAGES), ArrayLike(ONE_HOT)),
        (DataLoader(TensorDataset(IMAGES, CLASSES), batch_size=2), None),
        (TensorDataset(IMAGES, ONE_HOT), None),
        ([(IMAGES[:2].numpy(), ONE_HOT[:2].numpy()), (IMAGES[2:], ONE_HOT[2:])], None),
        (list(zip(IMAGES, CLASSES.tolist(), strict=True)), None),
    ],
)
def test_every_form_of_inputs_and_targets_scores_alike(inputs, targets):
    assert score(inputs, targets) == pytest.approx(score(), rel=1e-5)


def test_no_targets_means_the_models_own_answer():
    assert score(targets=None) == score(targets=smooth_cnn()(IMAGES).argmax(1))


def test_base_explanations_may_lack_the_channel_axis():
    maps = Saliency(smooth_cnn())(IMAGES, CLASSES)
    assert score(base=maps[:, 0].numpy()) == pytest.approx(score(), rel=1e-5)
    assert score(base=2 * maps) > 2 * score()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": -0.1}, "radius"),
        ({"radius": math.nan}, "radius"),
        ({"nb_samples": 0}, "nb_samples"),
        ({"batch_size": 0}, "batch_size"),
        ({"distance": "cosin"}, "cosine"),
        ({"distance": lambda a, b: a - b}, "one number"),
        ({"noise": "gaussian"}, "symmetric"),
        ({"noise": np.zeros((3, 3, 12, 18))}, r"\(4, 3, 12, 18\)"),
        ({"base": torch.ones(3, 1, 12, 18)}, "one map for each"),
        ({"base": uniform(5, 18, 12)}, "explainer gives"),
        ({"targets": CLASSES[:3]}, "5 inputs but 3 targets"),
        ({"targets": CLASSES + 1}, "from 0 to 4"),
        ({"targets": CLASSES / 3}, "none of the model's"),
        ({"inputs": IMAGES * math.nan}, "NaN"),
        ({"inputs": []}, "no rows"),
        ({"inputs": IMAGES * 255, "clip": True}, "would change them"),
    ],
)
def test_what_would_score_wrongly_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        score(**options)


def test_with_one_hot_targets_only_the_explainer_is_called():
    def model(inputs):
        raise AssertionError

    def explainer(inputs, targets):
        assert type(inputs) is type(targets) is np.ndarray
        assert inputs.shape[1:] == (12, 18, 3)
        return ArrayLike(torch.from_numpy(2 * inputs))

    images, noise = IMAGES.permute(0, 2, 3, 1).numpy(), np.full((20, 12, 18, 3), 0.5)
    metric = AverageStability(model, images, ONE_HOT, distance="l1", noise=noise)
    assert metric.evaluate(explainer) == pytest.approx(12 * 18 * 3)


def test_a_numpy_model_gets_its_own_layout_and_its_explainer_one_hot_targets():
    def model(inputs):
        assert type(inputs) is np.ndarray
        return inputs.mean((1, 2))

    def explainer(inputs, targets):
        return np.einsum("nhwc,nc->nhw", inputs, targets)

    images, noise = IMAGES.permute(0, 2, 3, 1).numpy(), np.ones((20, 12, 18, 3)) * [1, 2, 3]
    metric = AverageStability(model, images, [[0], [1], [2], [2], [0]], distance="l1", noise=noise)
    np.testing.assert_allclose(metric.details(explainer).scores / 216, [1, 2, 3, 3, 1], rtol=1e-5)


def test_a_captum_object_works_on_either_layout_in_any_mode():
    net = smooth_cnn().train()
    with torch.inference_mode():
        metric = AverageStability(net, IMAGES.permute(0, 2, 3, 1).numpy(), CLASSES, nb_samples=3)
        found = metric.evaluate(captum.attr.Saliency(net))
    assert found == pytest.approx(metric.evaluate(Saliency(net, reducer=None)), rel=1e-5)
    assert net.training


@pytest.mark.parametrize(
    ("distance", "plain"),
    [
        ("cosine", cosine),
        ("rank", lambda a, b: 1 - spearmanr(a, b).statistic),
        (lambda a, b: abs(a - b).max(), lambda a, b: abs(a - b).max()),
    ],
)
def test_distances_match_scipy_with_ties(distance, plain):
    table, noise = (uniform(2, 30) * 5).round().numpy(), (uniform(20, 30) * 3).round().numpy()
    metric = AverageStability(None, table, np.eye(2), distance=distance, noise=noise)
    wanted = [[plain(row + step, row) for step in noise] for row in table]
    np.testing.assert_allclose(metric.details(identity).distances, wanted, atol=1e-6)


def test_noise_is_one_sided_or_symmetric_and_clipped_on_request():
    def reach(**options):
        metric = AverageStability(None, [[0.0, 1.0] * 200], [[1, 0]], seed=0, **options)
        neighbour = metric.details(identity).worst.input[::2]
        return neighbour.min(), neighbour.max()

    assert reach() == pytest.approx((0, 0.1), abs=0.005)
    assert reach(noise="symmetric") == pytest.approx((-0.1, 0.1), abs=0.005)
    assert reach(noise="symmetric", clip=True) == pytest.approx((0, 0.1), abs=0.005)


@pytest.mark.parametrize("gain", [0.01, 1e-25])
def test_a_relative_score_ignores_the_scale_of_the_outputs(gain):
    assert score(targets=ONE_HOT * gain) == pytest.approx(gain * score(), rel=1e-3, abs=0)
    relative = score(targets=ONE_HOT * gain, relative=True)
    assert relative == pytest.approx(score(relative=True), rel=1e-3)


def test_only_neighbours_with_the_same_prediction_count():
    table, noise = [[1.0, 0.0], [1.0, 0.9], [9.0, 0.0]], [[0, 0.5], [0, 2]]
    metric = AverageStability(lambda x: x, table, nb_samples=2, noise=noise, same_prediction=True)
    details = metric.details(identity)
    np.testing.assert_allclose(details.scores, [0.5, math.nan, 1.25])
    assert details.reasons == (None, "no neighbour kept the prediction", None)
    assert details.changed == 0.5
    assert (details.worst.sample, details.worst.index, details.worst.distance) == (2, 1, 2)
    assert details.worst.input.tolist() == [9, 2]
    assert details.worst_neighbours[[0, 2]].tolist() == [0, 1]


@pytest.mark.parametrize(("same_prediction", "passes"), [(False, 1), (True, 2)])
def test_passes_are_few_and_no_larger_than_the_batch_size(same_prediction, passes):
    net, sizes = smooth_cnn(), []
    net.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0])))
    metric = AverageStability(net, IMAGES, ONE_HOT, 4, same_prediction=same_prediction, seed=0)
    metric.evaluate(Saliency(net))
    assert max(sizes) == 4
    assert sum(sizes) <= passes * 5 * 21


@pytest.mark.parametrize("value", [0, 0.7, math.nan])
def test_a_constant_map_is_inconclusive(value):
    metric = AverageStability(None, IMAGES, ONE_HOT)
    with pytest.warns(InconclusiveWarning, match="5 of 5"):
        assert math.isnan(metric.evaluate(lambda inputs, _: inputs * 0 + value))
    assert metric.details(lambda inputs, _: inputs * 0 + value).status == "inconclusive"


def test_an_empty_map_does_not_improve_the_mean():
    with pytest.warns(InconclusiveWarning, match="1 of 5"):
        found = score(targets=ONE_HOT * torch.tensor([0, 1, 1, 1, 1])[:, None])
    assert found == pytest.approx(score(IMAGES[1:], CLASSES[1:]), rel=1e-5)


def test_the_floor_of_a_random_explainer_is_its_score_at_radius_zero():
    table, noise = uniform(6, 400), 0.3
    smooth = SmoothGrad(half_square, nb_samples=4, noise=noise)
    metric = AverageStability(half_square, table, seed=0)
    wanted = math.sqrt(400 * 2 * noise**2 / 4)
    assert metric.details(smooth).floor == pytest.approx(wanted, rel=0.05)
    assert metric.details(lambda x, y: smooth(x, y)).floor == pytest.approx(wanted, rel=0.2)
    assert metric.details(Saliency(half_square)).floor is None
    assert metric.details(identity).floor is None


def test_the_interval_is_about_two_standard_errors_either_way():
    metric = AverageStability(half_square, uniform(200, 5), 1 + uniform(200), nb_samples=1, seed=0)
    details = metric.details(Saliency(half_square))
    low, high = details.interval
    assert low < details.score < high
    assert high - low == pytest.approx(2 * 1.96 * details.scores.std() / 200**0.5, rel=0.15)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_a_map_that_differs_only_by_channel_is_inconclusive(order):
    def by_channel(inputs, targets):
        return torch.arange(3.0).view(1, 3, 1, 1).permute(order).expand_as(inputs)

    metric = AverageStability(smooth_cnn(), IMAGES.permute(order), ONE_HOT, nb_samples=2)
    with pytest.warns(InconclusiveWarning, match="5 of 5"):
        assert math.isnan(metric.evaluate(by_channel))
