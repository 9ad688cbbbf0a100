"""What each neuron did on the training data."""

from pathlib import Path
from typing import Self

import numpy as np

from gapsight.core.hashing import digest
from gapsight.coverage.activations import Activations, Array
from gapsight.coverage.layout import Layout
from gapsight.coverage.storage import reading_arrays, write_arrays

_HOLDS = "profile"
_ARRAYS = ("least", "greatest", "mean", "squares")


class Profile:
    """Each neuron's least and greatest value, mean and standard deviation, in constant memory."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.inputs = layout, 0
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
        return self.merge(batch)

    def merge(self, other: "Profile") -> Self:
        """Take in a profile of other inputs."""
        self.layout.require_same(other.layout, "The other profile")
        if other.inputs:
            # Chan's formula, which keeps its precision where the mean dwarfs the deviation.
            share, gap = other.inputs / (self.inputs + other.inputs), other.mean - self.mean
            self.squares = self.squares + other.squares + gap**2 * self.inputs * share
            self.mean = self.mean + gap * share
            self.least = np.minimum(self.least, other.least)
            self.greatest = np.maximum(self.greatest, other.greatest)
            self.inputs += other.inputs
        return self

    def fingerprint(self) -> str:
        return digest([getattr(self, name).tobytes().hex() for name in _ARRAYS], self.inputs)

    def save(self, path: str | Path) -> None:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        write_arrays(path, _HOLDS, arrays, inputs=self.inputs, layout=self.layout.model_dump())

    @classmethod
    def load(cls, path: str | Path, layout: Layout) -> Self:
        """Open a saved profile. One made for other weights, preprocessing or neurons is refused."""
        profile = cls(layout)
        with reading_arrays(path, _HOLDS) as (arrays, facts):
            layout.require_same(Layout.model_validate(facts["layout"]), f"The profile {path}")
            profile.inputs = int(facts["inputs"])
            for name in _ARRAYS:
                setattr(profile, name, arrays[name].reshape(layout.neurons))
        return profile
