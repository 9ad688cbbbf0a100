"""Store a small project in the current format, under stored/: `make fixtures`.

What a release stored must open for ever, so a folder that exists is never replaced.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

import gapsight as gs
from gapsight.core.version import FORMAT
from gapsight.coverage import CoverageState, Profile, Recorder
from gapsight.workflows.accept import accept
from support.stored import HOME, STORED, images_in

NETS = """\
from torch import nn


def build():
    pool = nn.AdaptiveAvgPool2d(1)
    return nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(), pool, nn.Flatten(), nn.Linear(4, 3))
"""
SUITE = """\
model:
  source: nets.py:build
  weights: weights.safetensors
  labels: [red, green, blue]
  resize: 8
  crop: [8, 10]
  mean: 0.1
  std: 0.5
data: {images: photos, masks: {paint: paint.png}}
baseline: baseline.json
checks:
  - kind: invariance
    name: colour
    statement: The paint does not matter.
    region: paint
    change: hue
    search: {kind: guided, steps: 12, criterion: nbc}
    evidence: {draws: 16}
  - kind: invariance
    name: tint
    change: {kind: hue, degrees: 10}
    search: {kind: grid, steps: 5}
  - kind: coverage
    name: adequacy
    profile: {images: train}
    criteria: [{kind: kmnc, k: 4}, snac, nbc, tknc, tknp, nc]
    add: [colour]
  - {kind: stability, name: maps, explainer: gradient_input, nb_samples: 3, fidelity_steps: 2}
"""
COLOURS = {
    "photos/red/a.png": (200, 40, 40),
    "photos/green/b.png": (40, 200, 40),
    "train/dark.png": (20, 30, 10),
    "train/blue.png": (30, 60, 220),
    "train/yellow.png": (150, 240, 30),
}


def lay_out(folder):
    shading = 0.6 + 0.4 * np.tri(12, 18, 3)[..., None]
    for name, colour in COLOURS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((shading * colour).astype(np.uint8)).save(folder / name)
    paint = np.zeros((12, 18), np.uint8)
    paint[:, :12] = 255
    Image.fromarray(paint).save(folder / "paint.png")
    # The neurons are red, green, blue and brightness, and the strongest colour wins.
    filters = torch.cat([torch.eye(3), torch.full((1, 3), 0.25)]).view(4, 3, 1, 1)
    weights = {"0.weight": filters, "0.bias": torch.zeros(4)}
    weights |= {"4.weight": 5 * torch.eye(3, 4), "4.bias": torch.zeros(3)}
    save_file(weights, folder / "weights.safetensors")
    (folder / "nets.py").write_text(NETS)
    (folder / "suite.yaml").write_text(SUITE)


def store(folder):
    suite = gs.load_suite(folder / "suite.yaml")
    gs.run(suite, folder / "run", device="cpu")
    accept(folder / "run", samples=["red/a.png"], note="Until we retrain.")
    gs.run(suite, folder / "run", device="cpu", fresh=True)

    train = images_in(folder / "train")
    recorder = Recorder.of(gs.load_model(suite.model), train)
    profile = Profile(recorder.layout).update(recorder(train))
    profile.save(folder / "profile.safetensors")
    state = CoverageState(recorder.layout, suite.checks[2].criteria, profile)
    state.update(recorder(images_in(folder / "photos"))).save(folder / "state.safetensors")


if __name__ == "__main__":
    target = STORED / f"format-{FORMAT}"
    if target.exists():
        sys.exit(f"{target} exists, and stands for what users have stored. It stays as it is.")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        lay_out(folder)
        store(folder)
        for file in folder.rglob("*.json*"):
            file.write_bytes(file.read_bytes().replace(bytes(folder), HOME.encode()))
        remade = "report.html", "junit.xml", "summary.md", "findings.csv", "lock", "__pycache__"
        shutil.copytree(folder, target, ignore=shutil.ignore_patterns(*remade))
    print(f"Stored {target}")
