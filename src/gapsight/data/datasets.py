"""Samples that come from a torch Dataset or DataLoader."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from torch.utils import data as loading

from gapsight.core.errors import InputError, at_field, one_line
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.data.annotations.coco_detection import CocoObjects, is_coco_detection
from gapsight.data.annotations.targets import target_in
from gapsight.data.arrays import named_planes
from gapsight.data.base import Data
from gapsight.data.faults import PassingFault, or_unreadable
from gapsight.data.images import read_image
from gapsight.data.items import Collate, Item, holds_boxes, take_apart
from gapsight.data.labels import as_label, distinct, labels_by_index
from gapsight.data.masks import Masks
from gapsight.data.options import Options
from gapsight.data.streamed import StoredStream
from gapsight.data.values import require_known_range

_CHECKED_UP_FRONT = 8
_DRAWING_FROM_ALL = (
    loading.SequentialSampler,
    loading.RandomSampler,
    loading.WeightedRandomSampler,
    loading.DistributedSampler,
)


def is_dataset(given: Any) -> bool:
    """Torch's loader takes anything with items and a length, so this does too."""
    if isinstance(given, loading.Dataset | loading.DataLoader | Iterator):
        return True
    plain = isinstance(given, Sequence | Mapping) or hasattr(given, "__array__")
    return not plain and isinstance(given, Sized) and hasattr(given, "__getitem__")


class DatasetData(Data):
    """A sample's id is its index in the dataset, however a loader shuffles or batches it."""

    def __init__(
        self, given: Any, masks: Mapping[str, Any], labels: Any, options: Options, boxes: Any = None
    ) -> None:
        self._options, self._collate = options, _own_collate(given)
        self._source: Any = given.dataset if isinstance(given, loading.DataLoader) else given
        self.name, self.mask_names = type(self._source).__name__, tuple(masks)
        self._named_parts = [
            (p, names) for p in _parts(self._source) if (names := _folder_names(p))
        ]
        self._folders = distinct(name for _, names in self._named_parts for name in names)
        self._holds_boxes, self._has_boxes = False, boxes is not None
        self._streamed_targets: list[Any] | None = [] if boxes is True else None
        with at_field("images"):
            if isinstance(self._source, loading.IterableDataset | Iterator):
                self._source = StoredStream(self._streamed())
            elif not isinstance(self._source, Sized):
                raise InputError(f"{self.name} has no length. Give it a __len__ method.")
            self.total = count = len(self._source)
            self.indices = (_chosen_indices(given) or range(count))[: options.limit]
            self._check_first_items()
            self._read_objects()
        self._labels = None
        if labels is not None:
            with at_field("labels"):
                self._labels, notes = labels_by_index(labels, count, options)
            self.notes += notes
        elif isinstance(self._source, StoredStream):
            self._labels = self._source.labels
        elif self._folders:
            self.notes += ("The labels are the names of the dataset's folders, not their order.",)
        self._masks = Masks(named_planes(masks, count), options)
        self.reading += self._masks.reading
        self.notes += self._masks.notes

    def __len__(self) -> int:
        return len(self.indices)

    def distinct_labels(self) -> Sequence[Label]:
        if self._labels is None:
            return self._folders
        return distinct(self._labels[index] for index in self.indices)

    def row_labels(self) -> Sequence[Label | None]:
        return [self._label(index, self._target(index)) for index in self.indices]

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        side = input_side if self._options.reduce else None
        indices = (self.indices[row] for row in rows)
        return [or_unreadable(str(k), partial(self._read_one, k, side)) for k in indices]

    def fingerprint(self, rows: range) -> None:
        return None

    def targets(self) -> list[Any]:
        """For each index, what its item says of its boxes. It reads every item that is used."""
        if isinstance(self._source, StoredStream):
            return self._streamed_targets or []
        targets = [None] * self.total
        for index in self.indices:
            with suppress(Exception):  # It is reported when its image is read.
                targets[index] = target_in(self._source[index])
        return targets

    def _read_one(self, index: int, input_side: int | None) -> Sample:
        image, label = self._item(index)
        sample = read_image(image, str(index), input_side, self._options.value_range)
        part, inner = _part_at(self._source, index)
        for objects in self._objects:
            if objects.dataset is part:
                sample = objects.added_to(sample, image, inner)
        return self._masks.added_to(replace(sample, label=self._label(index, label)), index)

    def _label(self, index: int, target: Label | None) -> Label | None:
        if self._labels is not None:
            return self._labels[index]
        if not self._folders or not isinstance(target, int):
            return target
        own, _ = _part_at(self._source, index)
        names = next((names for part, names in self._named_parts if part is own), None)
        return names[target] if names else target

    def _target(self, index: int) -> Label | None:
        if self._labels is not None:
            return None
        part, inner = _part_at(self._source, index)
        with suppress(InputError):
            if self._collate is None and _lists_its_targets(part):
                return as_label(part.targets[inner])
            return self._item(index)[1]
        return None

    def _item(self, index: int) -> Item:
        if isinstance(self._source, StoredStream):
            return self._source[index]
        try:
            return self._take_apart(self._source[index])
        except InputError:
            raise
        except Exception as error:
            raise PassingFault(f"The dataset failed on it ({one_line(error)}).") from error

    def _take_apart(self, item: Any) -> Item:
        self._holds_boxes = self._holds_boxes or holds_boxes(item)
        return take_apart(item, self._collate)

    def _streamed(self) -> Iterator[Item]:
        done = 0
        try:
            for item in islice(self._source, self._options.limit):
                image, label = self._take_apart(item)
                if done < _CHECKED_UP_FRONT and isinstance(image, np.ndarray):
                    require_known_range(image, self._options.value_range)
                if self._streamed_targets is not None:
                    self._streamed_targets.append(target_in(item))
                yield image, label
                done += 1
        except InputError as error:
            raise InputError(f"Item {done} of {self.name}: {error}") from None
        except Exception as error:
            raise InputError(
                f"{self.name} failed at item {done} ({one_line(error)}). Fix it, or give 'limit'."
            ) from error

    def _read_objects(self) -> None:
        sources = () if self._has_boxes else _parts(self._source)
        parts = {id(part): part for part in sources if is_coco_detection(part)}
        self._objects = [CocoObjects(part, self._options) for part in parts.values()]
        self.object_labels = tuple(sorted({name for one in self._objects for name in one.labels}))
        for objects in self._objects:
            self._declared += objects.declared
            self.reading += objects.boxes.reading
            self.notes += objects.boxes.notes
        if self._holds_boxes and not (self._objects or self._has_boxes):
            self.notes += (
                "The dataset's items hold boxes, which are not read. To use them, give "
                "load_data boxes=True.",
            )

    def _check_first_items(self) -> None:
        if not self.indices:
            raise InputError(f"{self.name} is empty. Give at least one image.")
        varies = False
        for index in self.indices[:_CHECKED_UP_FRONT]:
            try:
                with suppress(PassingFault):  # One damaged file is reported when it is read.
                    image, _ = self._item(index)
                    if isinstance(image, np.ndarray):
                        require_known_range(image, self._options.value_range)
                    varies = varies or _differ(image, self._item(index)[0])
            except InputError as error:
                raise InputError(f"Item {index} of {self.name}: {error}") from None
        if varies and self._has_boxes:
            raise InputError(
                "The dataset gives another image each time it is read, so its boxes would not "
                "fit. Leave out its random transforms."
            )
        if varies:
            self.notes += (
                "The dataset gives another image each time it is read, so runs will not repeat. "
                "Leave out its random transforms.",
            )


