"""What each neuron did on the training data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch

from gapsight.core.errors import InputError
from gapsight.core.hashing import digest, digest_tensors
from gapsight.coverage.activations import Activations, Array
from gapsight.coverage.layout import Layout
from gapsight.coverage.storage import reading_arrays, write_arrays
from gapsight.coverage.traces import Traces

_HOLDS = "profile"
_ARRAYS = ("least", "greatest", "mean", "squares")


class Profile:
    """Each neuron's least and greatest value, mean and standard deviation, in constant memory."""

    def __init__(self, layout: Layout, *, traces: bool | Sequence[str] = False) -> None:
        """Surprise adequacy needs `traces`, which grow with the inputs: each one's values in the
        layers of these names, or with `True` in the default layer."""
        named = [traces] if isinstance(traces, str) else [None] if traces is True else traces or []
        self.traces = Traces(map(layout.traced, named))
        self.layout, self.inputs = layout, 0
        self.source: str | None = None
        """A hash of the images, where a run made it from files."""
        self.least: Array = np.full(layout.neurons, np.inf)
        self.greatest: Array = np.full(layout.neurons, -np.inf)
        self.mean: Array = np.zeros(layout.neurons)
        self.squares: Array = np.zeros(layout.neurons)
        """The sum of squared distances from the mean."""

    @property
    def std(self) -> Array:
        deviation: Array = np.sqrt(self.squares / max(self.inputs, 1))
        return deviation

    def update(self, activations: Activations) -> Self:
        activations.require_usable(self.layout)
        if not len(activations):
            return self
        values, batch = activations.values.astype(np.float64), Profile(self.layout)
        batch.inputs, batch.least, batch.greatest = len(values), values.min(0), values.max(0)
        batch.mean = values.mean(0)
        batch.squares = np.square(values - batch.mean).sum(0)
        self.traces.add(activations)
        return self._merge_ranges(batch)

    def merge(self, other: "Profile") -> Self:
        """Take in a profile of other inputs."""
        self.layout.require_same(other.layout, "The other profile")
        if missing := set(self.traces.layers) - set(other.traces.layers):
            raise InputError(
                f"The other profile holds no traces of the layer '{min(missing)}'. Make both with "
                "the same `traces`."
            )
        if len(other.traces):
            self.traces.extend(other.traces.arrays())
        return self._merge_ranges(other)

    def _merge_ranges(self, other: "Profile") -> Self:
        if other.inputs:
            # Chan's formula, which keeps its precision where the mean dwarfs the deviation.
            share, gap = other.inputs / (self.inputs + other.inputs), other.mean - self.mean
            self.squares = self.squares + other.squares + gap**2 * self.inputs * share
            self.mean = self.mean + gap * share
            self.least = np.minimum(self.least, other.least)
            self.greatest = np.maximum(self.greatest, other.greatest)
            self.inputs, self.source = self.inputs + other.inputs, None
        return self

    def fingerprint(self) -> str:
        ranges = digest([getattr(self, name).tobytes().hex() for name in _ARRAYS], self.inputs)
        traces = {name: torch.from_numpy(array) for name, array in self.traces.arrays().items()}
        return digest(ranges, digest_tensors(traces)) if traces else ranges

    def save(self, path: str | Path) -> None:
        arrays = {name: getattr(self, name) for name in _ARRAYS} | self.traces.arrays()
        facts: dict[str, object] = {
            "layout": self.layout.model_dump(),
            "traces": self.traces.layers,
        }
        facts["source"] = self.source
        write_arrays(path, _HOLDS, arrays, inputs=self.inputs, **facts)

    @classmethod
    def load(cls, path: str | Path, layout: Layout) -> Self:
        """Open a saved profile. One made for other weights, preprocessing or neurons is refused."""
        profile = cls(layout)
        with reading_arrays(path, _HOLDS) as (arrays, facts):
            layout.require_same(Layout.model_validate(facts["layout"]), f"The profile {path}")
            profile.inputs, profile.source = int(facts["inputs"]), facts.get("source")
            for name in _ARRAYS:
                setattr(profile, name, arrays[name].reshape(layout.neurons))
            profile.traces = Traces(facts.get("traces", ()))
            if profile.inputs:
                profile.traces.extend(arrays)
        return profile
