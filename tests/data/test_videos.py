"""Frames of videos, against the pictures that were encoded."""

import pickle
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
import torch

import gapsight as gs
from gapsight.data import Unreadable
from support.annotating import kitti_line, save, write
from support.small import run_check

HEIGHT, WIDTH = 32, 48


def picture(number):
    """Its grey level tells its number, and its top left corner is red."""
    values = np.full((HEIGHT, WIDTH, 3), 20 + 5 * number, np.uint8)
    values[:8, :16] = 200, 30, 30
    return values


def number_of(sample):
    return round((float(sample.image.median()) * 255 - 20) / 5)


def film(file, count=40, rate=10, codec="libx264", stamps=None, prepare=None, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(file, "w") as container:
        options = {"g": "12", "bf": "2", "sc_threshold": "1000000000", "qmax": "3"} | options
        if codec == "libx264":
            options |= {"qp": "4", "sc_threshold": "0", "b_strategy": "0"}
        stream = container.add_stream(codec, rate, options, width=WIDTH, height=HEIGHT)
        if prepare:
            prepare(stream)
        for number in range(count):
            frame = av.VideoFrame.from_ndarray(picture(number), format="rgb24")
            frame.pts, frame.time_base = stamps[number] if stamps else number, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file


def samples(data):
    return data.read(range(len(data)))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *((f"clip.{suffix}", "libx264", {}) for suffix in ("mp4", "MOV", "mkv", "avi", "ts")),
        ("clip.mp4", "libx264", {"x264-params": "open-gop=1"}),
        ("clip.h264", "libx264", {}),
        ("clip.avi", "mpeg4", {}),
        ("clip.mpg", "mpeg2video", {}),
        ("clip.webm", "libvpx", {"sc_threshold": "0", "crf": "4", "qmax": "10"}),
    ],
)
def test_each_frame_is_the_same_alone_in_order_and_on_a_worker(tmp_path, name, codec, options):
    file = film(tmp_path / name, rate=25, codec=codec, **options)
    data = gs.load_data(file, fps="all")
    in_order, copy = samples(data), pickle.loads(pickle.dumps(data))
    assert list(map(number_of, in_order)) == list(range(40))
    for row in (39, 0, 11, 12, 13, 23):
        assert torch.equal(copy.read(range(row, row + 1))[0].image, in_order[row].image)
    assert list(map(number_of, samples(gs.load_data(file, fps=2)))) == [0, 13, 25, 38]


@pytest.mark.parametrize(
    ("fps", "numbers"), [(None, [0, 10, 20, 30]), ("1/3", [0, 30]), (99, list(range(40)))]
)
def test_an_id_names_the_same_frame_at_any_rate(tmp_path, fps, numbers):
    read = samples(gs.load_data(film(tmp_path / "a.b.mp4"), fps=fps))
    assert [(one.id, number_of(one)) for one in read] == [(f"a.b/frame_{k:06}", k) for k in numbers]
    assert len({one.stem for one in read}) == len(read)
    assert read[-1].notes == (f"This is the frame at 0:0{numbers[-1] / 10:.2f} of a.b.mp4.",)


def test_a_variable_rate_goes_by_time(tmp_path):
    file = film(tmp_path / "clip.mkv", 7, stamps=[0, 1, 2, 11, 12, 45, 50])
    assert list(map(number_of, samples(gs.load_data(file)))) == [0, 3, 5, 6]


@pytest.mark.parametrize(
    ("degrees", "mirrored"), [(90, False), (-90, False), (180, False), (0, True)]
)
def test_a_frame_stands_as_a_player_shows_it(tmp_path, degrees, mirrored):
    file = film(
        tmp_path / "phone.mp4", 2, prepare=lambda one: one.set_display_rotation(degrees, mirrored)
    )
    expected = np.rot90(picture(0), degrees // 90)[:, :: -1 if mirrored else 1]
    (sample,) = samples(gs.load_data(file))
    assert np.abs(sample.image.permute(1, 2, 0).numpy() * 255 - expected).mean() < 3


def test_wide_pixels_are_stretched_and_ten_bits_are_kept(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio, stream.pix_fmt = Fraction(4, 3), "yuv420p10le"

    (sample,) = samples(gs.load_data(film(tmp_path / "dv.mp4", 2, prepare=prepare)))
    assert (sample.size, sample.levels, number_of(sample)) == ((32, 64), 65535, 0)


def test_a_folder_of_videos_with_labels_masks_and_annotations(tmp_path):
    film(tmp_path / "clips/day/a.mp4", 11), film(tmp_path / "clips/night/b.mp4", 3)
    (tmp_path / "clips/night/c.mp4").write_bytes(b"no video")
    save(tmp_path / "bonnet.png", torch.ones(1, HEIGHT, WIDTH))
    write(tmp_path / "boxes/day/a/frame_000010.txt", kitti_line("Car", (1, 2, 9, 8)))
    masks = {"bonnet": tmp_path / "bonnet.png"}
    *frames, damaged = samples(
        gs.load_data(tmp_path / "clips", masks=masks, kitti=tmp_path / "boxes")
    )
    assert [(one.id, one.label, len(one.objects), *one.masks) for one in frames] == [
        ("day/a/frame_000000", "day", 0, "bonnet"),
        ("day/a/frame_000010", "day", 1, "bonnet"),
        ("night/b/frame_000000", "night", 0, "bonnet"),
    ]
    assert (type(damaged), damaged.sample) == (Unreadable, "night/c.mp4")
    save(tmp_path / "clips/poster.png")
    assert [len(gs.load_data(tmp_path / "clips", fps=fps)) for fps in (None, 1)] == [1, 4]


@pytest.mark.parametrize(("codec", "spared"), [("libx264", 0), ("mpeg4", 8)])
def test_damage_costs_only_the_frames_that_depend_on_it(tmp_path, codec, spared):
    file = film(tmp_path / "clip.mp4", codec=codec, bf="0")
    with av.open(file) as container:
        packet = list(container.demux())[15]
    with file.open("r+b") as stream:
        stream.seek(packet.pos + spared)
        stream.write(b"\0" * (packet.size - spared))
    data = gs.load_data(file, fps="all")
    for read in (samples(data), [data.read(range(row, row + 1))[0] for row in range(40)]):
        lost = [row for row, one in enumerate(read) if isinstance(one, Unreadable)]
        assert lost == list(range(15, 24))
        assert all(number_of(one) == row for row, one in enumerate(read) if row not in lost)


def test_a_run_resumes_until_the_video_changes(tmp_path):
    file, out = film(tmp_path / "clip.mp4", 11), tmp_path / "out"
    write(
        tmp_path / "net.py",
        "from torch import nn\nnet = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())",
    )
    model = f"{tmp_path}/net.py:net"

    def units():
        result, _ = run_check(model, file, out, change="hue", search={"kind": "random", "steps": 2})
        assert [one.sample for one in result.findings] == ["clip/frame_000000", "clip/frame_000010"]
        return {unit.name for unit in (out / "store/units").iterdir()}

    first, again = units(), units()
    shutil.copy(film(tmp_path / "other.mp4", 12), file)
    assert first == again != units()
