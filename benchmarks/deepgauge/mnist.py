"""The MNIST part: 3 models × 5 data sets × 14 settings, and 4 settings of NC."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import gapsight as gs

from . import weights
from .grid import Grid, attack, run_grid

EPSILON = 0.3
# Papernot et al. allow 14.5% of the 784 pixels, and a step changes two.
JSMA_STEPS = 56


def grids(given: Namespace, **options) -> Iterator[Grid]:
    training = gs.load_data(**_files(given.folder, "train"), limit=given.profile_limit)
    test, region = gs.load_data(**_files(given.folder, "t10k"), limit=given.limit), None
    if given.slow_limit and given.slow_limit < len(test):
        # An empty region leaves an image as it is, so the baseline stays the whole test set.
        everything = len(gs.load_data(**_files(given.folder, "t10k")))
        masks, region = np.zeros((everything, 28, 28), np.uint8), "first"
        masks[: given.slow_limit] = 255
        np.save(file := given.out / "first.npy", masks)
        test = gs.load_data(**_files(given.folder, "t10k"), masks={region: file}, limit=given.limit)
    attacks = [
        attack("FGSM", EPSILON),
        attack("BIM", EPSILON, steps=10, step_size=0.05),
        attack("JSMA", region=region, steps=JSMA_STEPS, aim="random"),
        attack("CW", region=region, steps=given.cw_steps),
    ]
    for name in given.models:
        file = given.out / f"{name}.safetensors"
        if given.weights:
            weights.convert(name, given.weights, file)
        else:
            weights.train(name, training, given.epochs, file)
        model = gs.load_model(weights.source_of(name), weights=file)
        yield run_grid(
            name, model, test, training, attacks, given.out / name, logits=True, **options
        )


def _files(folder: Path, part: str) -> dict[str, Path]:
    found = {}
    for role in ("images", "labels"):
        files = sorted(file for file in folder.glob(f"{part}-{role}*ubyte*") if file.is_file())
        if not files:
            raise gs.InputError(
                f"{folder} has no {part}-{role} file. Give the folder of MNIST's four IDX files."
            )
        found[role] = files[0]
    return found
