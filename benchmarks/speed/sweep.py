"""A sweep of ResNet-18 beside its bare passes and beside nrtk, and how it grows with its images.

cd benchmarks && python -m speed.sweep REFERENCE_DATA [--images 48] [--rounds 2] [--growth 1000]

Without nrtk, the peer is a plain loop over `imagecorruptions`.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import timm
import torch
import yaml
from PIL import Image

import gapsight as gs
from speed.scaling import LAUNCHER, LENET
from speed.timing import compare, print_comparison, print_row

NAME = "resnet18.a1_in1k"
CHANGES, LEVELS, BATCH = ["fog", "blur", "noise"], 5, 16

Perturb = Callable[[np.ndarray], np.ndarray]


def of_nrtk() -> list[Perturb]:
    from nrtk.impls.perturb_image.environment import HazePerturber
    from nrtk.impls.perturb_image.photometric.blur import GaussianBlurPerturber
    from nrtk.impls.perturb_image.photometric.noise import GaussianNoisePerturber

    each = [
        perturber
        for level in range(1, LEVELS + 1)
        for perturber in (
            HazePerturber(factor=0.14 * level),
            GaussianBlurPerturber(ksize=2 * level + 1),
            GaussianNoisePerturber(seed=0, var=(4 * level / 255) ** 2),
        )
    ]
    return [lambda pixels, one=one: one(image=pixels)[0] for one in each]


def of_imagecorruptions() -> list[Perturb]:
    from imagecorruptions import corrupt

    return [
        partial(corrupt, severity=level, corruption_name=name)
        for name in ("fog", "gaussian_blur", "gaussian_noise")
        for level in range(1, LEVELS + 1)
    ]


def beside_peers(folder: Path, count: int, rounds: int, clock: Callable[[], float]) -> None:
    """The sweep's time is that of the whole run, with its intervals, pictures and report."""
    network = timm.create_model(NAME, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    model, data = gs.load_model(f"timm:{NAME}"), gs.load_data(folder)
    files, inputs = sorted(folder.glob("*/*")), torch.randn(BATCH, 3, 224, 224)
    peer, perturbers = ("nrtk", of_nrtk()) if find_spec("nrtk") else ("loop", of_imagecorruptions())

    @torch.no_grad()
    def bare(images: int) -> None:
        for _ in range(1 + len(perturbers)):
            for first in range(0, images, BATCH):
                network(inputs[: images - first])

    def ours(images: int) -> None:
        check = gs.Sweep(name="a", changes=CHANGES, levels=LEVELS, samples=images)
        gs.run(gs.Suite(model=model, data=data, checks=[check]), device="cpu")

    @torch.no_grad()
    def theirs(images: int) -> None:
        chosen = files[:: len(files) // images][:images]
        for first in range(0, images, BATCH):
            photos = [np.array(Image.open(f).convert("RGB")) for f in chosen[first : first + BATCH]]
            for perturb in (np.asarray, *perturbers):
                changed = [transform(Image.fromarray(perturb(photo))) for photo in photos]
                network(torch.stack(changed)).argmax(1)

    contenders = {"bare passes": bare, "gapsight": ours, peer: theirs}
    seconds = compare(
        {name: partial(one, count) for name, one in contenders.items()},
        rounds,
        clock,
        warm_up=lambda: [one(1) for one in contenders.values()],
    )
    title = f"ResNet-18 on {count} photos: {', '.join(CHANGES)} at {LEVELS} levels"
    print_comparison(title, seconds)


def in_new_process(count: int, clock: Callable[[], float]) -> tuple[float, float]:
    """The seconds and the peak megabytes of `gapsight run` on `count` images of 28 × 28 noise."""
    with TemporaryDirectory() as name:
        images = np.random.default_rng(0).integers(256, size=(count, 28, 28), dtype=np.uint8)
        np.save(Path(name, "images.npy"), images)
        check = {"kind": "sweep", "name": "a", "changes": CHANGES[:2], "levels": 3}
        suite = {"model": LENET, "data": "images.npy", "checks": [check | {"health_check": False}]}
        Path(name, "suite.yaml").write_text(yaml.safe_dump(suite))
        command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "gapsight", "run"]
        start = clock()
        status, kilobytes = subprocess.check_output([*command, "suite.yaml"], cwd=name).split()
        if int(status):
            raise RuntimeError(f"gapsight run ended with status {int(status)}.")
        return clock() - start, int(kilobytes) / 1024


def growth(count: int, clock: Callable[[], float]) -> None:
    (few, few_peak), (many, peak) = (in_new_process(k * count, clock) for k in (1, 10))
    print(f"A sweep of LeNet-5 on {count:,} and on {10 * count:,} small images")
    print_row("Time", f"{few:.0f} s", f"{many:.0f} s", f"{many / few:.1f}×")
    print_row("Peak memory", f"{few_peak:.0f} MB", f"{peak:.0f} MB", f"{peak / few_peak:.2f}×")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder of reference data")
    parser.add_argument("--images", type=int, default=48)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--growth", type=int, default=1000, help="the smaller number of images")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args(arguments)
    clock = (lambda: sum(os.times()[:4])) if options.cpu_time else time.perf_counter
    if options.images:
        beside_peers(options.reference / "imagenette", options.images, options.rounds, clock)
    if options.growth:
        growth(options.growth, clock)


if __name__ == "__main__":
    main()
