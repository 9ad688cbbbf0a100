import errno
import json
from pathlib import Path

import pytest
import torch
from PIL import Image, ImageFile

import gapsight as gs
from gapsight.core.sample import Sample
from gapsight.data import faults, images

FAULTS = {
    "memory": MemoryError(),
    "a decoder's memory": OSError("decoder error -9"),
    "a disk": OSError(errno.EIO, "Input/output error"),
    "open files": OSError(errno.EMFILE, "Too many open files"),
}


@pytest.fixture
def data(tmp_path):
    for folder in ("photos", "masks"):
        (tmp_path / folder).mkdir()
        Image.new("L", (6, 4), 255).save(tmp_path / folder / "a.png")
    return gs.load_data(tmp_path / "photos", masks={"m": tmp_path / "masks"})


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("folder", ["photos", "masks"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_the_moment_is_marked_as_passing(data, monkeypatch, fault, folder):
    load = ImageFile.ImageFile.load

    def failing(image):
        if image.fp and Path(image.fp.name).parent.name == folder:
            raise FAULTS[fault]
        return load(image)

    with monkeypatch.context() as patch:
        patch.setattr(ImageFile.ImageFile, "load", failing)
        (entry,) = data.read(range(1))
    assert entry.passing
    assert ("mask 'm'" in entry.reason) == (folder == "masks")
    assert isinstance(data.read(range(1))[0], Sample)


def test_memory_may_run_out_after_decoding(data, monkeypatch):
    error = RuntimeError("DefaultCPUAllocator: can't allocate memory")
    monkeypatch.setattr(images, "to_unit_range", raising(error))
    assert data.read(range(1))[0].passing


@pytest.mark.parametrize("kept", [0, 45])
def test_damage_does_not_pass(data, tmp_path, kept):
    file = tmp_path / "photos/a.png"
    file.write_bytes(file.read_bytes()[:kept])
    assert data.read(range(1))[0].passing is False


def test_a_dataset_that_raised_may_recover():
    class Remote(torch.utils.data.Dataset):
        __getitem__ = raising(KeyError("timeout"))

        def __len__(self):
            return 1

    assert gs.load_data(Remote()).read(range(1))[0].passing


@pytest.mark.parametrize("foreseen", [False, True])
def test_a_coco_file_too_large_for_memory_is_refused(data, tmp_path, monkeypatch, foreseen):
    (tmp_path / "coco.json").write_text("{}" + " " * 1000)
    if foreseen:
        monkeypatch.setattr(faults, "_memory", lambda: 2000)
    else:
        monkeypatch.setattr(json, "loads", raising(MemoryError()))
    with pytest.raises(gs.InputError, match=r"coco\.json is too large for .* memory") as refusal:
        gs.load_data(tmp_path / "photos", coco=tmp_path / "coco.json")
    assert refusal.value.field == ("coco",)
