"""The photos of each class, split into those that suggest cues and those that test them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import torch

from gapsight.core.errors import InputError
from gapsight.core.sample import Label
from gapsight.core.streams import stream
from gapsight.data import Data
from gapsight.models.labels import Labels

_MOST_SUGGESTING, _MOST_TESTING, _MOST_RESERVE = 40, 60, 40


@dataclass(frozen=True)
class Photos:
    """Rows of the data, in a random order. No row both suggests and tests."""

    suggesting: Sequence[int]
    testing: Sequence[int]

    def __len__(self) -> int:
        return len(self.suggesting) + len(self.testing)


@dataclass(frozen=True)
class Target:
    """A class of the model, or a group of them such as `dog`."""

    name: str
    label: str
    """As a suite spells it."""
    indices: tuple[int, ...]

    @classmethod
    def of(cls, label: Label, labels: Labels) -> "Target":
        indices = tuple(labels.find(label))
        spelt = labels.spelling(indices[0]) if len(indices) == 1 else str(label)
        return cls(labels.describe(label), spelt, indices)


class Groups:
    def __init__(self, data: Data, labels: Labels, seed: int) -> None:
        given, rows = data.row_labels(), defaultdict(list)
        targets = {label: _target(label, labels) for label in set(given) if label is not None}
        self._of_row = [None if label is None else targets[label] for label in given]
        for row in torch.randperm(len(data), generator=stream(seed, "split")).tolist():
            rows[self._of_row[row]].append(row)
        self._all = {target: _split(own) for target, own in rows.items()}
        self.classes = {target: own for target, own in self._all.items() if target}

    def class_of(self, row: int) -> Target | None:
        return self._of_row[row]

    def others(self, target: Target) -> Photos:
        """As many from each other class."""
        rest = self._rivals(target)
        return Photos(
            list(islice(_in_turn(own.suggesting for own in rest), _MOST_SUGGESTING)),
            list(islice(_in_turn(own.testing for own in rest), _MOST_TESTING)),
        )

    def reserve(self, target: Target) -> list[int]:
        """More rows of other classes, for a test that `others` left in doubt."""
        rest = self._rivals(target)
        unused = islice(_in_turn(own.testing for own in rest), _MOST_TESTING, None)
        return list(islice(chain(unused, _in_turn(own.suggesting for own in rest)), _MOST_RESERVE))

    def _rivals(self, target: Target) -> list[Photos]:
        pairs = self.classes.items()
        return [own for one, own in pairs if set(one.indices).isdisjoint(target.indices)]

    def held_out(self, most: int) -> list[int]:
        """Rows that test, as many from each class. They need no label."""
        return list(islice(_in_turn(own.testing for own in self._all.values()), most))

    def any_class(self, most: int) -> list[int]:
        """With or without a label. Those that test come first, as their answers are known."""
        everyone, rows = self._all.values(), self.held_out(most)
        return rows + list(islice(_in_turn(own.suggesting for own in everyone), most - len(rows)))


def _target(label: Label, labels: Labels) -> Target:
    try:
        return Target.of(label, labels)
    except InputError as error:
        raise InputError(f"The data's label '{label}' fits no class. {error}") from None


def _split(rows: Sequence[int]) -> Photos:
    count = min(len(rows) // 2, _MOST_SUGGESTING)
    return Photos(rows[:count], rows[count : count + _MOST_TESTING])


def _in_turn(lists: Iterable[Sequence[int]]) -> Iterator[int]:
    return (row for turn in zip_longest(*lists) for row in turn if row is not None)
