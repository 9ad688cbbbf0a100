"""The label of each sample."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.sample import Label
from gapsight.data.array_files import read_array
from gapsight.data.listing import name_of
from gapsight.data.options import Options

Labelling = tuple[list[Label | None], tuple[str, ...]]
"""A label for each image, and notes for the user."""


def folder_labels(images: Sequence[PurePath]) -> list[Label | None]:
    """The name of each image's topmost sub-folder, as text."""
    return [name_of(PurePath(image.parts[0])) if image.parent.parts else None for image in images]


def labels_by_index(labels: Any, count: int, options: Options) -> Labelling:
    """The labels of images that have numbers and no file names."""
    return given_labels(labels, count), ()


def given_labels(labels: Any, count: int) -> list[Label | None]:
    """One label for each of `count` images, from names, class numbers or one-hot rows."""
    if isinstance(labels, Path):
        values = read_array(labels, "labels")
        try:
            return given_labels(values, count)
        except InputError as error:
            raise InputError(f"{labels}: {error}") from None
    if isinstance(labels, Tensor | np.ndarray):
        if labels.ndim > 2:
            raise InputError(f"The shape {tuple(labels.shape)} is not that of labels. Give (N,).")
        if labels.ndim:
            _require_count(len(labels), count)
        labels = labels.tolist()
    if not isinstance(labels, Iterable) or isinstance(labels, dict | set):
        raise InputError("Give the labels as a list or an array, in the order of the images.")
    found = [label if type(label) is int else as_label(label) for label in labels]
    _require_count(len(found), count)
    return found


def distinct(labels: Iterable[Label | None]) -> list[Label]:
    return [label for label in dict.fromkeys(labels) if label is not None]


def _require_count(labels: int, images: int) -> None:
    if labels != images:
        raise InputError(f"There are {labels} labels for {images} images. Give one for each.")


def as_label(given: Any) -> Label | None:
    if hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, list) and len(given) == 1:
        given = given[0]
    if isinstance(given, bytes):
        given = given.decode(errors="replace")
    if given is None or isinstance(given, str):
        return given
    if isinstance(given, int) or (isinstance(given, float) and given.is_integer()):
        return int(given)
    if isinstance(given, list) and given.count(1) == 1 and given.count(0) == len(given) - 1:
        return given.index(1)
    raise InputError(f"{given!r:.60} is no label. Give class names or whole numbers.")