def _differ(first: Any, second: Any) -> bool:
    try:
        return not np.array_equal(first, second)
    except OSError:  # Pillow decodes late.
        return False


def _own_collate(given: Any) -> Collate | None:
    batches = isinstance(given, loading.DataLoader) and given.batch_sampler is not None
    return given.collate_fn if batches and given.collate_fn is not loading.default_collate else None


def _chosen_indices(given: Any) -> Sequence[int]:
    """The part of its dataset that a loader keeps to, or nothing if it takes all."""
    if not isinstance(given, loading.DataLoader) or isinstance(
        given.dataset, loading.IterableDataset
    ):
        return ()
    batches: Any = given.batch_sampler
    sampler: Any = given.sampler if batches is None else getattr(batches, "sampler", None)
    if isinstance(sampler, _DRAWING_FROM_ALL):
        return ()
    if not isinstance(batches if sampler is None else sampler, Sized):
        raise InputError("The loader's sampler has no length. Give the loader's dataset instead.")
    drawn = (index for batch in batches for index in batch) if sampler is None else sampler
    indices = sorted({int(index) for index in getattr(sampler, "indices", drawn)})
    if not indices:
        raise InputError("The loader's sampler is empty. Give at least one image.")
    return indices


def _parts(dataset: Any) -> Iterator[Any]:
    """The datasets that subsets and concatenations are made of."""
    if isinstance(dataset, loading.Subset):
        yield from _parts(dataset.dataset)
    elif isinstance(dataset, loading.ConcatDataset):
        for part in dataset.datasets:
            yield from _parts(part)
    else:
        yield dataset


def _part_at(dataset: Any, index: int) -> tuple[Any, int]:
    """The dataset that holds an item, and the item's index there."""
    if isinstance(dataset, loading.Subset):
        return _part_at(dataset.dataset, int(dataset.indices[index]))
    if isinstance(dataset, loading.ConcatDataset):
        starts = [0, *dataset.cumulative_sizes]
        index %= starts[-1]
        number = bisect_right(starts, index) - 1
        return _part_at(dataset.datasets[number], index - starts[number])
    return dataset, index


def _lists_its_targets(dataset: Any) -> bool:
    """Whether `targets` is what the items hold. A subclass's own items may differ from it."""
    stock = str(getattr(dataset.__getitem__, "__module__", "")).startswith("torchvision.datasets")
    return stock and hasattr(dataset, "targets") and dataset.target_transform is None


def _folder_names(dataset: Any) -> list[Label]:
    """An ImageFolder numbers its folders in the order 0, 1, 10, 2, which is no model's."""
    in_folders = any(kind.__name__ == "DatasetFolder" for kind in type(dataset).__mro__)
    if not in_folders or dataset.target_transform is not None:
        return []
    names = getattr(dataset, "wnids", dataset.classes)
    numbers = getattr(dataset, "wnid_to_idx", dataset.class_to_idx)
    return list(names) if numbers == {name: k for k, name in enumerate(names)} else []
