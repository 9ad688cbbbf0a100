"""What every kind of change must do."""

import pytest
import torch
import yaml

from gapsight.changes import Change, Scene
from support.small import noise_images, samples_of

KINDS = sorted(kind for kind, member in Change.members.items() if member.is_built_in())


@pytest.fixture(params=KINDS)
def change(request):
    return Change.parse(request.param)


def scene_of(channels=3, *, whole=False):
    images = noise_images(3, 40, 56, channels)
    region = torch.zeros(40, 56)
    region[8:30, 10:48] = 1
    return Scene.of(samples_of(images), [11, 12, 13], None if whole else [region] * 3)


def random_points(change, scene, seed=0):
    bounds = change.space(scene).bounds(len(scene), torch.device("cpu"))
    shares = torch.rand(bounds.lower.shape, generator=torch.Generator().manual_seed(seed))
    return bounds.at(torch.arange(len(scene)), shares)


def applied(change, scene, points):
    return change.apply(scene, change.space(scene).unpack(points)).images


@pytest.mark.parametrize("channels", [1, 3])
def test_no_change_returns_the_image(change, channels):
    scene = scene_of(channels)
    unchanged = change.space(scene).bounds(3, torch.device("cpu")).unchanged
    assert torch.equal(applied(change, scene, unchanged), scene.images)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("whole", [False, True])
def test_results_stay_in_range_and_on_the_grid(change, channels, whole):
    scene = scene_of(channels, whole=whole)
    bounds = change.space(scene).bounds(3, torch.device("cpu"))
    for points in (bounds.lower, bounds.upper, random_points(change, scene)):
        images = applied(change, scene, points)
        assert images.shape == scene.images.shape
        assert torch.equal(images, (images * 255).round().clamp(0, 255) / 255)


def test_only_the_region_changes(change):
    scene = scene_of()
    differs = applied(change, scene, random_points(change, scene)) != scene.images
    assert differs.any()
    assert not (differs & (scene.region == 0)).any()


def test_gradients_flow_where_declared(change):
    scene = scene_of()
    points = random_points(change, scene).requires_grad_()
    if change.differentiable:
        (applied(change, scene, points) * noise_images(3, 40, 56, seed=5)).sum().backward()
        assert points.grad.isfinite().all()
        assert (points.grad != 0).any(1).all()
    else:
        assert not applied(change, scene, points.detach()).requires_grad


def test_it_survives_a_suite_file(change):
    assert Change.parse(yaml.safe_load(yaml.safe_dump(change.stated()))) == change


def test_a_result_does_not_depend_on_its_batch(change):
    points = random_points(change, scene_of())
    together = applied(change, scene_of(), points)
    alone = applied(change, scene_of().take([2]), points[2:])
    # Rounding may tip a few values by one level.
    torch.testing.assert_close(alone[0], together[2], atol=1.01 / 255, rtol=0)
    assert (alone[0] != together[2]).float().mean() < 0.01


def test_parameters_are_reported_in_words(change):
    scene = scene_of()
    params = change.space(scene).unpack(random_points(change, scene))
    words = [change.describe({name: v[row] for name, v in params.items()}) for row in range(3)]
    assert all(word and "tensor" not in word for word in words)
