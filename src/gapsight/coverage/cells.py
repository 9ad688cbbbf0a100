"""The sets that hold what has been covered: a table of bits, or a set of hashes."""

from abc import ABC, abstractmethod

import numpy as np

from gapsight.coverage.activations import Array

NONE = -1
"""In an array of hits: no cell."""

_BITS_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_MASKS = np.array([1 << bit for bit in range(8)], np.uint8)
_BYTES_AT_ONCE = 2**20


class Cells(ABC):
    """`hits` are integers (inputs, M), as a criterion gives them."""

    @abstractmethod
    def add(self, hits: Array) -> None: ...

    @abstractmethod
    def lacks(self, hits: Array) -> Array:
        """Which of `hits` are cells that are not covered yet."""

    @abstractmethod
    def numbered(self, hits: Array) -> list[Array]:
        """The cells of each input, as numbers that differ from cell to cell."""

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def packed(self) -> Array: ...

    @abstractmethod
    def absorb(self, packed: Array) -> None: ...


class Table(Cells):
    """One bit for each of a neuron's `width` cells. An input hits at most one for each neuron."""

    def __init__(self, neurons: int, width: int) -> None:
        self.width = width
        self._bits = np.zeros((neurons, -(-width // 8)), np.uint8)
        self._starts = np.arange(neurons) * self._bits.shape[1]

    def add(self, hits: Array) -> None:
        if self.width <= 2:
            for cell in range(self.width):
                self._bits[:, 0] |= (hits == cell).any(0) * _MASKS[cell]
            return
        places, masks = (part.ravel() for part in self._locate(hits))
        flat = self._bits.reshape(-1)
        # Of several writes to one byte only the last holds, so the others go again.
        while len(missing := np.flatnonzero(masks & ~flat.take(places))):
            places, masks = places.take(missing), masks.take(missing)
            flat[places] |= masks

    def lacks(self, hits: Array) -> Array:
        places, masks = self._locate(hits)
        new: Array = masks & ~self._bits.take(places) > 0
        return new

    def numbered(self, hits: Array) -> list[Array]:
        return [np.flatnonzero(row != NONE) * self.width + row[row != NONE] for row in hits]

    def count(self) -> int:
        return int(self.per_neuron().sum())

    def per_neuron(self) -> Array:
        """How many of each neuron's cells are covered."""
        parts = np.array_split(self._bits, 1 + self._bits.size // _BYTES_AT_ONCE)
        return np.concatenate([_BITS_IN_BYTE[part].sum(1, dtype=np.int64) for part in parts])

    def missing(self, neuron: int) -> list[int]:
        covered = np.unpackbits(self._bits[neuron], count=self.width, bitorder="little")
        return [int(cell) for cell in np.flatnonzero(covered == 0)]

    def packed(self) -> Array:
        return self._bits

    def absorb(self, packed: Array) -> None:
        self._bits |= packed.reshape(self._bits.shape)

    def _locate(self, hits: Array) -> tuple[Array, Array]:
        # NONE points at the byte before its neuron's, with a mask that holds no bit.
        masks = (np.uint8(1) << (hits.astype(np.uint8) & 7)) * (hits != NONE)
        return self._starts + (hits >> 3), masks


class Hashes(Cells):
    """Cells of no neuron, each known by a hash or a number. An input hits one at most."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def add(self, hits: Array) -> None:
        self._seen.update(hits[hits != NONE].tolist())

    def lacks(self, hits: Array) -> Array:
        new = [one != NONE and one not in self._seen for one in hits.ravel().tolist()]
        return np.array(new, bool).reshape(hits.shape)

    def numbered(self, hits: Array) -> list[Array]:
        return list(hits)

    def count(self) -> int:
        return len(self._seen)

    def packed(self) -> Array:
        return np.array(sorted(self._seen), np.int64)

    def absorb(self, packed: Array) -> None:
        self.add(packed)
