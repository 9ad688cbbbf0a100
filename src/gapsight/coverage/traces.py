"""Each training input's values in a few layers, which surprise adequacy compares with."""

from collections.abc import Iterable, Mapping

import numpy as np

from gapsight.coverage.activations import Activations, Array

_ANSWERS = "answers"


class Traces:
    """With no layers it stays empty. Its arrays are named as they are in a stored profile."""

    def __init__(self, layers: Iterable[str] = ()) -> None:
        self.layers = tuple(sorted(set(layers)))
        names = (_ANSWERS, *map(_name, self.layers)) if self.layers else ()
        self._parts: dict[str, list[Array]] = {name: [] for name in names}

    def __len__(self) -> int:
        return sum(map(len, self._parts.get(_ANSWERS, ())))

    @property
    def answers(self) -> Array:
        return self.arrays()[_ANSWERS]

    def of(self, layer: str) -> Array:
        return self.arrays()[_name(layer)]

    def add(self, activations: Activations) -> None:
        traces = {_name(layer): activations.of_layer(layer).copy() for layer in self.layers}
        self.extend({_ANSWERS: activations.answers, **traces})

    def extend(self, arrays: Mapping[str, Array]) -> None:
        for name, parts in self._parts.items():
            parts.append(arrays[name])

    def arrays(self) -> dict[str, Array]:
        for parts in self._parts.values():
            if len(parts) > 1:
                parts[:] = [np.concatenate(parts)]
        return {name: parts[0] for name, parts in self._parts.items() if parts}


def _name(layer: str) -> str:
    return f"traces of {layer}"
