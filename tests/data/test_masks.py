import numpy as np
import pytest
import torch
from PIL import Image

from gapsight.core.errors import InputError
from gapsight.data import load_data

_DOWN, _ACROSS = np.mgrid[:48, :80]
DISC = (_DOWN - 20) ** 2 + (_ACROSS - 30) ** 2 < 15**2
PHOTO = np.random.default_rng(0).integers(0, 256, (48, 80, 3), np.uint8)


def painted(outside, inside, dtype=np.uint8):
    return Image.fromarray(np.array([outside, inside], dtype)[DISC.astype(int)])


def with_palette(outside, inside, colours):
    image = painted(outside, inside)
    image.putpalette(colours)
    return image


def save(file, image):
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file)


def read_with(folder, mask, name="a.png"):
    save(folder / "photos/a.jpg", Image.fromarray(PHOTO))
    save(folder / "masks" / name, mask)
    return load_data(folder / "photos", masks={"m": folder / "masks"}).read(range(1))[0]


def drawn_with_a_clear_border():
    values = np.array(painted((0, 0, 0, 255), (255, 255, 255, 255)))
    values[:, -4:] = (255, 255, 255, 0)
    return Image.fromarray(values)


ENCODINGS = {
    "0 and 1": painted(0, 1),
    "0 and 255": painted(0, 255),
    "0 and 128": painted(0, 128),
    "one bit": Image.fromarray(DISC),
    "16 bits": painted(0, 65535, np.uint16),
    "0 and 1 in 16 bits": painted(0, 1, np.uint16),
    "0 and 255 in 16 bits": painted(0, 255, np.uint16),
    "white on black": painted((0, 0, 0), (255, 255, 255)),
    "dark blue on black": painted((0, 0, 0), (0, 0, 128)),
    "a colour map": painted((68, 1, 84), (253, 231, 36)),
    "opaque with alpha": painted((0, 0, 0, 255), (255, 255, 255, 255)),
    "black, alpha only": painted((0, 0, 0, 0), (0, 0, 0, 255)),
    "white, alpha only": painted((255, 0), (255, 255)),
    "half-clear paint": painted((0, 0, 0, 0), (255, 0, 0, 128)),
    "a cut-out": Image.fromarray(np.dstack([PHOTO, DISC * np.uint8(255)])),
    "drawn, with a clear border": drawn_with_a_clear_border(),
    "palette": with_palette(0, 1, [0, 0, 0, 128, 0, 0]),
    "palette with white first": with_palette(1, 0, [255, 255, 255, 0, 0, 0]),
    "palette all black": with_palette(0, 1, [0] * 6),
    "palette without black": with_palette(0, 1, [255, 255, 255, 200, 0, 0]),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_reads_alike(tmp_path, encoding):
    mask = read_with(tmp_path, ENCODINGS[encoding]).masks["m"]
    assert torch.equal(mask, torch.from_numpy(DISC).float())


@pytest.mark.parametrize("encoding", ["0 and 255", "0 and 128", "dark blue on black"])
def test_a_jpeg_mask_does_not_grow(tmp_path, encoding):
    mask = read_with(tmp_path, ENCODINGS[encoding], "a.jpg").masks["m"]
    assert (mask.numpy() != DISC).sum() <= 0.03 * DISC.sum()


@pytest.mark.parametrize(("value", "weight"), [(0, 0), (1, 1), (255, 1)])
def test_a_mask_may_be_empty_or_full(tmp_path, value, weight):
    assert read_with(tmp_path, painted(value, value)).masks["m"].unique().tolist() == [weight]


def test_class_numbers_count_fully_beside_an_outline_of_255(tmp_path):
    classes = DISC.astype(np.uint8)
    classes[20, 15:46] *= 255
    assert np.array_equal(read_with(tmp_path, Image.fromarray(classes)).masks["m"], DISC)


def test_soft_edges_stay_soft(tmp_path):
    soft = np.tile(np.linspace(0, 255, 80).astype(np.uint8), (48, 1))
    mask = read_with(tmp_path, Image.fromarray(soft)).masks["m"]
    assert torch.equal(mask, torch.from_numpy(soft).float() / 255)


def test_a_mask_is_in_the_upright_frame(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "a.jpg", exif=exif)
    save(tmp_path / "upright.png", painted(0, 255))
    save(tmp_path / "stored.png", Image.fromarray(np.rot90(DISC)))
    masks = {name: tmp_path / f"{name}.png" for name in ("upright", "stored")}
    (sample,) = load_data(tmp_path / "a.jpg", masks=masks).read(range(1))
    assert list(sample.masks) == ["upright"]
    assert np.array_equal(sample.masks["upright"], DISC)
    assert "48×80" in sample.notes[0]
    assert "upright image" in sample.notes[0]


@pytest.fixture
def folders(tmp_path):
    for name in ("cat/a", "cat/b", "dog/a"):
        save(tmp_path / f"photos/{name}.jpg", Image.fromarray(PHOTO))
    save(tmp_path / "masks/cat/A.PNG", painted(0, 255))
    save(tmp_path / "masks/dog/a.jpg.png", painted(255, 255))
    return tmp_path


@pytest.mark.parametrize(
    ("images", "areas"),
    [
        ("photos", [DISC.sum(), None, DISC.size]),
        ("photos/**/*.jpg", [DISC.sum(), None, DISC.size]),
        ("photos/cat/*.jpg", [DISC.sum(), None]),
        ("photos/dog/a.jpg", [DISC.size]),
    ],
)
def test_masks_match_by_relative_path(folders, images, areas):
    data = load_data(folders / images, masks={"m": folders / "masks"})
    samples = data.read(range(len(data)))
    assert [int(one.masks["m"].sum()) if one.masks else None for one in samples] == areas
    assert all("no mask 'm'" in one.notes[0] for one in samples if not one.masks)


def test_a_damaged_mask_only_leaves_that_mask_out(folders):
    (folders / "masks/cat/b.png").write_bytes(b"")
    sample = load_data(folders / "photos", masks={"m": folders / "masks"}).read(range(1, 2))[0]
    assert (sample.size, dict(sample.masks)) == ((48, 80), {})
    assert "b.png" in sample.notes[0]


def test_a_folder_that_matches_no_image_is_refused(folders):
    save(folders / "other/a_mask.png", painted(0, 255))
    with pytest.raises(InputError, match=r"for cat/a\.jpg, save .*a\.png") as refusal:
        load_data(folders / "photos", masks={"m": folders / "other"})
    assert refusal.value.field == ("masks", "m")


def test_masks_among_the_images_are_no_samples(folders):
    (folders / "masks").rename(folders / "photos/masks")
    assert len(load_data(folders / "photos", masks={"m": folders / "photos/masks"})) == 3


def test_an_image_is_never_its_own_mask(folders):
    with pytest.raises(InputError, match="No mask"):
        load_data(folders / "photos", masks={"m": folders / "photos"})
