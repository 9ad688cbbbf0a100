"""What every kind of change must do."""

import math
import re

import pytest
import torch
import yaml
from PIL import Image

from gapsight.changes import Change, Scene
from gapsight.core.fingerprint import fingerprint
from support.small import noise_images, samples_of

CPU = torch.device("cpu")
SIMULATOR = {"kind": "simulator", "function": "dim.py:dim"}
VARIANTS = {
    "compose": ["repaint", "rotation", "noise", "noise"],
    "compose without gradients": [["fog", "background"], "shift", "jpeg"],
    "texture": {"kind": "texture", "folder": "pictures"},
    "background from a folder": {"kind": "background", "folder": "pictures"},
    "blurred background": {"kind": "background", "blur": "15%"},
    "exposure alone": {"kind": "lighting", "contrast": 0, "gamma": 0, "temperature": 0},
    "oblong wrap": {"kind": "wrap", "cells": [3, 5]},
    "listed texts": {"kind": "text", "texts": ["EXIT", "NO\nENTRY", 30], "paper": "yellow"},
    "overlay": {"kind": "overlay", "image": "cut-outs/0.png", "opacity": 0.5},
    "watermark": {"kind": "overlay", "text": "捷径", "opacity": [0.3, "60%"], "place": "centre"},
    "transplant": {"kind": "transplant", "donors": "cut-outs", "keep_off": True},
    "transplant in place": {"kind": "transplant", "donors": "cut-outs", "place": "original"},
    "inpainted shape": {"kind": "inpaint", "image": "cut-outs/1.png", "box": [0.2, 0.2, 0.6, 1]},
    "tone": {"kind": "tone", "gains": [1.2, 1, 0.8], "contrast": 0.8, "saturation": 0.5},
    "simulator": {**SIMULATOR, "parameters": {"gain": {"range": [0.2, 0.9], "unchanged": 0.7}}},
    "simulator without a resting point": {
        **SIMULATOR,
        "parameters": {"gain": [0.2, 0.9], "way": ["up", "down"]},
    },
}
STATED = {kind: kind for kind, one in Change.members.items() if one.is_built_in()} | VARIANTS


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    (folder / "dim.py").write_text("def dim(image, gain, way=None):\n    return image * gain\n")
    (folder / "pictures").mkdir()
    (folder / "cut-outs").mkdir()
    for index, picture in enumerate(noise_images(2, 30, 20, seed=3)):
        pixels = (picture * 255).byte().permute(1, 2, 0).numpy()
        Image.fromarray(pixels).convert(("RGB", "L")[index]).save(folder / f"pictures/{index}.png")
        cut_out = Image.fromarray(pixels).convert(("RGBA", "LA")[index])
        cut_out.crop((-2, 0, 20, 33)).save(folder / f"cut-outs/{index}.png")
    return folder


@pytest.fixture(params=sorted(STATED))
def change(request, home):
    parsed = Change.parse(STATED[request.param], {"base": home})
    parsed.check()
    return parsed


