"""The label of each sample."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.sample import Label
from gapsight.data.array_files import is_array_file, read_array
from gapsight.data.faults import within_memory
from gapsight.data.listing import Listing, folded, name_of, some_of
from gapsight.data.names import ImageNames
from gapsight.data.options import Options
from gapsight.data.tables import read_table

Labelling = tuple[list[Label | None], tuple[str, ...]]
"""A label for each image, and notes for the user."""


def folder_labels(images: Sequence[PurePath]) -> list[Label | None]:
    """The name of each image's topmost sub-folder, as text."""
    return [name_of(PurePath(image.parts[0])) if image.parent.parts else None for image in images]


def labels_by_index(labels: Any, count: int, options: Options) -> Labelling:
    """The labels of images that have numbers and no file names."""
    if not _is_table(labels):
        return given_labels(labels, count), ()
    numbers = [PurePath(str(row)) for row in range(count)]
    return _from_table(labels, ImageNames(numbers), options)


def labels_of_files(labels: Any, listing: Listing, options: Options) -> Labelling:
    if labels is None:
        return folder_labels(listing.images), ()
    if not _is_table(labels):
        return given_labels(labels, len(listing.images)), ()
    return _from_table(labels, ImageNames(listing.images, listing.root), options, listing.is_part)


def _is_table(labels: Any) -> bool:
    return isinstance(labels, Path) and not is_array_file(labels)


def _from_table(
    file: Path, names: ImageNames, options: Options, is_part: bool = False
) -> Labelling:
    with within_memory(file):
        table, count = read_table(file, names, options.label_column), len(names.images)
    if table.images is None:
        if len(table.labels) != count:
            raise InputError(
                f"{file} has {len(table.labels)} labels for {count} images, and names no image. "
                "Give one label for each, in their order, or write 'image,label' on each line."
            )
        return list(table.labels), ()
    rows = names.match(table.images, [f"{file}, line {line}" for line in table.lines])
    found: list[Label | None] = [None] * count
    lines: dict[int, int] = {}
    spare = []
    for row, line, image, label in zip(rows, table.lines, table.images, table.labels, strict=True):
        if row is None:
            spare.append(f"{image or label:.80} (line {line})")
        elif label and found[row] is None:
            found[row], lines[row] = label, line
        elif label and folded(label) != folded(str(found[row])):
            raise InputError(
                f"{file}, line {line}: {name_of(names.images[row])} is '{label}' here, and "
                f"'{found[row]}' on line {lines[row]}. Keep one of them."
            )
    if not lines:
        raise InputError(
            f"{file} labels none of the images, which have names like "
            f"{name_of(names.images[0])}. Check its folders and its column of labels."
        )
    notes = []
    if bare := [names.images[row] for row in range(count)[: options.limit] if row not in lines]:
        notes.append(f"{file.name} has no label for {some_of(bare)}.")
    if spare and not is_part:
        notes.append(f"{file.name} has rows without an image: {some_of(spare)}.")
    return found, tuple(notes)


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
