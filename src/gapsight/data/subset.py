"""Some of the data's samples, drawn at random."""

from collections import Counter
from collections.abc import Sequence

import torch

from gapsight.core.hashing import digest
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.core.streams import stream
from gapsight.data import Data


def drawn_from(data: Data, count: int | None, *keys: object) -> Data:
    """`count` samples in their usual order. With equal `keys`, a larger draw holds a smaller."""
    if count is None or count >= len(data):
        return data
    order = torch.randperm(len(data), generator=stream("samples", *keys))
    return Subset(data, sorted(order[:count].tolist()))


def balanced_order(data: Data, *keys: object) -> list[int]:
    """All rows at random, but with the classes taking turns for as long as they last."""
    labels, seen, turns = data.row_labels(), Counter[Label | None](), {}
    for row in torch.randperm(len(data), generator=stream("samples", *keys)).tolist():
        turns[row] = seen[labels[row]]
        seen[labels[row]] += 1
    return sorted(turns, key=turns.__getitem__)


def split(data: Data, share: float, *keys: object) -> tuple[Data, Data]:
    """The data without a random `share` of each class, and that share."""
    labels = data.row_labels()
    order = torch.randperm(len(data), generator=stream("hold out", *keys)).tolist()
    places = {label: at for at, label in enumerate(dict.fromkeys(labels[row] for row in order))}
    order.sort(key=lambda row: places[labels[row]])
    held = {row for at, row in enumerate(order) if int((at + 1) * share) > int(at * share)}
    rest = [row for row in range(len(data)) if row not in held]
    return Subset(data, rest), Subset(data, sorted(held))


class Subset(Data):
    def __init__(
        self, whole: Data, rows: Sequence[int], labels: Sequence[Label] | None = None
    ) -> None:
        """`labels` are those that occur in `rows`, if they are known."""
        self._whole, self._rows, self._distinct = whole, rows, labels
        self.name = f"{len(rows):,} of {whole.name}"
        self.mask_names, self.object_labels = whole.mask_names, whole.object_labels
        self.reading, self._declared = whole.reading, whole.declared_labels

    def __len__(self) -> int:
        return len(self._rows)

    def distinct_labels(self) -> Sequence[Label]:
        return self._whole.distinct_labels() if self._distinct is None else self._distinct

    def row_labels(self) -> Sequence[Label | None]:
        labels = self._whole.row_labels()
        return [labels[row] for row in self._rows]

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        return [entry for one in self._singly(rows) for entry in self._whole.read(one, input_side)]

    def fingerprint(self, rows: range) -> str | None:
        parts = [self._whole.fingerprint(one) for one in self._singly(rows)]
        return None if None in parts else digest(parts)

    def _singly(self, rows: range) -> list[range]:
        return [range(self._rows[row], self._rows[row] + 1) for row in rows]
