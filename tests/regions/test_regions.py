import colorsys

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from skimage import draw, morphology

import gapsight as gs
from gapsight.core.errors import InputError
from gapsight.core.sample import Sample
from gapsight.regions import Region
from gapsight.regions.base import MissingRegion
from support.changing import box_mask
from support.small import StrongestChannel, noise_images, run_check

SIZE = 40, 60
LEFT, RIGHT = box_mask(SIZE, 10, 8, 35, 30), box_mask(SIZE, 25, 15, 60, 40)
POINTS = [[5.2, 3.1], [50.3, 8.4], [30.1, 20.2], [44.7, 37.3], [8.6, 30.9]]
STATED = [
    {"kind": "box", "box": [10, 8, 35, 30]},
    {"kind": "box", "samples": {"cars/a.png": [0, 0, 0.5, 1]}, "units": "fractions"},
    {"kind": "polygon", "points": POINTS},
    {"kind": "colour", "hue": [340, 20]},
    {"kind": "outside", "region": "left"},
    {"kind": "intersection", "regions": ["left", "right"]},
    {"kind": "union", "regions": ["left", "right"]},
    {"kind": "grow", "region": "left"},
    {"kind": "shrink", "region": "left", "by": 3},
    {"kind": "soft", "region": "left", "by": "10%"},
]


def mask_of(stated, channels=3, **fields):
    image, masks = noise_images(1, *SIZE, channels)[0], {"left": LEFT, "right": RIGHT}
    masks["nothing"] = torch.zeros(SIZE)
    return Region.parse(stated).mask(Sample("cars/a.png", image, "cars/a", masks=masks, **fields))


@pytest.mark.parametrize("stated", STATED)
def test_every_region_is_a_mask_and_survives_a_suite_file(stated):
    mask, region = mask_of(stated), Region.parse(stated)
    assert (mask.shape, mask.dtype, mask.min(), mask.max()) == (SIZE, torch.float32, 0, 1)
    assert Region.parse(yaml.safe_load(yaml.safe_dump(region.stated()))) == region


def test_a_box_is_in_pixels_of_the_full_file_or_in_fractions():
    assert torch.equal(mask_of({"kind": "box", "box": [10, 8, 35, 30]}), LEFT)
    assert torch.equal(
        mask_of({"kind": "box", "box": [40, 32, 140, 120]}, full_size=(160, 240)), LEFT
    )
    fractions = {"kind": "box", "box": [10 / 60, 0.2, 35 / 60, 0.75], "units": "fractions"}
    assert torch.equal(mask_of(fractions, full_size=(160, 240)), LEFT)


def test_a_polygon_matches_scikit_image():
    expected = draw.polygon2mask(SIZE, np.array(POINTS)[:, ::-1] - 0.5)
    assert (mask_of({"kind": "polygon", "points": POINTS}).numpy() == expected).all()
    doubled = {"kind": "polygon", "points": (np.array(POINTS) * 2).tolist()}
    assert (mask_of(doubled, full_size=(80, 120)).numpy() == expected).all()


@pytest.mark.parametrize("name", ["cars/a.png", "cars/a"])
def test_a_samples_own_shape_comes_first(name):
    stated = {"kind": "box", "box": [0, 0, 5, 5], "samples": {name: [10, 8, 35, 30]}}
    assert torch.equal(mask_of(stated), LEFT)


def test_a_sample_without_a_shape_is_named():
    with pytest.raises(MissingRegion, match=r"lack 'cars/a\.png'. Did you mean 'cars/a\.jpg'"):
        mask_of({"kind": "polygon", "samples": {"cars/a.jpg": POINTS}})


