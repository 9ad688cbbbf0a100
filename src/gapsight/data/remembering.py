"""Data that many checks read: each image is decoded once, as far as memory allows."""

from collections.abc import Sequence
from typing import Any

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
        return [self._kept.get((row, input_side)) or self._keep(row, input_side) for row in rows]

    def _keep(self, row: int, input_side: int | None) -> Sample | Unreadable:
        (entry,) = self._whole.read(range(row, row + 1), input_side)
        if isinstance(entry, Sample) and self._room > 0:
            self._kept[row, input_side] = entry
            masks = [*entry.masks.values(), *(one.mask for one in entry.objects)]
            self._room -= entry.image.nbytes + sum(m.nbytes for m in masks if m is not None)
        return entry

    def __getstate__(self) -> dict[str, Any]:
        """A worker reads its own."""
        return vars(self) | {"_kept": {}, "_room": 0}
