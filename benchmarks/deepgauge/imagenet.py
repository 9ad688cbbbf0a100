"""The ImageNet part, for any classifier and folder of photos. Unlike the study, it runs JSMA."""

import shutil
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import gapsight as gs

from .grid import Grid, attack, run_grid

EPSILON = 8 / 255
_TEST_SHARE = 0.2


def grids(given: Namespace, **options) -> Iterator[Grid]:
    if given.profile:
        test, profile = gs.load_data(given.images, limit=given.limit), given.profile
    else:
        held_out, profile = _split(given.images, given.limit, given.out / "split")
        test = gs.load_data(held_out)
    training = gs.load_data(profile, limit=given.profile_limit)
    attacks = [
        attack("FGSM", EPSILON),
        attack("BIM", EPSILON, steps=10, step_size=EPSILON / 4),
        attack("JSMA", steps=given.jsma_steps),
        attack("CW", steps=given.cw_steps),
    ]
    model, out = gs.load_model(given.model), given.out / "run"
    yield run_grid(model.name, model, test, training, attacks, out, logits=False, **options)


def _split(images: Path, count: int | None, out: Path) -> tuple[Path, Path]:
    """Two folders of links: `count` photos spread over all of `images`, and the rest."""
    data = gs.load_data(images)
    count = count or max(1, round(_TEST_SHARE * len(data)))
    if count >= len(data) or not images.is_dir():
        raise gs.InputError(
            f"Testing {count} of the {len(data)} images in {images} leaves none to profile. "
            "Lower --limit, or give a --profile folder."
        )
    shutil.rmtree(out, ignore_errors=True)
    tested = {number * len(data) // count for number in range(count)}
    for row in range(len(data)):
        (sample,) = data.read(range(row, row + 1), 32)
        if not hasattr(sample, "id"):
            raise gs.InputError(f"{images / sample.sample}: {sample.reason} Remove or replace it.")
        link = out / ("test" if row in tested else "profile") / sample.id
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to((images / sample.id).resolve())
    return out / "test", out / "profile"