def scene_of(channels=3, *, whole=False, levels=255, size=(40, 56)):
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(levels + 1, (3, channels, *size), generator=generator) / levels
    regions = torch.zeros(3, *size)
    for row, region in enumerate(regions):
        region[size[0] // 5 + row : -size[0] // 4, size[1] // 5 : -size[1] // 7 - row] = 1
    samples = samples_of(images, levels=levels)
    return Scene.of(samples, [11, 12, 13], None if whole else list(regions))


def random_points(change, scene, seed=0):
    bounds = change.space(scene).bounds(len(scene), CPU)
    shares = torch.rand(bounds.lower.shape, generator=torch.Generator().manual_seed(seed))
    return bounds.at(torch.arange(len(scene)), shares)


def applied(change, scene, points):
    return change.apply(scene, change.space(scene).unpack(points)).images


@pytest.mark.parametrize(("channels", "levels", "whole"), [(1, 255, False), (3, 65535, True)])
def test_no_change_returns_the_image_in_any_manner(change, channels, levels, whole):
    scene = scene_of(channels, levels=levels, whole=whole, size=(45, 301))
    space = change.space(scene)
    unchanged = space.bounds(3, CPU).unchanged
    assert torch.equal(applied(change, scene, unchanged), scene.images)
    idle = torch.tensor([one.idle for one in space.per_number()])
    other_manner = random_points(change, scene).where(idle, unchanged)
    assert torch.equal(applied(change, scene, other_manner), scene.images)


@pytest.mark.parametrize(
    ("channels", "whole", "levels", "size"),
    [
        (3, False, 255, (24, 32)),
        (1, True, 255, (32, 24)),
        (1, False, 65535, (40, 56)),
        (3, True, 65535, (2, 3)),
    ],
)
def test_results_stay_in_range_and_on_the_grid(change, channels, whole, levels, size):
    scene = scene_of(channels, whole=whole, levels=levels, size=size)
    bounds = change.space(scene).bounds(3, CPU)
    for points in (bounds.lower, bounds.upper, random_points(change, scene)):
        images = applied(change, scene, points)
        assert (images.shape, images.dtype) == (scene.images.shape, torch.float32)
        assert torch.equal(images, (images * levels).round().clamp(0, levels) / levels)


def test_only_the_region_changes(change):
    scene = scene_of()
    differs = applied(change, scene, random_points(change, scene)) != scene.images
    assert differs.any()
    assert not (differs & (scene.region == 0)).any()
    assert torch.equal(scene.images, scene_of().images), "the original is left alone"


def test_a_region_of_one_pixel_is_no_error(change):
    region = torch.zeros(40, 56)
    region[0, 55] = 0.5
    scene = Scene.of(scene_of().samples, [1, 2, 3], [region] * 3)
    assert applied(change, scene, random_points(change, scene)).isfinite().all()


def test_gradients_flow_where_declared(change):
    scene = scene_of()
    points = random_points(change, scene).requires_grad_()
    if change.differentiable:
        (applied(change, scene, points) * noise_images(3, 40, 56, seed=5)).sum().backward()
        assert points.grad.isfinite().all()
        assert (points.grad != 0).any(1).all()
    else:
        assert not applied(change, scene, points.detach()).requires_grad


def test_gradients_are_finite_at_the_bounds(change):
    scene = scene_of()
    scene = scene.with_images(scene.images.round())
    bounds = change.space(scene).bounds(3, CPU)
    points = torch.stack([bounds.lower[0], bounds.upper[1], bounds.unchanged[2]])
    images = applied(change, scene, points.requires_grad_(change.differentiable))
    assert images.isfinite().all()
    if change.differentiable:
        assert torch.autograd.grad(images.sum(), points)[0].isfinite().all()


def test_moving_toward_no_change_makes_it_smaller(change):
    scene = scene_of(whole=not change.needs_region)
    rows, columns = torch.meshgrid(torch.arange(40), torch.arange(56), indexing="ij")
    waves = torch.stack([(rows / 4 + k).sin() * (columns / 5 - k).cos() for k in range(3)])
    scene = scene.with_images(((waves * 100 + 128).round() / 255).expand(3, -1, -1, -1))
    space, points = change.space(scene), random_points(change, scene)
    idle = torch.tensor([one.idle for one in space.per_number()])
    nearer = points.where(idle, space.bounds(3, CPU).unchanged.lerp(points, 0.2))
    small, large = ((applied(change, scene, p) - scene.images).norm() for p in (nearer, points))
    if change.kind == "simulator" and not idle.any():
        assert small != large, "how large a change is, only the user's function knows"
    else:
        assert small < large


def test_it_survives_a_suite_file(change):
    again = Change.parse(yaml.safe_load(yaml.safe_dump(change.stated())))
    assert again == change
    assert fingerprint(again) == fingerprint(change) is not None


def test_a_result_does_not_depend_on_its_batch(change):
    points = random_points(change, scene_of())
    together = applied(change, scene_of(), points)
    alone = applied(change, scene_of().take([2]), points[2:])
    # Rounding may tip a few values by one level.
    torch.testing.assert_close(alone[0], together[2], atol=1.01 / 255, rtol=0)
    assert (alone[0] != together[2]).float().mean() < 0.01


def test_it_leaves_global_randomness_alone(change):
    before = torch.get_rng_state()
    applied(change, scene_of(), random_points(change, scene_of()))
    assert torch.equal(torch.get_rng_state(), before)


def test_the_layout_of_its_space_does_not_depend_on_the_sample(change):
    small, large = (
        [
            (name, one.shape if change.kind != "pixels" else (), one.whole, one.count)
            for name, one in change.space(scene).ranges.items()
        ]
        for scene in (scene_of(1, size=(8, 9)), scene_of(3, whole=True, size=(120, 160)))
    )
    assert small == large


def test_it_has_a_motion_exactly_if_it_moves(change):
    scene = scene_of()
    changed = change.apply(scene, change.space(scene).unpack(random_points(change, scene)))
    assert (changed.motion is not None) == change.moves


def test_parameters_are_reported_in_words(change):
    scene = scene_of()
    params = change.space(scene).unpack(random_points(change, scene))
    for row in range(3):
        values = {name: value[row] for name, value in params.items()}
        words = change.describe(values)
        assert words not in ("", "no change")
        assert not re.search(r"tensor|\bnan\b|\d\.\d{5}", words)
        assert all(
            isinstance(v, str) or math.isfinite(v) for v in change.parameters(values).values()
        )
    assert change.phrase[0].isupper()
    assert not change.phrase.startswith("The change")
    assert not re.search(r"\b(that|which)\b|\b(little|dark|lower|out)$", change.phrase)
