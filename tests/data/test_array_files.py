import gzip
import pickle
import struct
import tracemalloc

import numpy as np
import pytest
import torch

import gapsight as gs
from gapsight.data import array_files

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 6, 9), dtype=np.uint8)
LABELS = np.array([3, 1, 4, 1, 5], np.uint8)


def idx(values):
    return struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape) + values.tobytes()


def saved(folder, form, name, values):
    file = folder / f"{name}{form}"
    if form == ".npy":
        np.save(file, values)
    elif form == "-fortran.npy":
        np.save(file, np.asfortranarray(values))
    elif form.endswith(".npz"):
        (np.savez_compressed if "packed" in form else np.savez)(file, values)
    else:
        file.write_bytes(gzip.compress(idx(values)) if form.endswith(".gz") else idx(values))
    return file


def everything(data):
    return data.read(range(len(data)))


@pytest.mark.parametrize(
    "form", ["-ubyte", "-ubyte.gz", ".bin", ".npy", "-fortran.npy", ".npz", "-packed.npz"]
)
def test_every_form_gives_the_same_samples(tmp_path, form):
    data = gs.load_data(
        saved(tmp_path, form, "x", IMAGES), labels=saved(tmp_path, form, "y", LABELS)
    )
    samples = everything(data)
    assert [(s.id, s.label) for s in samples] == [("0", 3), ("1", 1), ("2", 4), ("3", 1), ("4", 5)]
    assert torch.equal(torch.cat([s.image for s in samples]), torch.from_numpy(IMAGES) / 255)
    assert data.fingerprint(range(5)) == gs.load_data(IMAGES, labels=LABELS).fingerprint(range(5))


def test_an_archive_of_several_arrays_needs_a_name_only_where_two_fit(tmp_path):
    file = tmp_path / "set.npz"
    np.savez(file, x_train=IMAGES, x_test=IMAGES[:2], y=np.array(["NA", "001"]))
    with pytest.raises(gs.InputError, match=r"x_test \(2, 6, 9\).*as in set\.npz:x_train"):
        gs.load_data(file)
    with pytest.raises(gs.InputError, match="Did you mean 'x_test'"):
        gs.load_data(f"{file}:xtest")
    assert gs.load_data(f"{file}:x_test", labels=file).distinct_labels() == ["NA", "001"]


def test_masks_come_from_array_files_too(tmp_path):
    masks = {"bright": saved(tmp_path, ".npy", "m", IMAGES > 99)}
    sample = everything(gs.load_data(saved(tmp_path, ".npy", "x", IMAGES), masks=masks))[2]
    assert np.array_equal(sample.masks["bright"], IMAGES[2] > 99)


def test_pickled_objects_are_never_loaded(tmp_path):
    np.save(tmp_path / "x.npy", np.array([IMAGES[0], None], object))
    with pytest.raises(gs.InputError, match=r"x\.npy.*pickled"):
        gs.load_data(tmp_path / "x.npy")


def test_swapped_and_miscounted_files_are_named(tmp_path):
    images, labels = saved(tmp_path, ".npy", "x", IMAGES), saved(tmp_path, ".npy", "y", LABELS[:4])
    with pytest.raises(gs.InputError, match=r"y\.npy.*belongs under 'labels'"):
        gs.load_data(labels, labels=images)
    with pytest.raises(gs.InputError, match=r"y\.npy: There are 4 labels for 5 images"):
        gs.load_data(images, labels=labels)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_huge_stated_size_is_refused_from_the_header(tmp_path, pack):
    (tmp_path / "x.idx").write_bytes(pack(struct.pack(">HBB3I", 0, 8, 3, 10**9, 999, 999)))
    with pytest.raises(gs.InputError, match="cut short or damaged"):
        gs.load_data(tmp_path / "x.idx")


def test_the_limit_on_unpacked_size_spares_plain_files(tmp_path, monkeypatch):
    monkeypatch.setattr(array_files, "MOST_UNPACKED_BYTES", 100)
    with pytest.raises(gs.InputError, match="Save it uncompressed"):
        gs.load_data(saved(tmp_path, "-packed.npz", "x", IMAGES))
    assert len(gs.load_data(saved(tmp_path, ".npz", "x", IMAGES))) == 5


@pytest.mark.parametrize("form", ["-ubyte", ".npy", ".npz"])
def test_a_large_file_is_neither_held_nor_pickled(tmp_path, form):
    file = saved(tmp_path, form, "x", np.full((400, 300, 400), 7, np.uint8))
    tracemalloc.start()
    data = gs.load_data(file)
    data.fingerprint(range(400))
    copy = pickle.loads(message := pickle.dumps(data))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < file.stat().st_size / 2
    assert len(message) < 1000
    assert copy.read(range(399, 400))[0].image.mean() == pytest.approx(7 / 255)


def test_mnist_has_its_published_digits(reference_data):
    folder = reference_data / "mnist"
    data = gs.load_data(
        folder / "t10k-images-idx3-ubyte.gz", labels=folder / "t10k-labels-idx1-ubyte.gz"
    )
    samples = everything(data)
    counts = np.bincount([sample.label for sample in samples]).tolist()
    assert counts == [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]
    assert torch.stack([s.image for s in samples]).mean() == pytest.approx(0.1325, abs=1e-4)
