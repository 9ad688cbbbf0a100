"""The ImageNet part, for any classifier and folders of photos. Unlike the study, it runs JSMA."""

import shutil
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

import gapsight as gs

from .grid import Grid, attack, run_grid

EPSILON = 8 / 255
_TEST_SHARE = 0.2


def grids(given: Namespace, **options) -> Iterator[Grid]:
    photos = _photos(given.images)
    count = given.limit or (len(photos) if given.profile else round(_TEST_SHARE * len(photos)))
    tested = _spread(list(photos), max(1, count))
    test = _linked(photos, tested, given.out / "split" / "test")
    if given.profile:
        training = gs.load_data(given.profile, limit=given.profile_limit)
    elif rest := [name for name in photos if name not in tested]:
        profiled = _spread(rest, given.profile_limit or len(rest))
        training = _linked(photos, profiled, given.out / "split" / "profile")
    else:
        raise gs.InputError(
            f"Testing all {len(photos)} images leaves none to profile. "
            "Lower --limit, or give a --profile folder."
        )
    stride = max(EPSILON / 4, 1.5 * EPSILON / given.bim_steps)
    attacks = [
        attack("FGSM", EPSILON),
        attack("BIM", EPSILON, steps=given.bim_steps, step_size=stride),
        attack("JSMA", steps=given.jsma_steps, pairs=given.jsma_pairs),
        attack("CW", steps=given.cw_steps),
    ]
    model, out = gs.load_model(given.model), given.out / "run"
    yield run_grid(model.name, model, test, training, attacks, out, logits=False, **options)


def _photos(folders: Sequence[Path]) -> dict[Path, Path]:
    """Each photo's file, by a name that keeps its class and is its own among all folders."""
    photos = {}
    for number, folder in enumerate(folders):
        if not folder.is_dir():
            raise gs.InputError(f"{folder} is no folder. Give folders of photos.")
        data = gs.load_data(folder)
        for row in range(len(data)):
            (sample,) = data.read(range(row, row + 1), 32)
            if not hasattr(sample, "id"):
                raise gs.InputError(
                    f"{folder / sample.sample}: {sample.reason} Remove or replace it."
                )
            name = Path(sample.id)
            photos[name.with_name(f"{number}-{name.name}")] = (folder / name).resolve()
    return photos


def _spread(names: Sequence[Path], count: int) -> set[Path]:
    count = min(count, len(names))
    return {names[number * len(names) // count] for number in range(count)}


def _linked(photos: dict[Path, Path], names: set[Path], folder: Path):
    shutil.rmtree(folder, ignore_errors=True)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(photos[name])
    return gs.load_data(folder)
