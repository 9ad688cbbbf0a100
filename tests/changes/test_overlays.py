"""Overlays, transplants and inpainting."""

import numpy as np
import pytest
import torch
from PIL import Image, features
from pydantic import ValidationError

from gapsight.changes import Change, fonts
from gapsight.core.errors import InputError
from gapsight.models.preprocessing import Preprocessing
from support.changing import as_array, box_mask, image_after, photo, words_for

BLACK = torch.zeros(3, 60, 100)


def saved(file, size, *boxes, colour=(255, 255, 255, 255)):
    """A picture that is transparent green but for some boxes."""
    picture = Image.new("RGBA", size, (0, 255, 0, 0))
    for box in boxes:
        picture.paste(colour, box)
    file.parent.mkdir(exist_ok=True)
    picture.save(file)
    return file


def extent(image):
    return Image.fromarray(as_array(image)).getbbox()


def test_an_overlay_is_pillows_alpha_composite(tmp_path):
    rgba = Image.fromarray(np.random.default_rng(0).integers(256, size=(75, 113, 4), dtype="uint8"))
    rgba.save(tmp_path / "mark.png")
    change = {"kind": "overlay", "image": tmp_path / "mark.png", "place": "original"}
    expected = Image.alpha_composite(Image.fromarray(as_array(photo())).convert("RGBA"), rgba)
    difference = as_array(image_after(change, photo(), opacity=1)) - np.int16(expected)[..., :3]
    assert np.abs(difference).max() <= 1


@pytest.mark.parametrize("size", [(64, 96), (192, 128)])
def test_a_box_lies_at_the_same_place_in_the_models_input_on_any_photo(tmp_path, size):
    crop = Preprocessing(resize=64, crop=(48, 48))
    mark = saved(tmp_path / "mark.png", (8, 8), (0, 0, 8, 8))
    change = {"kind": "overlay", "image": mark, "box": [0.75, 0.5, 1, 0.75]}
    after = image_after(change, torch.zeros(3, *size), frame=crop.frame(size), opacity=1)
    assert extent((crop.exactly(after[None], 255)[0] > 0.5).float()) == (36, 24, 48, 36)


@pytest.mark.parametrize(
    ("fields", "box"),
    [
        ({"place": "bottom_right"}, (50, 45, 80, 60)),
        ({"place": "bottom right", "relative_to": "image"}, (50, 35, 100, 60)),
        ({"x": 0, "y": "20%"}, (20, 9, 50, 24)),
    ],
)
def test_size_and_place_are_shares_of_the_view_or_of_the_image(tmp_path, fields, box):
    mark = saved(tmp_path / "mark.png", (20, 10), (0, 0, 20, 10))
    change = {"kind": "overlay", "image": mark, "size": 0.5, **fields}
    assert extent(image_after(change, BLACK, frame=(20, 0, 80, 60), opacity=1)) == box


@pytest.mark.parametrize(
    ("full_size", "box"), [(None, (80, 50, 100, 60)), ((120, 200), (90, 55, 100, 60))]
)
def test_a_stamp_keeps_its_size_in_the_files_pixels(tmp_path, full_size, box):
    mark = saved(tmp_path / "mark.png", (20, 10), (0, 0, 20, 10))
    change = {"kind": "overlay", "image": mark, "place": "bottom right", "relative_to": "pixels"}
    assert extent(image_after(change, BLACK, fields={"full_size": full_size}, opacity=1)) == box


def test_the_colour_under_transparency_never_shows(tmp_path):
    mark = saved(tmp_path / "mark.png", (9, 9), (3, 3, 6, 6), colour=(255, 0, 0, 255))
    after = image_after({"kind": "overlay", "image": mark, "size": 1}, BLACK, opacity=0.4)
    assert after.amax((1, 2)).tolist() == pytest.approx([0.4, 0, 0])


def test_without_a_place_it_is_laid_in_the_region_without_its_margins(tmp_path):
    mark = saved(tmp_path / "mark.png", (99, 99), (0, 0, 5, 5))
    region = box_mask((60, 100), 70, 30, 90, 50)
    after = image_after(
        {"kind": "overlay", "image": mark}, BLACK, region, size=0.2, x=0, y=0, opacity=1
    )
    assert extent(after) == (70, 30, 82, 42)


