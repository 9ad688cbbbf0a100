"""Numbered samples, with the boxes that were given for them in memory."""

from collections.abc import Sequence
from typing import Any

from gapsight.core.hashing import digest
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.data.annotations import finished
from gapsight.data.annotations.fitting import with_objects
from gapsight.data.annotations.targets import read_targets
from gapsight.data.base import Data
from gapsight.data.datasets import DatasetData
from gapsight.data.memory import MemoryData
from gapsight.data.options import Options


class BoxedData(Data):
    def __init__(self, plain: MemoryData | DatasetData, boxes: Any, options: Options) -> None:
        annotations = read_targets(boxes, plain.total, options)
        chosen = [annotations.of_images[index] for index in plain.indices]
        annotations = finished(
            annotations.with_only(chosen), list(map(str, plain.indices)), options
        )
        self._plain, self._drawings = plain, annotations.of_images
        self.name, self.mask_names = plain.name, plain.mask_names
        self.object_labels, self._declared = annotations.labels(), annotations.declared
        self.notes = plain.notes + annotations.notes
        self.reading = plain.reading + annotations.reading

    def __len__(self) -> int:
        return len(self._plain)

    def distinct_labels(self) -> Sequence[Label]:
        return self._plain.distinct_labels()

    def row_labels(self) -> Sequence[Label | None]:
        return self._plain.row_labels()

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        return [
            with_objects(entry, self._drawings[row], None) if isinstance(entry, Sample) else entry
            for row, entry in zip(rows, self._plain.read(rows, input_side), strict=True)
        ]

    def fingerprint(self, rows: range) -> str | None:
        images, drawings = self._plain.fingerprint(rows), (self._drawings[row] for row in rows)
        return images and digest(images, [one and one.content() for one in drawings])
