"""A set of masks has one encoding: stated, or the one that fits them all."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import gapsight as gs
from gapsight.data import mask_encoding, masks

_DOWN, _ACROSS = np.mgrid[:48, :80]
DISC = (_DOWN - 22) ** 2 + (_ACROSS - 30) ** 2 < 15**2
RIM = ndimage.binary_dilation(DISC) & ~DISC
CORE = ndimage.binary_erosion(DISC, iterations=5)
BLURRED = (ndimage.gaussian_filter(DISC * 1.0, 2) * 255).round()
TRIMAP = DISC * 128 + CORE * 127
TILES = np.random.default_rng(0).permutation(240).reshape(12, 20).repeat(4, 0).repeat(4, 1) + 1
PHOTO = np.random.default_rng(0).integers(0, 256, (48, 80, 3))


def load(folder, *planes, suffix="png", **options):
    for name in ("photos", "masks"):
        (folder / name).mkdir(exist_ok=True)
    for row, plane in enumerate(planes):
        mask = plane if isinstance(plane, Image.Image) else Image.fromarray(plane.astype(np.uint8))
        Image.linear_gradient("L").resize(mask.size).save(folder / f"photos/{row}.png")
        mask.save(folder / f"masks/{row}.{suffix}", lossless=True)
    return gs.load_data(folder / "photos", masks={"m": folder / "masks"}, **options)


def regions(data):
    return [one.masks["m"].numpy() for one in data.read(range(len(data)))]


def left_out(data, row):
    (sample,) = data.read(range(row, row + 1))
    assert not sample.masks
    return sample.notes[0]


CLASSES = {
    "33 in an outline of 255": DISC * 33 + RIM * 255,
    "200 in an outline of 255": DISC * 200 + RIM * 255,
    "beside a block of 255": DISC * 90 + (_ACROSS > 60) * 255,
    "spread over the greys": DISC * (1 + _ACROSS // 12 % 3) * 85,
    "many classes": DISC * TILES,
    "many small classes and 255": DISC * (TILES % 60 + 1) + RIM * 255,
}


@pytest.mark.parametrize("suffix", ["png", "webp"])
@pytest.mark.parametrize("form", CLASSES)
def test_classes_of_any_number_are_fully_inside(tmp_path, form, suffix):
    data = load(tmp_path, CLASSES[form], suffix=suffix)
    assert np.array_equal(regions(data)[0], CLASSES[form] > 0)
    (decision,) = data.reading
    assert (decision.about, decision.value, decision.grounds) == ("mask 'm'", "classes", "tried")


def test_instance_numbers_in_16_bits_are_fully_inside(tmp_path):
    numbered = Image.fromarray((DISC * TILES * 100).astype(np.uint16))
    assert np.array_equal(regions(load(tmp_path, numbered))[0], DISC)


def test_real_panoptic_colours_are_classes(reference_data, tmp_path):
    for file in (reference_data / "formats/coco").glob("panoptic_*.png"):
        image = Image.open(file)
        assert np.array_equal(regions(load(tmp_path, image))[0], np.asarray(image).any(2))


SOFT = {
    "blurred": BLURRED,
    "antialiased": np.asarray(
        Image.fromarray(DISC.repeat(2, 0).repeat(2, 1)[1:-1, 1:-1] * np.uint8(255)).reduce(2)
    ),
    "a slow ramp": np.tile(np.arange(256).repeat(4), (8, 1)),
    "a network's output": (BLURRED + np.random.default_rng(0).integers(-2, 3, DISC.shape)).clip(
        0, 255
    ),
    "grey paint": (BLURRED * 0.6).round(),
}


@pytest.mark.parametrize("form", SOFT)
def test_soft_masks_are_weights(tmp_path, form):
    data = load(tmp_path, SOFT[form])
    assert regions(data)[0] == pytest.approx(SOFT[form] / 255)
    assert (data.reading[0].value, data.notes) == ("soft", ())


@pytest.mark.parametrize("white", [1, 1.0001, 2, 100, 255, 4095])
def test_floats_are_weights_on_any_scale(white):
    data = gs.load_data(PHOTO[None].astype(np.uint8), masks={"m": BLURRED / 255 * white})
    assert regions(data)[0] == pytest.approx(BLURRED / 255, abs=1e-3)


@pytest.mark.parametrize(
    "planes",
    [
        [TRIMAP],
        [ndimage.uniform_filter(DISC * 33.0 + (_ACROSS > 70) * 255, 3)],
        [BLURRED, DISC * 100],
        [TRIMAP, TRIMAP, BLURRED],
    ],
    ids=["trimap", "blurred classes", "both kinds", "mostly doubtful"],
)
def test_where_two_encodings_fit_the_field_settles_it(tmp_path, planes):
    with pytest.raises(gs.InputError, match=r"0\.png.*'mask_encoding'") as refusal:
        load(tmp_path, *planes)
    assert refusal.value.field == ("masks", "m")
    soft = load(tmp_path, *planes, mask_encoding="soft")
    hard = load(tmp_path, *planes, mask_encoding={"m": "classes"})
    for plane, weights, inside in zip(planes, regions(soft), regions(hard), strict=True):
        assert weights == pytest.approx(plane.astype(np.uint8) / 255)
        assert np.array_equal(inside, plane >= 1)
    assert [one.grounds for one in (*soft.reading, *hard.reading)] == ["stated"] * 2
    assert soft.fingerprint(range(1)) != hard.fingerprint(range(1))


def test_the_rest_of_the_set_settles_a_doubtful_mask(tmp_path):
    soft = load(tmp_path, TRIMAP, BLURRED, limit=1)
    assert regions(soft)[0] == pytest.approx(TRIMAP / 255)
    before = soft.fingerprint(range(1))
    hard = load(tmp_path, TRIMAP, DISC * 100, limit=1)
    assert np.array_equal(regions(hard)[0], DISC)
    assert hard.fingerprint(range(1)) != before


def test_hard_masks_count_fully_beside_one_edited_with_a_soft_brush(tmp_path):
    *hard, soft = regions(load(tmp_path, DISC, DISC * 255, DISC * 3, BLURRED))
    assert all(np.array_equal(one, DISC) for one in hard)
    assert soft == pytest.approx(BLURRED / 255)


def test_a_mask_that_was_not_tried_is_never_forced_to_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(masks, "MOST_TRIED", 1)
    assert "'mask_encoding'" in left_out(load(tmp_path, DISC * 100, BLURRED), 1)
    assert "'mask_encoding'" in left_out(load(tmp_path, DISC, TRIMAP), 1)
    assert regions(load(tmp_path, DISC, BLURRED))[1] == pytest.approx(BLURRED / 255)


def test_the_background_is_that_of_the_set(tmp_path):
    assert regions(load(tmp_path, DISC * 3, DISC * 2 + 3))[1].all()
    data = load(tmp_path, DISC + 1, DISC * 0 + 1)
    assert [one.sum() for one in regions(data)] == [DISC.sum(), 0]
    assert "lowest value, 1," in data.notes[0]
    colours = np.array([(68, 1, 84), (253, 231, 36)])
    data = load(tmp_path, colours[DISC * 1], colours[DISC * 0])
    assert [one.sum() for one in regions(data)] == [DISC.sum(), 0]
    with pytest.raises(gs.InputError, match="'mask_background'"):
        load(tmp_path, DISC + 1, DISC + 1, DISC)


@pytest.mark.parametrize(
    ("plane", "outside", "suffix"),
    [
        (DISC * 33 + RIM * 255, [0, 255], "png"),
        (2 - DISC + RIM, {"m": [2, 3]}, "png"),
        (np.array([(255, 255, 255), (255, 0, 0)])[DISC * 1], 255, "png"),
        (~DISC * 255, 255, "jpg"),
    ],
)
def test_a_stated_background_lies_outside(tmp_path, plane, outside, suffix):
    data = load(tmp_path, plane, suffix=suffix, mask_background=outside)
    assert np.array_equal(regions(data)[0], DISC)


def test_an_empty_mask_keeps_the_sets_palette(tmp_path):
    planes = [Image.fromarray(plane.astype(np.uint8)) for plane in (DISC, DISC * 0)]
    for plane in planes:
        plane.putpalette([255, 255, 255, 200, 0, 0])
    assert [one.sum() for one in regions(load(tmp_path, *planes))] == [DISC.sum(), 0]


def test_transparency_has_one_meaning_in_a_set(tmp_path):
    cut_out, whole = np.dstack([PHOTO, DISC * 255]), np.dstack([PHOTO, DISC * 0 + 255])
    assert regions(load(tmp_path, cut_out, whole))[1].all()
    zebra = np.dstack([_ACROSS % 2 * 255, DISC * 255])
    assert "'mask_encoding: alpha'" in left_out(load(tmp_path, cut_out, cut_out, zebra), 2)
    assert np.array_equal(regions(load(tmp_path, zebra, mask_encoding="alpha"))[0], DISC)
    speck = (_DOWN < 2) & (_ACROSS < 2)
    drawn = [np.dstack([one * 255, (_ACROSS < 76) * 255]) for one in (DISC, DISC, speck)]
    assert np.array_equal(regions(load(tmp_path, *drawn))[2], speck)


def test_a_lossy_file_never_loses_a_dark_class_in_silence(tmp_path):
    assert "as PNG" in left_out(load(tmp_path, DISC * 60 + (_ACROSS > 60) * 255, suffix="jpg"), 0)


def test_large_masks_are_tried_within_a_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(mask_encoding, "_MOST_PIXELS_TRIED", DISC.size)
    assert "the 2 tried" in load(tmp_path, *[DISC] * 4).reading[0].because


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"mask_encoding": "clases"}, "Did you mean 'classes'"),
        ({"mask_encoding": {"n": "soft"}}, "no mask 'n'"),
        ({"mask_encoding": "alpha"}, "no transparency"),
        ({"mask_encoding": "soft", "mask_background": 0}, "Remove one"),
        ({"mask_background": "black"}, r"such as \[0, 255\]"),
    ],
)
def test_a_statement_that_cannot_hold_is_refused(tmp_path, options, said):
    with pytest.raises(gs.InputError, match=said):
        load(tmp_path, DISC, **options)
