"""The neuron values of some inputs: all that any criterion needs of a forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gapsight.core.errors import InputError
from gapsight.coverage.layout import Layout

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Activations:
    layout: Layout = field(repr=False)
    values: Array
    """Float32 (inputs, neurons)."""
    least: Array
    """Float32 (inputs, layers): the ends of each layer's whole tensor."""
    greatest: Array
    _ranks: list[Array] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((one.values, one.least, one.greatest) for one in parts), strict=True)
        return cls(parts[0].layout, *map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Sequence[int] | Array) -> Self:
        return type(self)(self.layout, self.values[rows], self.least[rows], self.greatest[rows])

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