def test_a_transplant_goes_behind_the_object_or_keeps_off_it(tmp_path):
    saved(tmp_path / "donors/a.png", (100, 60), (40, 20, 60, 40))
    change = {"kind": "transplant", "donors": tmp_path / "donors", "place": "original"}
    around = 1 - box_mask((60, 100), 45, 0, 100, 60)
    assert extent(image_after(change, BLACK, around, opacity=1)) == (40, 20, 45, 40)
    beside = extent(image_after(change | {"keep_off": True}, BLACK, around, opacity=1))
    assert beside == pytest.approx((25, 20, 45, 40), abs=2)
    assert words_for(change, donor=0, opacity=0.5) == "the cut-out a.png, 50% opaque"


@pytest.mark.parametrize(
    "text",
    [
        "© Łódź 2024",
        "捷径 版权所有",
        "Образец",
        "Δείγμα",
        "نموذج",
        "नमूना",
        "דוגמה",
        "ตัวอย่าง",
        "サンプル",
        "샘플",
    ],
)
def test_watermarks_are_written_in_many_scripts(text):
    change = {"kind": "overlay", "text": text, "colour": "#ff0000", "size": 1}
    after = image_after(change, BLACK, opacity=1)
    assert after[0].max() > 0.9
    assert not after[1:].any()
    # Boxes would look the same in any order.
    assert fonts.lettering(text).tobytes() != fonts.lettering(text[1:] + text[0]).tobytes()


@pytest.mark.skipif(not features.check("raqm"), reason="Pillow cannot shape text here")
def test_arabic_letters_join():
    assert (np.array(fonts.lettering("محمد")) > 0).any(0).all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"text": "龘"}, "The font has no '龘'"),
        ({"text": "a\u0f71"}, "The font has no"),
        ({"text": "a", "font": "opaque/a.png"}, "Name a TrueType file"),
        ({"image": "nowhere.png"}, "nowhere.png"),
        ({"image": "clear.png"}, "wholly transparent"),
        ({}, "either 'image' or 'text'"),
        ({"text": "a", "colour": "snow white"}, "is no colour"),
        ({"text": "a", "opacity": 0}, "nothing would show"),
        ({"text": "a", "size": [0.5, 0.2]}, "lower end first"),
        ({"text": "a", "box": [0, 0, 1, 1], "size": 1}, "'box' says this already"),
        ({"text": "a", "box": [0.5, 0, 0.2, 1]}, "left, top, right and bottom"),
        ({"kind": "transplant", "donors": "opaque"}, "has transparency"),
        ({"kind": "inpaint", "place": "top"}, "is for an 'image'"),
    ],
)
def test_what_could_not_be_drawn_is_refused(tmp_path, change, words):
    saved(tmp_path / "clear.png", (4, 3))
    saved(tmp_path / "opaque/a.png", (4, 3), (0, 0, 4, 3))
    with pytest.raises((InputError, ValidationError), match=words):
        Change.parse({"kind": "overlay", **change}, {"base": tmp_path}).check()


def test_inpainting_leaves_no_trace_of_what_was_there():
    ramp = torch.linspace(0.2, 0.8, 100).expand(3, 60, 100)
    hole = box_mask((60, 100), 40, 20, 60, 35)
    white, black = (image_after("inpaint", ramp.where(hole == 0, v), hole, cover=1) for v in (1, 0))
    assert torch.equal(white, black)
    assert (white - ramp).abs().max() < 0.04


def test_inpainting_takes_out_what_an_overlay_put_in(tmp_path):
    mark = saved(tmp_path / "mark.png", (30, 30), (5, 5, 25, 8), (14, 5, 17, 25))
    placed = {"image": mark, "size": 0.6, "place": "top right"}
    marked = image_after({"kind": "overlay", **placed}, photo(), opacity=1)
    mended = image_after({"kind": "inpaint", **placed}, marked, cover=1)
    assert torch.equal(mended, image_after({"kind": "inpaint", **placed}, photo(), cover=1))
    assert (mended - photo()).norm() < (marked - photo()).norm() / 4
    assert (mended != marked).any(0).float().mean() < 0.08, "far less than the mark's box"
