"""Every kind of data reads the same on a worker as it does at home."""

import json

import cloudpickle
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset
from torchvision.transforms.functional import to_pil_image

import gapsight as gs
from support.small import noise_images

IMAGES, LABELS = noise_images(3), [2, 0, 1]
MASKS = {"part": IMAGES[:, 0] > 0.5}


def annotated_folder(folder):
    for number, image in enumerate(IMAGES):
        to_pil_image(image).save(folder / f"{number}.png")
    outline = {"image_id": 0, "category_id": 1, "segmentation": [[1, 1, 9, 2, 5, 8]]}
    content = {
        "images": [{"id": 0, "file_name": "0.png"}],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [outline],
    }
    (folder / "coco.json").write_text(json.dumps(content))
    return gs.load_data(folder, labels=LABELS, coco=folder / "coco.json")


def archive(folder):
    np.savez(folder / "set.npz", test=IMAGES, train=1 - IMAGES, labels=LABELS)
    return gs.load_data(f"{folder}/set.npz:test", labels=folder / "set.npz")


KINDS = {
    "folder": annotated_folder,
    "archive": archive,
    "tensor": lambda _: gs.load_data(IMAGES, labels=LABELS, masks=MASKS),
    "pictures": lambda _: gs.load_data([to_pil_image(image) for image in IMAGES], labels=LABELS),
    "loader": lambda _: gs.load_data(DataLoader(TensorDataset(IMAGES, torch.tensor(LABELS)), 2)),
    "generator": lambda _: gs.load_data(pair for pair in zip(IMAGES, LABELS, strict=True)),
}


def content(sample):
    masks = [*sample.masks.values(), *(one.mask for one in sample.objects)]
    return sample.id, sample.label, sample.image.tolist(), [mask.tolist() for mask in masks]


@pytest.mark.parametrize("kind", KINDS)
def test_data_and_its_first_sample_survive_pickling(tmp_path, kind):
    data, rows = KINDS[kind](tmp_path), range(3)
    samples = data.read(rows)
    copy, first = cloudpickle.loads(cloudpickle.dumps((data, samples[0])))
    assert [sample.label for sample in samples] == LABELS
    assert list(map(content, copy.read(rows))) == list(map(content, samples))
    assert content(first) == content(samples[0])
    assert copy.fingerprint(rows) == data.fingerprint(rows)


def test_a_named_array_is_fingerprinted_by_its_content(tmp_path):
    before = archive(tmp_path).fingerprint(range(3))
    np.savez(tmp_path / "set.npz", test=1 - IMAGES, train=IMAGES, labels=LABELS)
    after = gs.load_data(f"{tmp_path}/set.npz:test", labels=tmp_path / "set.npz")
    assert before != after.fingerprint(range(3))
