import io
import math

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage
from skimage import filters, transform

from gapsight.core.sample import Annotation
from support.changing import as_array, box_mask, changed, image_after, photo, words_for


def assert_within_a_level(image, expected):
    assert np.abs(as_array(image).astype(float) - expected).max() <= 1.01


def test_rotation_matches_scikit_image():
    expected = transform.rotate(as_array(photo()), -12, mode="symmetric", preserve_range=True)
    assert_within_a_level(image_after("rotation", photo(), angle=12), expected)
    assert words_for("rotation", angle=12) == "turned 12.0° clockwise"


def test_a_shift_by_whole_pixels_mirrors_what_comes_into_view():
    expected = np.pad(as_array(photo()), [(0, 3), (7, 0), (0, 0)], "symmetric")[3:, :-7]
    assert (as_array(image_after("shift", photo(), right=7 / 113, down=-3 / 75)) == expected).all()
    assert words_for("shift", right=0.05, down=0) == "moved 5% right"


TAN = math.tan(math.radians(10))


@pytest.mark.parametrize(
    ("change", "values", "expected"),
    [
        ("rotation", {"angle": 90}, (15, 20)),
        ("scale", {"zoom": 1.2}, (24, -18)),
        ("shift", {"right": -0.1, "down": 0.05}, (8, -11)),
        ("shear", {"lean": 10}, (20 + 15 * TAN, -15)),
        ("shear", {"slope": 10}, (20, -15 - 20 * TAN)),
        (["shift", "scale"], {"shift.right": 0.1, "scale.zoom": 1.2}, (38.4, -18)),
    ],
)
def test_pixels_masks_and_boxes_move_together(change, values, expected):
    """A square 20 right of the centre and 15 above it ends at `expected` from the centre."""
    square, middle = box_mask((80, 120), 76, 21, 84, 29), np.array([60, 40])
    moved, masked = (changed(change, square[None], region, **values) for region in (None, square))
    for plane in (moved.images[0, 0], masked.region[0, 0]):
        centre = np.array(ndimage.center_of_mass(plane.numpy()))[::-1] + 0.5
        assert centre - middle == pytest.approx(expected, abs=0.06)
    box_centre = (moved.motion[0] @ torch.tensor([80.0, 25, 1]))[:2].numpy()
    assert box_centre - middle == pytest.approx(expected, abs=1e-3)


def test_blur_matches_scikit_image():
    expected = filters.gaussian(as_array(photo()), 1.6, channel_axis=2, preserve_range=True)
    assert_within_a_level(
        image_after({"kind": "blur", "sigma": "2%"}, photo(), sigma=1.6), expected
    )


@pytest.mark.parametrize("angle", [0, 35, 90])
def test_motion_blur_is_the_mean_of_shifted_images(angle):
    step = np.array([math.sin(math.radians(angle)), math.cos(math.radians(angle)), 0])
    pixels = as_array(photo()[:, :30, :40]).astype(float)
    path = (np.arange(40) + 0.5) / 40 * 7 - 3.5
    expected = np.mean([ndimage.shift(pixels, t * step, order=1, mode="nearest") for t in path], 0)
    change = {"kind": "motion_blur", "length": "8%"}
    assert_within_a_level(
        image_after(change, photo()[:, :30, :40], length=7, angle=angle), expected
    )


def test_low_resolution_matches_pillow():
    picture = Image.fromarray(as_array(photo()))
    expected = picture.resize((38, 25), Image.BILINEAR).resize(picture.size, Image.BILINEAR)
    found = as_array(image_after("low_resolution", photo(), factor=3)).astype(float)
    assert np.abs(found - np.array(expected)).max() <= 2


def test_jpeg_is_pillows():
    file = io.BytesIO()
    Image.fromarray(as_array(photo())).save(file, "JPEG", quality=30)
    assert (as_array(image_after("jpeg", photo(), quality=30)) == np.array(Image.open(file))).all()


def test_jpeg_keeps_a_dim_16_bit_image():
    dim = ((photo()[:1] * 400).round() + 291) / 65535
    saved = image_after("jpeg", dim, fields={"levels": 65535}, quality=90)
    assert 0 < (saved - dim).abs().mean() * 65535 < 8


@pytest.mark.parametrize(("grey", "share"), [(0.2, 0.4**0.5), (0.8, 0.85**0.5)])
def test_noise_grows_with_the_light(grey, share):
    noisy = image_after("noise", torch.full((3, 60, 90), grey), sigma=0.05)
    assert float(noisy.std()) == pytest.approx(0.05 * share, rel=0.03)


def test_noise_differs_between_samples_and_between_parts():
    grey = torch.full((3, 60, 90), 0.8)
    first, second = (image_after("noise", grey, seed=seed, sigma=0.03) for seed in (1, 2))
    assert abs(np.corrcoef(first.flatten(), second.flatten())[0, 1]) < 0.05
    twice = image_after(["noise", "noise"], grey, **{"noise1.sigma": 0.03, "noise2.sigma": 0.03})
    assert float(twice.std() / first.std()) == pytest.approx(2**0.5, rel=0.04)


@pytest.mark.parametrize("x", [0.15, 0.4, 0.6, 0.85])
def test_a_patch_finds_a_scattered_region_and_keeps_to_its_area(x):
    region = box_mask((60, 90), 0, 0, 20, 20) + box_mask((60, 90), 70, 40, 90, 60)
    patched = image_after("patch", torch.zeros(1, 60, 90), region, side=0.2, x=x, lightness=1)
    assert float(patched.sum()) == pytest.approx(0.04 * 800, abs=0.1)


def test_a_patch_never_hides_an_annotated_object():
    fields = {"objects": (Annotation("bird", (41, 26, 49, 34)),)}
    patched = image_after("patch", torch.zeros(1, 60, 90), fields=fields, side=0.2, lightness=1)
    assert float(patched.sum()) == pytest.approx(64 / 4, abs=0.1)


@pytest.mark.parametrize("degrees", [-45, 45])
def test_a_patch_spares_an_object_that_was_turned(degrees):
    fields = {"objects": (Annotation("bird", (41, 26, 49, 34)),)}
    change = [{"kind": "rotation", "degrees": 45}, "patch"]
    values = {"rotation.angle": degrees, "patch.side": 0.2, "patch.lightness": 1}
    patched = image_after(change, torch.zeros(1, 60, 90), fields=fields, **values)
    assert float(patched.sum()) == pytest.approx(64 / 4, abs=0.1)
