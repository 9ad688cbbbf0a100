"""The command that reproduces the DeepGauge study, on a tiny subset."""

import csv
import struct

import pytest
import torch
from deepgauge import weights
from deepgauge.command import main
from PIL import Image
from safetensors.torch import load_file

from gapsight.data.png import write_png
from support.small import noise_images

TINY_NET = """
import torch
from torch import nn

def build():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 10 * 16, 5)
    return nn.Sequential(*layers)
"""


def figures(out):
    with (out / "study.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def stripes(folder):
    """IDX files like MNIST's, in which the label says which rows are bright."""
    for part, count in [("train", 256), ("t10k", 6)]:
        labels = torch.arange(count) % 3
        images = noise_images(count, 28, 28, 1, seed=count)[:, 0] * 50
        images += 150 * (torch.arange(28) // 9 == labels[:, None])[..., None]
        for role, array in [("images-idx3", images), ("labels-idx1", labels)]:
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (folder / f"{part}-{role}-ubyte").write_bytes(header + array.byte().numpy().tobytes())
    return str(folder)


def test_it_trains_its_own_lenets_and_measures_all_210_configurations(tmp_path):
    out = tmp_path / "out"
    main(["mnist", stripes(tmp_path), "--slow-limit=2", "--cw-steps=8", f"--out={out}"])
    rows = figures(out)
    assert sum(not row["setting"].startswith("NC") for row in rows) == 210
    assert len(rows) == 210 + 3 * 5 * 4
    alone = {(r["model"], r["setting"]): float(r["value"]) for r in rows if r["data"] == "test"}
    for row in (row for row in rows if row["data"] != "test"):
        least = min(float(row["value"]), float(row["control"]))
        assert least >= alone[row["model"], row["setting"]]
        assert least > alone[row["model"], row["setting"]] or row["setting"] != "KMNC k=10000"
    text = (out / "study.md").read_text(encoding="utf-8")
    assert "148 neurons, profiled on 256 images. 6 test images, 0 of them wrong" in text
    assert "| LeNet-4 | BIM | 6 |" in text
    assert "| LeNet-4 | JSMA | 2 |" in text
    assert "| LeNet-4 | SNAC 0σ | + JSMA | 27.7 |" in text
    assert Image.open(out / "study.png").format == "PNG"


def test_it_runs_the_imagenet_grid_for_any_model_and_folder(tmp_path):
    for number, image in enumerate(noise_images(10)):
        write_png(tmp_path / "photos" / f"{number}.png", image)
    (tmp_path / "net.py").write_text(TINY_NET)
    model, out = f"{tmp_path / 'net.py'}:build", tmp_path / "out"
    main(["imagenet", model, str(tmp_path / "photos"), "--cw-steps=8", f"--out={out}"])
    assert len(figures(out)) == 5 * 18
    assert "profiled on 8 images. 2 test images" in (out / "study.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", weights.LENETS)
def test_keras_weights_are_read_into_pytorchs_layout(name, reference_data, tmp_path):
    weights.convert(name, reference_data / "lenet", tmp_path / "read.safetensors")
    expected = load_file(reference_data / "lenet" / f"lenet{name[-1]}.safetensors")
    torch.testing.assert_close(load_file(tmp_path / "read.safetensors"), expected, rtol=0, atol=0)


def test_missing_files_are_refused_with_the_remedy(tmp_path, capsys):
    out = f"--out={tmp_path / 'out'}"
    with pytest.raises(SystemExit, match="2"):
        main(["mnist", str(tmp_path), out])
    assert "MNIST's four IDX files" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        main(["mnist", stripes(tmp_path), f"--weights={tmp_path}", out])
    assert "leave --weights out" in capsys.readouterr().err
