"""Samples that are tensors, arrays or Pillow images."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from gapsight.core.errors import InputError, at_field
from gapsight.core.hashing import digest
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.data.arrays import image_block, named_planes, single_image
from gapsight.data.base import Data
from gapsight.data.faults import or_unreadable
from gapsight.data.images import read_image
from gapsight.data.labels import distinct, labels_by_index
from gapsight.data.masks import Masks
from gapsight.data.options import Options
from gapsight.data.reduction import Array, reduced_size
from gapsight.data.values import flatness_notes, levels_of, require_known_range, to_unit_range

_BYTES_AT_ONCE = 1 << 22


class MemoryData(Data):
    """One array of images, or a list of them in mixed sizes. Rows are converted when read."""

    def __init__(
        self, images: Any, masks: Mapping[str, Any], labels: Any, options: Options
    ) -> None:
        self._options = options
        with at_field("images"):
            self._images = _checked(images, options)
        count = len(self._images)
        self._labels: list[Label | None] = [None] * count
        if labels is not None:
            with at_field("labels"):
                self._labels, self.notes = labels_by_index(labels, count, options)
        self._masks = Masks(named_planes(masks, count), options)
        self.reading = self._masks.reading
        self.notes += self._masks.notes
        self.total, self.indices = count, range(count)[: options.limit]
        self.name = "images in memory"
        self.mask_names = tuple(masks)
        if len(getattr(images, "shape", ())) == 3 and count == 3:
            self.notes += ("These are read as three grey images. Put one colour image in a list.",)

    def __len__(self) -> int:
        return len(self.indices)

    def distinct_labels(self) -> Sequence[Label]:
        return distinct(self.row_labels())

    def row_labels(self) -> Sequence[Label | None]:
        return self._labels[: len(self)]

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        side, images = input_side if self._options.reduce else None, self._images
        found: list[Sample | Unreadable]
        if rows and isinstance(images, np.ndarray) and not reduced_size(images.shape[1:3], side):
            found = [*self._read_block(images, rows)]
        else:
            found = [or_unreadable(str(row), partial(self._read_one, row, side)) for row in rows]
        if not self.mask_names:
            return found
        return [
            or_unreadable(one.id, partial(self._masks.added_to, one, row))
            if isinstance(one, Sample)
            else one
            for row, one in zip(rows, found, strict=True)
        ]

    def fingerprint(self, rows: range) -> str | None:
        hasher = hashlib.sha256()
        for source in (self._images, *self._masks.sources.values()):
            for values in _pieces(source, rows):
                if isinstance(values, Image.Image):
                    return None  # Its palette and tags count too, and may change unseen.
                hasher.update(b"none" if values is None else _content(values))
        labels = str(rows), [self._labels[row] for row in rows]
        settings = self._options.reduce, self._options.value_range, self.mask_names
        return digest(hasher.hexdigest(), labels, settings, *self._masks.content())

    def _read_block(self, block: Array, rows: range) -> list[Sample]:
        values = block[np.arange(rows.start, rows.stop, rows.step)].transpose(0, 3, 1, 2)
        images, levels = to_unit_range(values, self._options.value_range), levels_of(values)
        samples = [
            Sample(str(row), image, str(row), self._labels[row], levels=levels)
            for row, image in zip(rows, images.unbind(), strict=True)
        ]
        for place, note in flatness_notes(images, values).items():
            samples[place] = replace(samples[place], notes=(note,))
        return samples

    def _read_one(self, row: int, input_side: int | None) -> Sample:
        sample = read_image(self._images[row], str(row), input_side, self._options.value_range)
        return replace(sample, label=self._labels[row])


def _checked(images: Any, options: Options) -> Array | list[Array | Image.Image]:
    if isinstance(images, Image.Image):
        return [images]
    if not isinstance(images, list | tuple):
        block = image_block(images)
        require_known_range(block[: options.limit], options.value_range)
        return block
    if not images:
        raise InputError("The list is empty. Give at least one image.")
    singles = []
    for row, given in enumerate(images):
        try:
            singles.append(single_image(given))
            if isinstance(singles[-1], np.ndarray):
                require_known_range(singles[-1], options.value_range)
        except InputError as error:
            raise InputError(f"Image {row}: {error}", (row,)) from None
    return singles


def _pieces(source: Any, rows: range) -> Iterator[Any]:
    """The rows of a list one by one, and those of an array a few megabytes at a time."""
    if not isinstance(source, np.ndarray):
        return (source[row] for row in rows)
    step = max(1, _BYTES_AT_ONCE // source[0].nbytes)
    parts = (rows[first : first + step] for first in range(0, len(rows), step))
    return (source[np.arange(part.start, part.stop, part.step)] for part in parts)


def _content(values: Array) -> bytes:
    return f"{values.shape}{values.dtype.str}".encode() + values.tobytes()
