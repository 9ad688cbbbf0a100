import sys

import numpy as np
import pytest
import torch
from PIL import Image, PngImagePlugin
from typer.testing import CliRunner

import gapsight as gs
from gapsight.cli import app
from gapsight.regions import Objects
from gapsight.workflows.masks import labellers
from gapsight.workflows.masks.prompts import Prompt


class StandIns:
    """A car is whatever is red, and an outline is its box or the pixel of each point."""

    def __init__(self, device):
        pass

    def require_known(self, classes):
        pass

    def find(self, picture, classes, score):
        box = Image.fromarray(np.asarray(picture)[..., 0] > 127).getbbox()
        return [Prompt(box)] if box and "car" in classes else []

    def outline(self, picture, prompts):
        plane = np.zeros(picture.size[::-1], np.float32)
        for prompt in prompts:
            left, top, right, bottom = map(round, prompt.box or (0, 0, 0, 0))
            plane[top:bottom, left:right] = 1
            for x, y in prompt.points:
                plane[int(y), int(x)] = 1
        return plane


def photo(file, box=None, size=(60, 40), **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    image = Image.new("RGB", size, "navy")
    if box:
        image.paste("red", box)
    image.save(file, **options)


def masks(*words, images="photos", out="out", status=0):
    done = CliRunner().invoke(app, ["masks", str(images), "--out", str(out), *words])
    assert done.exit_code == status, done.output
    return done.output


def boxes(out="out"):
    """The box around each image's mask, as a suite reads it."""
    data = gs.load_data("photos", masks={"m": out})
    return {
        sample.id: Image.fromarray(sample.masks["m"].numpy() > 0).getbbox()
        for sample in data.read(range(len(data)))
        if getattr(sample, "masks", None)
    }


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(labellers, "Labellers", StandIns)
    photo(tmp_path / "photos/a.png", (10, 5, 30, 15))
    return tmp_path / "photos"


@pytest.mark.parametrize("out", ["out", "photos/masks"])
def test_a_suite_reads_the_masks_as_they_are(photos, out):
    exif = Image.Exif()
    exif[274] = 6
    photo(photos / "a.bmp", (1, 2, 3, 4))
    photo(photos / "sub/turned é.png", (10, 5, 30, 15), exif=exif)
    photo(photos / "[empty].png")
    (photos / "broken.jpg").write_bytes(b"")
    said = masks("--class", "car", out=out)
    want = {"a.png": (10, 5, 30, 15), "a.bmp": (1, 2, 3, 4), "sub/turned é.png": (25, 10, 35, 30)}
    assert boxes(out) == want
    assert "3 model-labelled masks" in said
    assert "--point:\n  [empty].png\n" in said
    assert "broken.jpg: It is empty" in said
    assert len(list((photos.parent / out / "previews").rglob("*.jpg"))) == 3
    assert "Up to date already: 3" in masks("--class", "car", out=out)


def test_a_large_photo_gets_a_mask_of_its_full_size(photos):
    photo(photos / "a.png", size=(3000, 2200), compress_level=1)
    masks("--box", "600,25%,1500,50%")
    with Image.open("out/a.png") as mask:
        assert mask.size == (3000, 2200)
        assert mask.getbbox() == pytest.approx((600, 550, 1500, 1100), abs=2)


@pytest.mark.parametrize("edit", ["keeping the text", "plainly", "in another format"])
def test_an_edited_mask_is_kept_until_told_otherwise(photos, edit):
    masks("--class", "car")
    mask, text = Image.open("out/a.png"), PngImagePlugin.PngInfo()
    mask.paste(255, (0, 0, 2, 2))
    if edit == "keeping the text":
        text.add_text("gapsight", mask.info["gapsight"])
    file = photos.parent / ("out/a.tif" if edit == "in another format" else "out/a.png")
    mask.save(file, pnginfo=text)
    if file.suffix == ".tif":
        file.with_suffix(".png").unlink()
    for request in (["--class", "car"], ["--class", "bus"], ["--point", "5,6"]):
        assert "Kept your own or edited masks for a.png" in masks(*request)
        assert boxes() == {"a.png": (0, 0, 30, 15)}
    masks("--point", "5,6", "--overwrite")
    assert boxes() == {"a.png": (5, 6, 6, 7)}


def test_its_own_masks_follow_the_photo_and_the_request(photos):
    masks("--class", "car")
    photo(photos / "a.png", (1, 2, 3, 4))
    masks("--class", "car")
    assert boxes() == {"a.png": (1, 2, 3, 4)}
    assert "Nothing was found" in masks("--class", "bus")
    assert not list(photos.parent.glob("out/**/*.*"))


def test_a_mark_outside_an_image_is_reported(photos):
    assert "a.png: A box or point lies outside its 60×40" in masks("--point", "10,45")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "Say what to outline"),
        (["--class", "car", "--point", "1,2"], "either --class or"),
        (["--box", "1,2,3"], "LEFT,TOP,RIGHT,BOTTOM"),
        (["--box", "30,2,10,20"], "is empty"),
        (["--point", "0.5,0.5"], "like 50%"),
        (["--class", "car", "--out", "photos"], "where gapsight writes"),
    ],
)
def test_mistakes_are_refused_before_any_work(photos, words, said):
    assert said in masks(*words, status=2)
    assert [file.name for file in photos.parent.rglob("*.*")] == ["a.png"]


def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    photo(tmp_path / "a.png")
    said = masks("--class", "car", images=tmp_path, out=tmp_path / "out", status=2)
    assert 'pip install "gapsight[hf]"' in said


def test_the_real_models_agree_with_cocos_annotators(reference_data, tmp_path):
    street = reference_data / "street"
    assert "Did you mean 'bus'" in masks("--class", "buss", images=street, out=tmp_path, status=2)
    masks("--class", "Bus", images=street, out=tmp_path)
    data = gs.load_data(street, masks={"bus": tmp_path}, coco=street / "instances.json")
    (sample,) = data.read(range(1))
    ours, theirs = sample.masks["bus"], Objects(classes="bus").mask(sample)
    assert torch.minimum(ours, theirs).sum() / torch.maximum(ours, theirs).sum() > 0.8
