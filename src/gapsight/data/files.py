"""Samples that are image files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gapsight.core.errors import InputError, at_field
from gapsight.core.hashing import digest, digest_path
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.data.base import Data
from gapsight.data.images import read_image
from gapsight.data.labels import distinct, folder_labels, given_labels
from gapsight.data.listing import list_images, name_of, some_of, unique_stems
from gapsight.data.masks import with_masks
from gapsight.data.options import Options
from gapsight.data.pairing import pair_masks


class FileData(Data):
    """The images of a folder, a file or a glob. Each is decoded when it is read."""

    def __init__(
        self, place: Path, masks: Mapping[str, Path], labels: Any, options: Options
    ) -> None:
        with at_field("images"):
            listing = list_images(place, leave_out=list(masks.values()))
        count = len(listing.images)
        with at_field("labels"):
            found = folder_labels(listing.images) if labels is None else given_labels(labels, count)
        self._root, self._options = listing.root, options
        self._images = listing.images[: options.limit]
        self._labels = found[: options.limit]
        self._stems = unique_stems(listing.images)
        self._masks = {}
        for name, folder in masks.items():
            with at_field("masks", name):
                self._masks[name] = pair_masks(listing, folder)
        self.name = name_of(place.relative_to(listing.root.parent))
        self.mask_names = tuple(masks)
        if listing.skipped:
            self.notes += (f"Skipped, as they are no images: {some_of(listing.skipped)}.",)
        for name, files in self._masks.items():
            if bare := [
                image for image, mask in zip(self._images, files, strict=False) if not mask
            ]:
                self.notes += (f"There is no mask '{name}' for {some_of(bare)}.",)

    def __len__(self) -> int:
        return len(self._images)

    def distinct_labels(self) -> Sequence[Label]:
        return distinct(self._labels)

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        return [self._read_one(row, input_side if self._options.reduce else None) for row in rows]

    def fingerprint(self, rows: range) -> str | None:
        try:
            return digest(self._options.reduce, self._options.value_range, *map(self._inputs, rows))
        except OSError:
            return None

    def _read_one(self, row: int, input_side: int | None) -> Sample | Unreadable:
        image = self._images[row]
        try:
            sample = read_image(
                self._root / image, name_of(image), input_side, self._options.value_range
            )
        except InputError as error:
            return Unreadable(name_of(image), str(error))
        sample = replace(sample, stem=self._stems[row], label=self._labels[row])
        return with_masks(sample, self._masks_of(row))

    def _masks_of(self, row: int) -> dict[str, Path | None]:
        return {name: files[row] for name, files in self._masks.items()}

    def _inputs(self, row: int) -> object:
        image = self._images[row]
        masks = {name: file and digest_path(file) for name, file in self._masks_of(row).items()}
        return (
            name_of(image),
            self._stems[row],
            self._labels[row],
            digest_path(self._root / image),
            masks,
        )
