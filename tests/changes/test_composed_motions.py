"""Several geometric changes give the picture of their total motion."""

import numpy as np
import pytest
import torch
from scipy import ndimage

import gapsight as gs
from gapsight.changes import Change, Compose, Range, Scale, Shift, Space
from support.changing import changed, image_after, photo
from support.small import run_check, verdicts
from support.tasks import RED, BlobDetector, Segmenter, scene


class Flip(Change):
    @property
    def moves(self):
        return True

    def space(self, scene):
        return Space.of(unused=Range(0, 1, unchanged=0))

    def render(self, scene, params):
        motion = torch.tensor([[-1.0, 0, scene.size[1]], [0, 1, 0], [0, 0, 1]])
        images, region = scene.images.flip(3), scene.region.flip(3)
        return scene.moved(images, region, motion.expand(len(scene), 3, 3))


def resampled_once(image, motion):
    """SciPy's picture for a motion, and which of its pixels come from within the image."""
    rows, columns = np.indices(image.shape[1:]) + 0.5
    x, y, _ = np.tensordot(np.linalg.inv(motion), [columns, rows, np.ones_like(rows)], 1)
    planes = [
        ndimage.map_coordinates(p, [y - 0.5, x - 0.5], order=1, mode="reflect") for p in image
    ]
    return np.stack(planes), (x > 0) & (x < image.shape[2]) & (y > 0) & (y < image.shape[1])


@pytest.mark.parametrize(
    ("change", "values"),
    [
        (["shift", "scale"], {"shift.right": 0.1, "scale.zoom": 0.84}),
        (["shift", "fog", "scale"], {"shift.down": -0.1, "scale.zoom": 0.84}),
        ([["shift", "fog"], "scale"], {"compose.shift.right": 0.1, "scale.zoom": 0.84}),
        (
            ["scale", "shear", "rotation"],
            {"scale.zoom": 1.2, "shear.lean": 9, "rotation.angle": 15},
        ),
    ],
)
def test_the_picture_is_that_of_the_total_motion(change, values):
    moved = changed(change, photo(), **values)
    expected, _ = resampled_once(photo().numpy(), moved.motion[0].numpy())
    np.testing.assert_allclose(moved.images[0], expected, atol=1.01 / 255)


def test_a_change_between_two_motions_covers_what_comes_back_into_view():
    values = {"shift.right": 0.1, "hue.turn": 90, "scale.zoom": 0.84}
    moved = changed(["shift", "hue", "scale"], photo(), **values)
    turned = image_after("hue", photo(), turn=90)
    expected, _ = resampled_once(turned.numpy(), moved.motion[0].numpy())
    np.testing.assert_allclose(moved.images[0], expected, atol=1.01 / 255)


def test_what_a_users_own_motion_would_lose_is_put_back():
    change = Compose(changes=(Shift(), Flip(), Scale()))
    moved = changed(change, photo(), **{"shift.right": 11 / 113, "scale.zoom": 0.84})
    expected, real = resampled_once(photo().numpy(), moved.motion[0].numpy())
    assert moved.motion[0, 0, 0] == pytest.approx(-0.84)
    # One column lies on the cut, where it blends with its mirror image.
    wrong = (np.abs(moved.images[0].numpy() - expected).max(0) > 1.01 / 255) & real
    assert wrong.any(0).sum() <= 1


@pytest.mark.parametrize("expect", ["stays_detected", "no_new_objects", "keeps_mask"])
@pytest.mark.parametrize("between", [[], ["lighting"]])
def test_a_sound_model_passes_a_shift_and_a_zoom(tmp_path, expect, between):
    model = gs.load_model(Segmenter(), task="segmentation") if "mask" in expect else BlobDetector()
    images = scene(((128, 40, 146, 60), RED), height=100, width=150)[None]
    light = [{"kind": kind, "exposure": 0.1} for kind in between]
    change = [{"kind": "shift", "distance": 0.2}, *light, {"kind": "scale", "factor": 1.5}]
    search = {"kind": "random", "steps": 60}
    result, _ = run_check(model, images, tmp_path, change=change, search=search, expect=expect)
    assert verdicts(result) == ["no_gap_found"]
