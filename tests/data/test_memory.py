import gc
import weakref

import numpy as np
import pytest
import torch
from PIL import Image

from gapsight.core.errors import InputError
from gapsight.data import load_data

BYTES = torch.randint(256, (4, 3, 5, 7), generator=torch.Generator().manual_seed(0)).byte()
IMAGES = BYTES.float() / 255


def stacked(data):
    return torch.stack([sample.image for sample in data.read(range(len(data)))])


@pytest.mark.parametrize(
    "images",
    [
        BYTES,
        BYTES.numpy(),
        BYTES.permute(0, 2, 3, 1),
        BYTES.permute(0, 2, 3, 1).numpy(),
        IMAGES.double().numpy(),
        IMAGES.clone().requires_grad_(),
        list(BYTES),
        [Image.fromarray(image.permute(1, 2, 0).numpy()) for image in BYTES],
    ],
)
def test_every_layout_gives_the_same_values(images):
    assert torch.equal(stacked(load_data(images)), IMAGES)


def test_grey_and_16_bit_images_keep_their_channels_and_depth():
    values = np.arange(0, 63000, 900, dtype=np.uint16).reshape(2, 5, 7)
    sample = load_data(values).read(range(1, 2))[0]
    assert (sample.id, sample.levels) == ("1", 65535)
    assert torch.equal(sample.image, torch.from_numpy(values[1:].astype(np.float32)) / 65535)


def test_floats_keep_their_values_and_are_copied():
    images = IMAGES * 0.777
    sample = load_data(images).read(range(1))[0]
    assert torch.equal(sample.image, images[0])
    assert sample.levels == 255
    sample.image.zero_()
    assert torch.equal(images, IMAGES * 0.777)


def test_a_list_may_mix_sizes_and_types():
    images = [IMAGES[0], np.zeros((9, 4), np.uint8), Image.new("RGB", (6, 2))]
    shapes = [tuple(sample.image.shape) for sample in load_data(images).read(range(3))]
    assert shapes == [(3, 5, 7), (1, 9, 4), (3, 2, 6)]


@pytest.mark.parametrize(
    "labels", [[2, 0, 1, 2], np.array([[2], [0], [1], [2]]), torch.eye(3)[[2, 0, 1, 2]]]
)
def test_labels_become_plain_numbers(labels):
    data = load_data(BYTES, labels=labels, limit=3)
    assert [repr(sample.label) for sample in data.read(range(len(data)))] == ["2", "0", "1"]


@pytest.mark.parametrize(
    "encode", [lambda m: m, lambda m: m.float()[:, None], lambda m: m.byte() * 255, list]
)
def test_masks_follow_their_rows(encode):
    masks = BYTES[:, 0] > 128
    sample = load_data(BYTES, masks={"m": encode(masks)}).read(range(2, 4))[1]
    assert torch.equal(sample.masks["m"], masks[3].float())


@pytest.mark.parametrize(
    ("images", "options", "remedy"),
    [
        (BYTES.float(), {}, "divide them"),
        (IMAGES * 2 - 1, {}, "'mean' and 'std'"),
        (BYTES.long(), {}, "convert them to uint8"),
        (IMAGES / 0, {}, "NaN"),
        ([IMAGES[0], IMAGES[1] * 255], {}, "Image 1"),
        (np.zeros((5, 7, 3)), {}, "Put it in a list"),
        (np.zeros((2, 4, 5, 7)), {}, "one or three channels"),
        ([], {}, "empty"),
        (BYTES, {"labels": [1, 2]}, "2 labels for 4 images"),
        (BYTES, {"labels": [0.5] * 4}, "whole numbers"),
        (BYTES, {"masks": {"m": np.zeros((3, 5, 7))}}, "3 masks for 4 images"),
        (BYTES, {"limit": 0}, "limit: This must be 1 or more"),
        (BYTES, {"value_range": (9, 1)}, "black comes first"),
    ],
)
def test_bad_input_is_refused_with_the_remedy(images, options, remedy):
    with pytest.raises(InputError, match=remedy):
        load_data(images, **options)


def test_a_value_range_admits_other_scales():
    torch.testing.assert_close(stacked(load_data(IMAGES * 2 - 1, value_range=(-1, 1))), IMAGES)


def test_only_the_nearly_flat_image_gets_a_note():
    images = torch.stack([BYTES[0], BYTES[1] // 32])
    assert [len(sample.notes) for sample in load_data(images).read(range(2))] == [0, 1]


def test_a_fingerprint_follows_values_and_labels():
    changed = BYTES.clone()
    changed[3, 0, 0, 0] ^= 1
    first, second = load_data(BYTES), load_data(changed)
    assert first.fingerprint(range(3)) == second.fingerprint(range(3))
    assert first.fingerprint(range(4)) != second.fingerprint(range(4))
    assert first.fingerprint(range(4)) != load_data(BYTES, labels=range(4)).fingerprint(range(4))


def test_nothing_that_was_read_is_kept():
    data = load_data(BYTES)
    image = weakref.ref(data.read(range(4))[0].image)
    gc.collect()
    assert image() is None
