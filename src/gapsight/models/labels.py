"""A model's classes, found by name, WordNet id or number: never by a folder's position."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from gapsight.core.errors import InputError, suggest

# Spreadsheets write 17 as 17.0, 17,0 or 1.7E+01. But 1.000 may mean a thousand.
_NUMBER = re.compile(r"(?!\d+[.,]\d{3}$)\d+([.,]\d+)?(e\+?\d+)?", re.IGNORECASE)


def _folded(name: str) -> str:
    plain = unicodedata.normalize("NFC", name).casefold().replace("_", " ").replace("-", " ")
    return " ".join(plain.split())


def whole_number(text: str) -> int | None:
    """The class number that a label spells, if any."""
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text.strip()) else 0.5
    return int(number) if number.is_integer() else None


class Labels:
    def __init__(
        self,
        names: Sequence[str],
        aliases: Sequence[Sequence[str]] = (),
        groups: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        self.names, self.aliases = tuple(names), aliases
        self.groups = dict(groups or {})
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_alias: dict[str, set[int]] = defaultdict(set)
        for index, name in enumerate(self.names):
            self._by_name[_folded(name)].append(index)
        for index, others in enumerate(aliases):
            for alias in others:
                self._by_alias[_folded(alias)].add(index)

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls([str(index) for index in range(count)])

    def __len__(self) -> int:
        return len(self.names)

    def name(self, index: int) -> str:
        """A detector may give a class that its labels do not list."""
        return self.names[index] if 0 <= index < len(self) else str(index)

    def candidates(self, name: str) -> list[int]:
        """The single classes that `name` could mean."""
        key = _folded(name)
        if named := self._by_name.get(key):
            return [index for index in named if self.names[index] == name.strip()] or named
        return sorted(self._by_alias.get(key, ()))

    def find(self, label: str | int) -> list[int]:
        """The class, or the classes of the group, that `label` means."""
        if isinstance(label, str):
            key = _folded(label)
            if key in self.groups and key not in self._by_name:
                return list(self.groups[key])
            found = self.candidates(label)
            if len(found) > 1:
                numbers = " or ".join(map(str, found))
                raise InputError(f"'{label}' is ambiguous: class {numbers}. Use the class number.")
            if found:
                return found
            if (number := whole_number(label)) is None:
                raise InputError(f"The model has no class '{label}'. {self._remedy(label)}")
            # 1.0 means what 1 means, and that is first the class of this name.
            if self.candidates(str(number)):
                return self.find(str(number))
            label = number
        if not 0 <= int(label) < len(self):
            raise InputError(f"The model has no class {label}. Use 0 to {len(self) - 1}.")
        return [int(label)]

    def find_all(self, labels: Iterable[str | int]) -> list[int]:
        return sorted({index for label in labels for index in self.find(label)})

    def find_one(self, label: str | int) -> int:
        found = self.find(label)
        if len(found) > 1:
            example = self.names[found[0]]
            raise InputError(f"'{label}' is a group. Name one class, such as '{example}'.")
        return found[0]

    def describe(self, label: str | int) -> str:
        """`label` as people know it: a class's name in place of its id or number."""
        found = self.find(label)
        return self.names[found[0]] if len(found) == 1 else str(label)

    def spelling(self, index: int) -> str:
        """Text that `find` reads as this class: its name, or its number where two share that."""
        name = self.name(index)
        return name if self.candidates(name) == [index] else str(index)

    def _remedy(self, label: str) -> str:
        if all(name == str(index) for index, name in enumerate(self.names)):
            return "Its classes have no names: list them in order, as `labels` of the model."
        return suggest(label, [*self.groups, *self.names])
