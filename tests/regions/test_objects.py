import pytest
import torch
from PIL import Image

import gapsight as gs
from gapsight.regions import Objects, Region
from gapsight.regions.base import MissingRegion
from support.small import StrongestChannel, run_check


@pytest.fixture
def data(tmp_path):
    Image.new("RGB", (20, 10), (200, 20, 20)).save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("0 .25 .5 .5 1\n1 .8 0 .9 0 .9 .2 .8 .2")
    Image.new("RGB", (20, 10), (200, 20, 20)).save(tmp_path / "b.png")
    (tmp_path / "b.txt").write_text("1 .5 .5 .1 .2")
    return gs.load_data(tmp_path, yolo=tmp_path, class_names=["car", "stop sign", "bus"])


@pytest.mark.parametrize(
    ("classes", "car", "sign"), [(None, 1, 1), ("car", 1, 0), (["Stop_Sign"], 0, 1)]
)
def test_it_is_the_outlines_or_else_the_boxes_of_its_classes(data, classes, car, sign):
    region = Region.parse({"kind": "objects", "classes": classes})
    region.check(data)
    want = torch.zeros(10, 20)
    want[:, :10], want[:2, 16:18] = car, sign
    assert torch.equal(region.mask(data.read(range(1))[0]), want)


def test_what_can_never_give_a_region_is_refused(data):
    with pytest.raises(gs.InputError, match="Did you mean 'car'"):
        Objects(classes="cars").check(data)
    with pytest.raises(gs.InputError, match="No annotated object is a 'bus'"):
        Objects(classes="bus").check(data)
    with pytest.raises(gs.InputError, match="Add `coco`"):
        Objects().check(gs.load_data(torch.rand(1, 3, 4, 6)))


def test_an_image_without_the_class_is_inconclusive(data, tmp_path):
    region = Objects(classes="car")
    with pytest.raises(MissingRegion, match="no annotated car"):
        region.mask(data.read(range(1, 2))[0])
    result, _ = run_check(
        StrongestChannel(), data, tmp_path / "out", region=region, change="pixels"
    )
    assert [finding.verdict for finding in result.findings] == ["gap", "inconclusive"]