@pytest.mark.parametrize(("first", "last"), [(100.1, 250.1), (330.1, 30.1)])
def test_a_colour_range_matches_the_standard_library(first, last):
    def inside(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
        after, before = hue * 360 >= first, hue * 360 <= last
        in_hue = (after and before) if first < last else (after or before)
        return in_hue and saturation >= 0.2 - 1e-6 and 0.3 <= value <= 0.9

    expected = [inside(pixel) for pixel in noise_images(1, *SIZE)[0].flatten(1).T.tolist()]
    mask = mask_of({"kind": "colour", "hue": [first, last], "value": [0.3, 0.9]})
    assert mask.flatten().bool().tolist() == expected


def test_a_grey_image_has_values_but_no_hue():
    assert not mask_of({"kind": "colour", "hue": [0, 360]}, channels=1).any()
    bright = mask_of({"kind": "colour", "value": [0.5, 1]}, channels=1)
    assert torch.equal(bright.bool(), noise_images(1, *SIZE, 1)[0, 0] > 0.5)


def test_intersection_and_union():
    both, either = (
        mask_of({"kind": kind, "regions": ["left", "right"]}) for kind in ("intersection", "union")
    )
    assert torch.equal(both, box_mask(SIZE, 25, 15, 35, 30))
    assert torch.equal(either, LEFT + RIGHT - both)


@pytest.mark.parametrize(("by", "full_size"), [(4, None), ("10%", None), ("8px", (80, 120))])
def test_grow_and_shrink_match_scikit_image(by, full_size):
    for kind, peer in (("grow", morphology.dilation), ("shrink", morphology.erosion)):
        mask = mask_of({"kind": kind, "region": "right", "by": by}, full_size=full_size)
        assert (mask.numpy() == peer(RIGHT.numpy(), morphology.disk(4))).all()


def test_nothing_stays_nothing_and_everything_stays_everything():
    assert not mask_of({"kind": "grow", "region": "nothing", "by": 5}).any()
    for kind in ("shrink", "soft"):
        everything = {"kind": "outside", "region": "nothing"}
        assert (mask_of({"kind": kind, "region": everything, "by": 5}) == 1).all()


def test_a_soft_edge_fades_inward_only():
    mask = mask_of({"kind": "soft", "region": "left", "by": 3})
    assert not mask[LEFT == 0].any()
    assert mask[19, 9:15].tolist() == pytest.approx([0, 0.15625, 0.5, 0.84375, 1, 1])


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"kind": "box"}, "Give 'box', or 'samples'"),
        ({"kind": "box", "box": [30, 8, 10, 20]}, "right > left"),
        ({"kind": "box", "box": [0, 0, 0.5, 0.5]}, "units: fractions"),
        ({"kind": "box", "box": [0, 0, 5, 5], "units": "fractions"}, "5 is no fraction"),
        ({"kind": "polygon", "points": [[0, 0], [5, 5]]}, "at least 3"),
        ({"kind": "colour"}, "Give 'hue'"),
        ({"kind": "colour", "value": [0.9, 0.1]}, "lower end first"),
        ({"kind": "grow", "region": "left", "by": 0.02}, "like 2%"),
    ],
)
def test_mistakes_are_refused(stated, message):
    with pytest.raises(ValueError, match=message):
        Region.parse(stated)


def test_a_missing_mask_is_traced_through_nested_regions():
    nested = {"kind": "union", "regions": [STATED[0], {"kind": "grow", "region": "paint"}]}
    with pytest.raises(InputError, match="no mask 'paint'") as refusal:
        Region.parse(nested).check(gs.load_data(noise_images()))
    assert refusal.value.field == ("regions", 1, "region")


def test_a_run_changes_only_the_box_of_each_sample():
    images = noise_images(2, *SIZE)
    region = {"kind": "box", "samples": {0: [10, 8, 35, 30]}}
    result, folder = run_check(StrongestChannel(), images, region=region, change="repaint")
    boxed, unboxed = result.findings
    saved = torch.from_numpy(np.array(Image.open(folder / boxed.image))).permute(2, 0, 1) / 255
    assert ((saved != images[0]).any(0) == LEFT.bool()).float().mean() > 0.999
    assert unboxed.verdict == "inconclusive"
