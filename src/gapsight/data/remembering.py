"""Data that many checks read: each image is decoded once, as far as memory allows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.data.base import Data
from gapsight.data.subset import Subset

_MOST_BYTES = 512 << 20


class Remembering(Subset):
    """Keeps the first samples that are read. Checks read in turns, so to evict would keep none."""

    def __init__(self, whole: Data) -> None:
        super().__init__(whole, range(len(whole)))
        self.name, self._labels = whole.name, whole.row_labels()
        self._kept: dict[tuple[int, int | None], Sample] = {}
        self._room = _MOST_BYTES

    def row_labels(self) -> Sequence[Label | None]:
        return self._labels

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        return [self._read_one(row, input_side) for row in rows]

    def _read_one(self, row: int, input_side: int | None) -> Sample | Unreadable:
        if kept := self._kept.get((row, input_side)):
            return kept if kept.image.is_floating_point() else replace(kept, image=kept.image / 255)
        (entry,) = self._whole.read(range(row, row + 1), input_side)
        if isinstance(entry, Sample) and self._room > 0:
            packed = (entry.image * 255).round_().to(torch.uint8)
            kept = replace(entry, image=packed) if torch.equal(packed / 255, entry.image) else entry
            self._kept[row, input_side] = kept
            masks = [*entry.masks.values(), *(one.mask for one in entry.objects)]
            self._room -= kept.image.nbytes + sum(m.nbytes for m in masks if m is not None)
        return entry

    def __getstate__(self) -> dict[str, Any]:
        """A worker reads its own."""
        return vars(self) | {"_kept": {}, "_room": 0}
