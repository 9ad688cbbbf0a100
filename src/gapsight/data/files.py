"""Samples that are image files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gapsight.core.errors import at_field
from gapsight.core.hashing import digest, digest_path
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.data.annotations import read_annotations
from gapsight.data.annotations.fitting import with_objects
from gapsight.data.base import Data
from gapsight.data.faults import or_unreadable
from gapsight.data.images import read_image
from gapsight.data.labels import Labelling, distinct, labels_of_files
from gapsight.data.listing import Listing, name_of, some_of, unique_stems
from gapsight.data.masks import Masks
from gapsight.data.options import Options
from gapsight.data.pairing import pair_masks


class FileData(Data):
    """The images of a folder, a file or a glob. Each is decoded when it is read."""

    _holds = "images"

    def __init__(
        self,
        listing: Listing,
        name: str,
        masks: Mapping[str, Path],
        labels: Any,
        options: Options,
        boxes: Any = None,
    ) -> None:
        self.name, self._root, self._options = name, listing.root, options
        with at_field("labels"):
            found, notes = self._labelling(labels, listing)
        self.notes = listing.notes + notes
        self._images = listing.images[: options.limit]
        self._labels = found[: options.limit]
        self._stems = unique_stems(listing.images)
        self._mask_files = {}
        for name, folder in masks.items():
            with at_field("masks", name):
                self._mask_files[name] = pair_masks(listing, folder)
        self._masks = Masks(self._mask_files, options)
        self.reading = self._masks.reading
        self.notes += self._masks.notes
        self.mask_names = tuple(masks)
        annotations = read_annotations(listing, options, boxes)
        self._drawings = annotations.of_images if annotations else None
        used = {
            *(annotations.files if annotations else ()),
            labels if isinstance(labels, Path) else None,
        }
        if skipped := [file for file in listing.skipped if listing.root / file not in used]:
            self.notes += (f"Skipped, as they are no {self._holds}: {some_of(skipped)}.",)
        if listing.left_out:
            self.notes += (f"Left out, as gapsight made them: {some_of(listing.left_out)}.",)
        if annotations:
            self.object_labels, self._declared = annotations.labels(), annotations.declared
            self.reading += annotations.reading
            self.notes += annotations.notes
        for name, files in self._mask_files.items():
            if bare := [
                image for image, mask in zip(self._images, files, strict=False) if not mask
            ]:
                self.notes += (f"There is no mask '{name}' for {some_of(bare)}.",)

    def __len__(self) -> int:
        return len(self._images)

    def distinct_labels(self) -> Sequence[Label]:
        return distinct(self._labels)

    def row_labels(self) -> Sequence[Label | None]:
        return self._labels

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        side = input_side if self._options.reduce else None
        return [
            or_unreadable(name_of(self._images[row]), partial(self._read_one, row, side))
            for row in rows
        ]

    def fingerprint(self, rows: range) -> str | None:
        try:
            settings = self._options.reduce, self._options.value_range, *self._masks.content()
            return digest(*settings, *map(self._inputs, rows))
        except OSError:
            return None

    def _labelling(self, labels: Any, listing: Listing) -> Labelling:
        if listing.described_by and labels is None:  # Its folders are splits, and no classes.
            return [None] * len(listing.images), ()
        return labels_of_files(labels, listing, self._options)

    def _read_one(self, row: int, input_side: int | None) -> Sample:
        image = self._images[row]
        sample = read_image(
            self._root / image, name_of(image), input_side, self._options.value_range
        )
        return self._completed(sample, row, self._root / image)

    def _completed(self, sample: Sample, row: int, file: Path | None) -> Sample:
        sample = replace(sample, stem=self._stems[row], label=self._labels[row])
        if self._drawings is not None:
            sample = with_objects(sample, self._drawings[row], file)
        return self._masks.added_to(sample, row)

    def _content(self, row: int) -> object:
        return digest_path(self._root / self._images[row])

    def _inputs(self, row: int) -> object:
        image = self._images[row]
        files = {name: files[row] for name, files in self._mask_files.items()}
        masks = {name: file and digest_path(file) for name, file in files.items()}
        drawing = self._drawings[row] if self._drawings else None
        return (
            name_of(image),
            self._stems[row],
            self._labels[row],
            self._content(row),
            masks,
            drawing.content() if drawing else bool(self._drawings),
        )
