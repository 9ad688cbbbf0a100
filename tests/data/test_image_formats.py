import struct
import zlib

import numpy as np
import pytest
import tifffile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from gapsight.core.sample import Sample, Unreadable
from gapsight.data import load_data
from gapsight.data.png import read_png, write_png


def read(file, input_side=None, **options):
    return load_data(file, **options).read(range(1), input_side)[0]


def noise(shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max + 1, shape).astype(dtype)


def as_image(values):
    planes = np.atleast_3d(values).transpose(2, 0, 1).astype(np.float32)
    return torch.from_numpy(planes) / np.iinfo(values.dtype).max


def plain_png_decoder(file):
    """Straight from the PNG specification, without interlacing: (H, W, C) over white, and white."""
    raw, chunks, at = file.read_bytes(), {}, 8
    while at < len(raw):
        length, name = struct.unpack_from(">I4s", raw, at)
        chunks[name] = chunks.get(name, b"") + raw[at + 8 : at + 8 + length]
        at += length + 12
    width, height, depth, kind = struct.unpack_from(">IIBB", chunks[b"IHDR"])
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[kind]
    lines = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), np.uint8).reshape(height, -1).tolist()
    step = max(1, depth * channels // 8)
    rows = [[0] * (step + len(lines[0]))]
    for method, *line in lines:
        row = [0] * step
        for x, byte in enumerate(line):
            a, b, c = row[x], rows[-1][x + step], rows[-1][x]
            paeth = min((a, b, c), key=lambda near, guess=a + b - c: abs(guess - near))
            row.append((byte + (0, a, b, (a + b) // 2, paeth)[method]) % 256)
        rows.append(row)
    bits = np.unpackbits(np.array(rows[1:], np.uint8)[:, step:], axis=1)
    bits = bits[:, : width * channels * depth].reshape(height, width, channels, depth)
    values, white = bits @ (1 << np.arange(depth)[::-1]), 2**depth - 1
    alpha = 1
    if kind == 3:
        alphas = np.array([*chunks.get(b"tRNS", b""), *[255] * 256])
        alpha, white = alphas[values] / 255, 255
        values = np.frombuffer(chunks[b"PLTE"], np.uint8).reshape(-1, 3)[values[..., 0]]
    elif kind in (4, 6):
        values, alpha = values[..., :-1], values[..., -1:] / white
    elif b"tRNS" in chunks:
        alpha = (values != np.frombuffer(chunks[b"tRNS"], ">u2")).any(axis=2, keepdims=True)
    return values / white * alpha + 1 - alpha, max(white, 255)


def test_pngsuite_matches_a_plain_decoder(reference_data):
    files = sorted((reference_data / "formats/pngsuite").glob("*.png"))
    assert len(files) == 19
    for file in files:
        expected, white = plain_png_decoder(file.with_name(file.name.replace("basi", "basn")))
        sample = read(file)
        assert sample.levels == white, file.name
        difference = np.abs(sample.image.permute(1, 2, 0).numpy() - expected)
        assert difference.max() <= 0.51 / white, file.name


@pytest.mark.parametrize("input_side", [None, 100])
def test_exif_samples_are_all_upright(reference_data, input_side):
    samples = load_data(reference_data / "formats/exif").read(range(9), input_side)
    for sample in samples:
        assert (sample.full_size or sample.size) == (1200, 1800)
        # The samples differ in the digit that is printed on each.
        assert (sample.image - samples[1].image).abs().mean() < 0.02


@pytest.mark.parametrize(
    "name", ["12in16bit.tif", "16bit.MM.cropped.tif", "16bit.cropped.tif", "tiff_16bit_RGB.tiff"]
)
def test_real_16_bit_tiffs_match_tifffile(reference_data, name):
    file = reference_data / "formats/pillow" / name
    assert torch.equal(read(file).image, as_image(tifffile.imread(file)))


def test_one_photo_reads_alike_in_every_format(reference_data):
    folder = reference_data / "formats/pillow"
    for name in ("hopper.avif", "hopper.heif", "hopper.webp"):
        assert (read(folder / name).image - read(folder / "hopper.jpg").image).abs().mean() < 0.04
    cmyk = [read(folder / name) for name in ("pil_sample_cmyk.jpg", "tiff_strip_cmyk_jpeg.tif")]
    assert (cmyk[0].image - cmyk[1].image).abs().mean() < 0.02


def test_every_reference_image_is_read(reference_data):
    data = load_data(reference_data / "formats/pillow")
    assert [type(one) for one in data.read(range(len(data)))] == [Sample] * 18


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_orientation_tags_turn_the_image_as_pillow_does(tmp_path, suffix, tag):
    image = Image.fromarray(noise((6, 10, 3)))
    image.getexif()[0x0112] = tag
    image.save(tmp_path / f"a.{suffix}", exif=image.getexif(), lossless=True)
    sample = read(tmp_path / f"a.{suffix}")
    assert torch.equal(sample.image, as_image(np.asarray(ImageOps.exif_transpose(image))))
    assert sample.full_size is None


@pytest.mark.parametrize("suffix", ["avif", "heic", "jpg"])
def test_phone_formats_are_turned_once(tmp_path, suffix):
    import pillow_heif

    pillow_heif.register_heif_opener()
    values = np.zeros((32, 64, 3), np.uint8)
    values[:16, :16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(values).save(tmp_path / f"a.{suffix}", exif=exif.tobytes(), quality=95)
    sample = read(tmp_path / f"a.{suffix}")
    assert (sample.image - as_image(np.rot90(values, -1))).abs().mean() < 0.02
    assert sample.full_size is None


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("layout", ["<", ">", "planar", "tiled", "grey"])
def test_16_bit_tiffs_keep_their_depth(tmp_path, layout, compression):
    values = noise((20, 36) if layout == "grey" else (20, 36, 3), np.uint16)
    tifffile.imwrite(
        tmp_path / "a.tif",
        values.transpose(2, 0, 1) if layout == "planar" else values,
        byteorder=">" if layout in (">", "grey") else "<",
        photometric="minisblack" if layout == "grey" else "rgb",
        planarconfig="separate" if layout == "planar" else None,
        tile=(16, 16) if layout == "tiled" else None,
        compression=compression,
    )
    sample = read(tmp_path / "a.tif")
    assert sample.levels == 65535
    assert torch.equal(sample.image, as_image(values))


def test_a_narrow_range_gets_a_note_and_can_be_stretched(tmp_path):
    Image.fromarray(np.array([[291, 492, 694]], np.uint16)).save(tmp_path / "a.tif")
    assert "value_range: [291, 694]" in read(tmp_path / "a.tif").notes[0]
    stretched = read(tmp_path / "a.tif", value_range=(291, 694))
    assert stretched.image.flatten().tolist() == pytest.approx([0, 201 / 403, 1], abs=1e-5)
    assert stretched.notes == ()


def test_float_files_outside_the_unit_range_need_a_value_range(tmp_path):
    Image.fromarray(np.array([[-100, 0, 300]], np.float32)).save(tmp_path / "a.tif")
    assert "value_range" in read(tmp_path / "a.tif").reason
    image = read(tmp_path / "a.tif", value_range=(-100, 300)).image
    assert image.flatten().tolist() == pytest.approx([0, 0.25, 1], abs=1e-5)


def test_cmyk_ink_becomes_its_colour(tmp_path):
    Image.new("CMYK", (3, 2), (255, 0, 0, 51)).save(tmp_path / "a.tif")
    assert (read(tmp_path / "a.tif").image[:, 0, 0] * 255).round().tolist() == [0, 204, 204]


def test_transparency_is_laid_over_white(tmp_path):
    Image.new("RGBA", (3, 2), (255, 0, 0, 51)).save(tmp_path / "a.png")
    sample = read(tmp_path / "a.png")
    assert (sample.image[:, 0, 0] * 255).round().tolist() == [255, 204, 204]
    assert "over white" in sample.notes[0]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_written_png_holds_the_exact_values(tmp_path, channels, dtype):
    values, file = noise((17, 31, channels), dtype), tmp_path / "new/folder/a.png"
    write_png(file, as_image(values), np.iinfo(dtype).max)
    decoded, white = plain_png_decoder(file)
    assert np.array_equal((decoded * white).round(), values)
    assert torch.equal(read_png(file), as_image(values))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["png", "jpg", "tif", "webp", "gif"]), st.floats(0, 1), st.integers(0, 255))
def test_a_damaged_file_never_raises(tmp_path_factory, suffix, where, byte):
    file = tmp_path_factory.mktemp("damaged") / f"a.{suffix}"
    Image.fromarray(noise((8, 12, 3))).save(file)
    raw = bytearray(file.read_bytes())
    raw[int(where * (len(raw) - 1))] = byte
    file.write_bytes(raw)
    assert isinstance(read(file, input_side=8), Sample | Unreadable)


@pytest.mark.parametrize("kept", [0, 10, 2000])
def test_a_file_that_was_cut_short_is_unreadable(tmp_path, kept):
    Image.fromarray(noise((80, 120, 3))).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:kept])
    assert read(tmp_path / "a.jpg").sample == "a.jpg"
