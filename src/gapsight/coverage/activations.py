"""The neuron values of some inputs: all that any criterion needs of a forward pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gapsight.core.errors import InputError
from gapsight.coverage.layout import Layout

Array = NDArray[Any]

_VALUES_AT_ONCE = 2**17


@dataclass(frozen=True, eq=False)
class Activations:
    layout: Layout = field(repr=False)
    values: Array
    """Float32 (inputs, neurons)."""
    least: Array
    """Float32 (inputs, layers): the ends of each layer's whole tensor."""
    greatest: Array
    predicted: Array | None = None
    """A classifier's answer to each input, where the recorder itself ran the model."""
    _ranks: list[Array] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(one.arrays().values() for one in parts), strict=True)
        return cls(parts[0].layout, *map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Sequence[int] | Array) -> Self:
        return type(self)(self.layout, *(array[rows] for array in self.arrays().values()))

    def arrays(self) -> dict[str, Array]:
        """By the names, and in the order, of the fields."""
        ends = {"least": self.least, "greatest": self.greatest}
        return {"values": self.values, **ends, "predicted": self.answers}

    @property
    def answers(self) -> Array:
        """Each input's class as the model gives it, or -1."""
        return np.full(len(self), -1) if self.predicted is None else self.predicted

    def of_layer(self, name: str) -> Array:
        names = [layer.name for layer in self.layout.layers]
        return self.values[:, self.layout.slices[names.index(name)]]

    def in_parts(self) -> Iterator[Self]:
        """A few inputs at a time, which keeps the working arrays in the processor's cache."""
        step = max(16, _VALUES_AT_ONCE // self.layout.neurons)
        return (self[first : first + step] for first in range(0, len(self), step))

    @cached_property
    def finite(self) -> Array:
        """For each input, whether all its values are numbers."""
        parts = self.values, self.least, self.greatest
        usable: Array = np.all([np.isfinite(part).all(1) for part in parts], axis=0)
        return usable

    def require_usable(self, layout: Layout) -> None:
        layout.require_same(self.layout, "This set of activations")
        if not self.finite.all():
            raise InputError(
                f"{np.count_nonzero(~self.finite)} of {len(self)} inputs give activations that are "
                "NaN or infinite. Mend the model, or keep only `activations[activations.finite]`."
            )

    @cached_property
    def scaled(self) -> Array:
        """The values, had each layer's tensor been scaled to [0, 1]. NaN in a constant layer."""
        widths = np.diff(self.layout.edges)
        span = np.where(self.greatest > self.least, self.greatest - self.least, np.nan)
        scaled: Array = (self.values - self.least.repeat(widths, 1)) / span.repeat(widths, 1)
        return scaled

    def top(self, k: int) -> Array:
        """(inputs, layers, k): each layer's greatest neurons in order, and -1 once it has no more.

        Ties go to the lower index.
        """
        rows = np.arange(len(self))
        while len(self._ranks) < min(k, max(layer.width for layer in self.layout.layers)):
            found = np.full((len(self), len(self.layout.layers)), -1)
            for number, part in enumerate(self.layout.slices):
                if len(self._ranks) < part.stop - part.start:
                    found[:, number] = part.start + self._unranked[:, part].argmax(1)
                    self._unranked[rows, found[:, number]] = -np.inf
            self._ranks.append(found)
        return np.stack(self._ranks[:k], axis=2)

    @cached_property
    def _unranked(self) -> Array:
        return self.values.copy()
