"""The label of each sample."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.sample import Label
from gapsight.data.listing import name_of


def folder_labels(images: Sequence[PurePath]) -> list[Label | None]:
    """The name of each image's topmost sub-folder, as text."""
    return [name_of(PurePath(image.parts[0])) if image.parent.parts else None for image in images]


def given_labels(labels: Any, count: int) -> list[Label | None]:
    """One label for each of `count` images, from names, class numbers or one-hot rows."""
    if isinstance(labels, str | Path):
        raise InputError(f"{labels} is in no label format that gapsight reads. Use sub-folders.")
    if isinstance(labels, Tensor | np.ndarray):
        labels = labels.tolist()
    if not isinstance(labels, Iterable) or isinstance(labels, dict | set):
        raise InputError("Give the labels as a list or an array, in the order of the images.")
    found = [_label(label) for label in labels]
    if len(found) != count:
        raise InputError(f"There are {len(found)} labels for {count} images. Give one for each.")
    return found


def distinct(labels: Iterable[Label | None]) -> list[Label]:
    return [label for label in dict.fromkeys(labels) if label is not None]


def _label(given: Any) -> Label | None:
    if hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, list) and len(given) == 1:
        given = given[0]
    if given is None or isinstance(given, str):
        return given
    if isinstance(given, int) or (isinstance(given, float) and given.is_integer()):
        return int(given)
    if isinstance(given, list) and given.count(1) == 1 and given.count(0) == len(given) - 1:
        return given.index(1)
    raise InputError(f"{given!r:.60} is no label. Give class names or whole numbers.")
