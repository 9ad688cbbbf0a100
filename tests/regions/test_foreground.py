"""The foreground, with the real DINOv2."""

import pytest
import torch
from PIL import Image
from skimage import data
from typer.testing import CliRunner

import gapsight as gs
from gapsight.changes import Background
from gapsight.cli import app
from gapsight.core.errors import InputError
from gapsight.regions import Foreground, Mask, MissingRegion, Outside, Region
from gapsight.regions.foreground import resolved
from gapsight.workflows.demo import lay_out
from support.changing import image_after


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("foreground")
    lay_out(folder)
    Image.fromarray(data.brick()[:200, :300]).save(folder / "photos/vehicle/brick.png")
    return folder


def read(home, **masks):
    loaded = gs.load_data(home / "photos/vehicle", masks=masks)
    return loaded.read(range(2))


def test_it_agrees_with_segment_anything_and_finds_none_in_a_texture(home):
    brick, motorcycle = read(home, subject=home / "masks/subject/vehicle")
    ours, theirs = Foreground().mask(motorcycle), motorcycle.masks["subject"]
    assert ours.minimum(theirs).sum() / ours.maximum(theirs).sum() > 0.75
    with pytest.raises(MissingRegion, match="no clear foreground"):
        Foreground().mask(brick)


def test_the_command_writes_the_regions_masks(home, tmp_path):
    words = ["masks", str(home / "photos/vehicle"), "--foreground", "--out", str(tmp_path)]
    said = CliRunner().invoke(app, words).output
    assert "1 model-labelled mask" in said
    assert "No clear foreground was found in these" in said
    _, motorcycle = read(home, made=tmp_path)
    assert torch.equal(motorcycle.masks["made"], Foreground().mask(motorcycle))


def test_another_photos_background_comes_without_its_object(home, tmp_path):
    _, motorcycle = read(home, paint=home / "masks/colour/vehicle")
    change = Background(folder=home / "photos/vehicle", erase_foreground=True)
    change.check()
    after = image_after(change, torch.zeros_like(motorcycle.image), picture=0, cover=1)
    redness = [
        (one[0] - one[1])[motorcycle.masks["paint"] > 0].mean() for one in (motorcycle.image, after)
    ]
    assert redness[1] < 0.2 < 0.35 < redness[0]
    assert (after - motorcycle.image)[:, -20:, :60].abs().mean() < 0.02, "the floor stays"

    Image.fromarray(data.brick()[:200, :300]).save(tmp_path / "brick.png")
    with pytest.raises(InputError, match="no clear foreground"):
        Background(folder=tmp_path, erase_foreground=True).check()


def test_the_bare_name_is_the_datas_own_mask_where_it_has_one(home):
    stated = Region.parse({"kind": "outside", "region": "foreground"})
    photos, masks = home / "photos/cat", {"foreground": home / "masks/subject/cat"}
    assert resolved(stated, gs.load_data(photos)) == Outside(region=Foreground())
    assert resolved(stated, gs.load_data(photos, masks=masks)).region == Mask(name="foreground")
