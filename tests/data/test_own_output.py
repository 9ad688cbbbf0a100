import json

import pytest
from PIL import Image

import gapsight as gs
from gapsight.workflows.demo import lay_out

PHOTOS = ["cat/a.png", "dog/images/b.png"]


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (3, 2)).save(folder / name, "PNG")


def killed_run(folder):
    fill(folder, "store/gapsight.json", "store/units/k/images/c/x.png")
    fill(folder, "images/c/x.png", "details/c/y.png", "cues/mark/z.png")


def ids(images, **options):
    data = gs.load_data(str(images), **options)
    return [sample.id for sample in data.read(range(len(data)))]


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("out", [".", "out", "cat", "deep/er"])
def test_a_run_among_the_images_adds_none_and_hides_none(tmp_path, out, finished):
    fill(tmp_path, *PHOTOS)
    killed_run(tmp_path / out)
    if finished:
        fill(tmp_path / out, "results.json", "report.html")
    for images in (".", "*", "**", "**/*.png"):
        assert ids(tmp_path / images) == PHOTOS
    assert not gs.load_data(tmp_path).notes


@pytest.mark.parametrize("images", ["images/c", "images/c/*.png", "images/c/x.png"])
def test_a_runs_images_can_be_named_outright(tmp_path, images):
    killed_run(tmp_path)
    assert ids(tmp_path / images) == ["x.png"]


@pytest.mark.parametrize(("images", "said"), [(".", "holds a run"), ("**/*.png", "own output")])
def test_a_run_alone_is_refused_with_the_cause(tmp_path, images, said):
    killed_run(tmp_path)
    with pytest.raises(gs.InputError, match=said):
        ids(tmp_path / images)


def test_the_demos_photos_are_not_the_users(tmp_path):
    fill(tmp_path, *PHOTOS)
    lay_out(tmp_path / "demo")
    assert ids(tmp_path) == PHOTOS
    assert ids(tmp_path / "demo/photos")


def test_exports_and_masks_are_data_only_where_they_are_meant(tmp_path):
    fill(tmp_path, *PHOTOS, "made/gaps/cat/x.png", "masks/dog/images/b.png")
    fill(tmp_path, "masks/dog/previews/images/b.preview.jpg")
    (tmp_path / "made/gaps/manifest.json").write_text(json.dumps({"kind": "export", "gaps": []}))
    assert ids(tmp_path) == PHOTOS
    assert gs.load_data(tmp_path).notes == (
        "Left out, as gapsight made them: made/gaps, masks/dog.",
    )
    assert ids(tmp_path / "made") == ["gaps/cat/x.png"]
    fill(tmp_path, "masks/cat/a.png")
    data = gs.load_data(tmp_path, masks={"m": tmp_path / "masks"})
    assert [list(sample.masks) for sample in data.read(range(2))] == [["m"], ["m"]]
