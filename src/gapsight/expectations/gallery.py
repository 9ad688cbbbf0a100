"""The reference images of a retrieval or recognition system, as a model embeds them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.data import Data, DataSpec, resolve_data
from gapsight.data.listing import folded
from gapsight.models import Model
from gapsight.models.labels import whole_number


def label_key(label: Label) -> str:
    """The same for a folder `7`, the number 7 and a table's `7.0`."""
    number = whole_number(str(label))
    return folded(str(label)) if number is None else str(number)


@dataclass(frozen=True)
class Gallery:
    ids: tuple[str, ...]
    labels: tuple[str | None, ...]
    vectors: Tensor
    """(G, D), each of length 1."""
    rows: dict[str, list[int]]
    """By `label_key`."""

    @classmethod
    def of(cls, stated: DataSpec | Data, model: Model) -> Self:
        """Embedded once in a run, however many checks and samples use it."""
        key = "gallery", _identity(stated, model)
        if key not in model.memo:
            model.memo[key] = cls._embedded(resolve_data(stated), model)
        found: Self = model.memo[key]
        return found

    @classmethod
    def _embedded(cls, data: Data, model: Model) -> Self:
        ids, labels, vectors = [], [], []
        rows: dict[str, list[int]] = {}
        for row in range(len(data)):
            (entry,) = data.read(range(row, row + 1), model.preprocessing.input_side)
            # To go on without it would take a rival out of every comparison.
            if isinstance(entry, Unreadable):
                raise InputError(f"The gallery's {entry.sample} cannot be read. {entry.reason}")
            if not (vector := embedded([entry], model)).isfinite().all():
                raise InputError(f"The embedding of the gallery's {entry.id} is not finite.")
            ids.append(entry.id)
            labels.append(None if entry.label is None else str(entry.label))
            vectors.append(vector)
            if entry.label is not None:
                rows.setdefault(label_key(entry.label), []).append(row)
        return cls(tuple(ids), tuple(labels), torch.cat(vectors), rows)


def embedded(samples: Iterable[Sample], model: Model) -> Tensor:
    """(N, D) vectors of length 1."""
    outputs = [model.judge(model.adapt(one).image[None], one.levels) for one in samples]
    return F.normalize(torch.cat(outputs), dim=1)


def _identity(stated: DataSpec | Data, model: Model) -> Hashable:
    """A worker gets a new copy of loaded data with each unit, so that goes by its content."""
    if isinstance(stated, DataSpec):
        return repr(stated)
    hashes = model.memo.setdefault("hashes of galleries", WeakKeyDictionary())
    if stated not in hashes:
        hashes[stated] = stated.fingerprint(range(len(stated)))
    return hashes[stated] or stated
