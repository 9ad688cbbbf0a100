import struct
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from gapsight.data import load_data
from gapsight.data.png import read_png, write_png
from gapsight.data.reduction import scale_box


def ramp(height, width):
    down, across = np.meshgrid(*((np.arange(n) + 0.5) / n for n in (height, width)), indexing="ij")
    return np.stack([down, across, down * across], axis=2)


@pytest.mark.parametrize(("name", "levels"), [("a.jpg", 255), ("a.png", 255), ("a.png", 65535)])
def test_a_large_photo_is_reduced_to_twice_the_input(tmp_path, name, levels):
    if levels == 255:
        Image.fromarray((ramp(403, 605) * 255).round().astype(np.uint8)).save(tmp_path / name)
    else:
        write_png(tmp_path / name, torch.from_numpy(ramp(403, 605)).permute(2, 0, 1), levels)
    (sample,) = load_data(tmp_path).read(range(1), input_side=20)
    assert (sample.size, sample.full_size) == ((40, 60), (403, 605))
    assert np.abs(sample.image.permute(1, 2, 0).numpy() - ramp(40, 60)).mean() < 0.004
    assert "605×403" in sample.notes[0]
    assert "reduce: false" in sample.notes[0]
    write_png(tmp_path / "copy.png", sample.image, sample.levels)
    assert torch.equal(read_png(tmp_path / "copy.png"), sample.image)


@pytest.mark.parametrize(("input_side", "reduce"), [(None, True), (20, True), (10, False)])
def test_it_stays_whole_when_turned_off_or_not_over_four_times(tmp_path, input_side, reduce):
    Image.fromarray((ramp(80, 120) * 255).astype(np.uint8)).save(tmp_path / "a.jpg")
    (sample,) = load_data(tmp_path, reduce=reduce).read(range(1), input_side)
    assert (sample.size, sample.full_size, sample.notes) == ((80, 120), None, ())


def test_a_thin_line_in_a_mask_keeps_its_area():
    mask = np.zeros((1, 400, 600), bool)
    mask[0, 123] = True
    (sample,) = load_data(ramp(400, 600)[None], masks={"line": mask}).read(range(1), 20)
    expected = torch.zeros(40, 60)
    expected[12] = 0.1
    torch.testing.assert_close(sample.masks["line"], expected)


def test_boxes_follow_the_reduction():
    assert scale_box((100, 40, 300, 80), (400, 600), (100, 300)) == (50, 10, 150, 20)


def flat_jpeg(file, width, height):
    """A mid-grey colour JPEG, whose 16×16 blocks are all alike, made without holding its pixels."""
    Image.new("RGB", (16, 16), (128, 128, 128)).save(file, subsampling=2)
    raw = bytearray(file.read_bytes())
    struct.pack_into(">HH", raw, raw.index(b"\xff\xc0") + 5, height, width)
    scan = raw.index(b"\xff\xda") + 14
    file.write_bytes(raw[:scan] + raw[scan:-2] * (width // 16 * (height // 16)) + raw[-2:])


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_200_megapixels_with_a_mask_run_within_2_gb(tmp_path):
    flat_jpeg(tmp_path / "a.jpg", 16320, 12240)
    mask = Image.new("1", (16320, 12240))
    mask.paste(1, (0, 0, 4080, 12240))
    mask.save(tmp_path / "a.png", compress_level=1)
    (tmp_path / "a.txt").write_text("0 0 0 0.5 0 0.5 1 0 1")
    script = """
import gapsight as gs
from torch import nn

data = gs.load_data("a.jpg", masks={"m": "a.png"}, yolo="a.txt")
(sample,) = data.read(range(1), 224)
net = nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(12, 3))
search = {"kind": "gradient", "steps": 2}
check = gs.Invariance(name="c", region="m", change="pixels", search=search, evidence=False)
results = gs.run(gs.Suite(model=gs.load_model(net, resize=224), data=data, checks=[check]), "out")
shares = [round(float(mask.mean()), 2) for mask in (sample.masks["m"], sample.objects[0].mask)]
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(*sample.size, *shares, (results.folder / results.checks[0].findings[0].image).exists(), peak)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    *found, kilobytes = done.stdout.decode().split() or [done.stderr]
    assert found == ["448", "597", "0.25", "0.5", "True"], done.stderr
    assert int(kilobytes) < 2_000_000


def test_past_the_limit_the_header_is_enough_to_refuse(tmp_path):
    flat_jpeg(tmp_path / "a.jpg", 20000, 16000)
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:1000])
    before = Image.MAX_IMAGE_PIXELS
    (unreadable,) = load_data(tmp_path).read(range(1), 224)
    assert "300 megapixels" in unreadable.reason
    assert before == Image.MAX_IMAGE_PIXELS is not None
