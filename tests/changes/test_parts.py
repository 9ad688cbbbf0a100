"""Changes to an object's paint, writing and shape."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from scipy import ndimage
from skimage import draw, transform

import gapsight as gs
from gapsight.changes import Text, Texture
from gapsight.changes.quadrilaterals import quadrilaterals
from gapsight.core.errors import InputError
from support.changing import box_mask, image_after, photo

CORNERS = np.array([[20, 30], [180, 10], [170, 110], [26, 80]])


def plate():
    return torch.from_numpy(draw.polygon2mask((120, 200), CORNERS[:, ::-1] - 0.5)).float()


def test_a_wrap_of_one_colour_is_a_repaint():
    blue = torch.tensor([0.0, 0, 1]).view(3, 1, 1).expand(3, 8, 8)
    painted = image_after("repaint", photo(), hue=240, saturation=0.75, lightness=0.45, coat=1)
    wrapped = image_after("wrap", photo(), pattern=blue, coat=1)
    torch.testing.assert_close(wrapped, painted, atol=1.01 / 255, rtol=0)


def test_a_wraps_cells_span_the_region_smoothly():
    grey, region = torch.full((3, 40, 90), 0.5), box_mask((40, 90), 30, 5, 90, 35)
    pattern = torch.eye(3)[:, None]
    image = image_after({"kind": "wrap", "cells": [1, 3]}, grey, region, pattern=pattern, coat=1)
    assert image[:, 20, [35, 60, 85]].argmax(0).tolist() == [0, 1, 2]
    assert image[:, 20, 30:].diff().abs().max() < 0.06


@pytest.mark.parametrize(("angle", "varying_axis"), [(0, 1), (90, 0)])
def test_a_texture_shows_its_picture_at_the_stated_angle(tmp_path, angle, varying_axis):
    halves = np.zeros((16, 16, 3), np.uint8)
    halves[:, :8, 0] = halves[:, 8:, 2] = 255
    Image.fromarray(halves).save(tmp_path / "halves.png")
    grey = torch.full((3, 40, 60), 0.5)
    image = image_after(Texture(folder=tmp_path), grey, size=1, angle=angle, coat=1)
    strongest = image.argmax(0).movedim(varying_axis, 0)
    assert (strongest[:15] == 0).all()
    assert (strongest[-15:] == 2).all()


def test_a_plates_corners_are_found():
    assert quadrilaterals(plate().numpy() > 0)[0] == pytest.approx(CORNERS, abs=1.5)


def test_text_is_the_flat_text_in_perspective():
    change, white = Text(texts=["HI 47"]), torch.full((1, 120, 200), 0.9)
    slanted = image_after(change, white, plate(), cover=1)[0].numpy()
    flat = image_after(change, white[:, :75, :155], cover=1)[0].numpy()
    frame = np.array([[0, 0], [155, 0], [155, 75], [0, 75]])
    perspective = transform.estimate_transform("projective", frame - 0.5, CORNERS - 0.5)
    straightened = transform.warp(slanted, perspective, output_shape=flat.shape)
    assert np.corrcoef(straightened.flatten(), flat.flatten())[0, 1] > 0.9
    assert ndimage.label(slanted < 0.3)[1] == 4, "four separate characters"


def test_text_is_reported_and_stands_out_on_each_part():
    values = {"place1": 1.0, "place3": 7.0, "cover": 1.0}
    change = Text(pattern="@-#")
    assert change.describe({k: torch.tensor(v) for k, v in values.items()}) == "the text “B-7”"
    dark, light = box_mask((40, 120), 5, 5, 55, 35), box_mask((40, 120), 65, 5, 115, 35)
    image = image_after(change, light[None], dark + light, **values)[0]
    assert image[dark > 0].max() > 0.8
    assert image[light > 0].min() < 0.2


def test_text_that_the_font_lacks_is_refused():
    with pytest.raises(InputError, match="The font has no '京'"):
        Text(pattern="京 ###").check()


def displacements(change, region, push):
    """Warp two 16-bit ramps, and read from them where each pixel came from."""
    y, x = torch.meshgrid(torch.arange(80.0), torch.arange(120.0), indexing="ij")
    ramps = torch.stack([x, y, x]) * 500 / 65535
    warped = image_after(change, ramps, region, fields={"levels": 65535}, push=push)
    return ((ramps - warped) * 65535 / 500)[:2]


def test_a_warp_reaches_its_bound_and_fades_out_at_the_edge():
    moved = displacements("warp", box_mask((80, 120), 20, 20, 100, 60), torch.ones(2, 4, 4))
    assert moved[:, 40, 60].tolist() == pytest.approx([0.03 * 80] * 2, abs=0.01)
    assert moved[:, 20].max() < 0.8
    assert moved.max() < 2.41


@pytest.mark.parametrize("seed", range(4))
def test_a_warp_never_folds(seed):
    push = torch.randint(2, (2, 4, 4), generator=torch.Generator().manual_seed(seed)) * 2.0 - 1
    region = box_mask((80, 120), 20, 20, 100, 60)
    right, down = displacements({"kind": "warp", "distance": 1}, region, push)
    (a, b), (c, d) = torch.gradient(right), torch.gradient(down)
    assert ((1 - b) * (1 - c) - a * d).min() > 0


def test_plates_and_headlights_do_not_make_real_cars(reference_data, tmp_path):
    suite = yaml.safe_load((Path(__file__).parents[2] / "examples/car_parts.yaml").read_text())
    for check in suite["checks"]:
        check["search"] = {"kind": "random" if check["name"] == "plate" else "gradient", "steps": 8}
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    shutil.copytree(reference_data / "cars/photos", tmp_path / "car/photos")
    results = gs.run(gs.load_suite(tmp_path / "suite.yaml"), tmp_path / "out")
    for result in results.checks:
        assert [finding.verdict for finding in result.findings] == ["no_gap_found"] * 3
        for finding in result.findings:
            saved = np.array(Image.open(results.folder / finding.image)).astype(int)
            differs = np.abs(saved - np.array(Image.open(tmp_path / "car/photos" / finding.sample)))
            assert differs.max() > 60
            assert 0.004 < differs.any(2).mean() < 0.06
