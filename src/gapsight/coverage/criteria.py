"""The coverage criteria of DeepGauge (Ma et al., 2018) and DeepXplore (Pei et al., 2017)."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from gapsight.core.fields import Share
from gapsight.core.spec import Kind
from gapsight.coverage.activations import Activations, Array
from gapsight.coverage.cells import NONE
from gapsight.coverage.profile import Profile

Rule = Callable[[Activations], Array]
"""Gives integers (inputs, neurons): which of each neuron's cells an input hits, or -1 for none."""

MOST_SECTIONS = 100_000
_ROUNDING = 4e-6  # Of a layer's scale: what another batch size can do to a float32 mean.


class Criterion(Kind):
    """A rule that maps activations to cells. Coverage is the share of cells that were hit."""

    minimum: Share | None = None
    """A check fails below this."""

    needs_profile: ClassVar[bool] = False
    measures_novelty: ClassVar[bool] = False
    """Whether its cells are for inputs unlike the profiled ones, which cannot reach them."""

    @property
    def cells_per_neuron(self) -> int | None:
        """None if cells belong to no neuron. The rule then gives one hash for each input."""
        return 1

    @property
    def shared_cells(self) -> int | None:
        """How many cells there are that belong to no neuron. None if they are without number."""
        return None

    @abstractmethod
    def rule(self, profile: Profile) -> Rule:
        """The profile is empty unless `needs_profile` is set."""

    def describe(self) -> str:
        """The criterion and its settings: `KMNC k=1000`."""
        fields = self.model_dump(exclude={"kind", "minimum", "tolerance", "ordered"})
        settings = [f"{name}={value}".removesuffix(".0") for name, value in fields.items()]
        return " ".join([self.kind.upper() or type(self).__name__, *settings])


class KMNC(Criterion):
    """k-multisection coverage: each neuron's profiled range, cut into `k` equal sections."""

    kind: Literal["kmnc"] = "kmnc"
    k: int = Field(default=1000, ge=1, le=MOST_SECTIONS)

    needs_profile: ClassVar[bool] = True

    @property
    def cells_per_neuron(self) -> int:
        return self.k

    def rule(self, profile: Profile) -> Rule:
        least, varies = profile.least, profile.greatest > profile.least
        span = np.where(varies, profile.greatest - least, np.nan)

        def hits(activations: Activations) -> Array:
            shares = activations.values - least
            shares /= span
            outside = ~((shares >= 0) & (shares <= 1))
            shares *= self.k
            np.copyto(shares, NONE, where=outside)
            sections: Array = np.minimum(shares.astype(np.int32), self.k - 1)
            return sections

        return hits


class _Corners:
    """The limits beyond which a value is a corner case."""

    def __init__(self, profile: Profile, margin: float, tolerance: float) -> None:
        reach = margin * profile.std
        if tolerance:
            # A neuron that hardly varies would otherwise be left at the mercy of rounding.
            sizes, edges = np.maximum(-profile.least, profile.greatest), profile.layout.edges
            scale = np.maximum.reduceat(sizes, edges[:-1]).repeat(np.diff(edges))
            span = profile.greatest - profile.least
            reach += np.maximum(tolerance * span, min(tolerance, _ROUNDING) * scale)
        self._lower = -_rounded_down(reach - profile.least)
        self._upper = _rounded_down(profile.greatest + reach)

    def upper(self, activations: Activations) -> Array:
        return _first_cell(activations.values > self._upper)

    def both(self, activations: Activations) -> Array:
        hits: Array = self.upper(activations) + 2 * (activations.values < self._lower).view(np.int8)
        return hits


class SNAC(Criterion):
    """Strong activation coverage: neurons ever above their profiled range."""

    kind: Literal["snac"] = "snac"
    margin: float = Field(default=0, ge=0)
    """How far beyond, in the neuron's standard deviations."""
    tolerance: Share = 1e-4
    """How much further, as a share of its range, so that rounding covers nothing."""

    needs_profile: ClassVar[bool] = True
    measures_novelty: ClassVar[bool] = True

    def rule(self, profile: Profile) -> Rule:
        return _Corners(profile, self.margin, self.tolerance).upper


class NBC(Criterion):
    """Boundary coverage: each neuron's cell 0 lies above its profiled range, and cell 1 below."""

    kind: Literal["nbc"] = "nbc"
    margin: float = Field(default=0, ge=0)
    tolerance: Share = 1e-4

    needs_profile: ClassVar[bool] = True
    measures_novelty: ClassVar[bool] = True

    @property
    def cells_per_neuron(self) -> int:
        return 2

    def rule(self, profile: Profile) -> Rule:
        return _Corners(profile, self.margin, self.tolerance).both


class TKNC(Criterion):
    """Top-k coverage: neurons ever among the `k` greatest of their layer."""

    kind: Literal["tknc"] = "tknc"
    k: int = Field(default=1, ge=1)

    def rule(self, profile: Profile) -> Rule:
        return self._hits

    def _hits(self, activations: Activations) -> Array:
        count, neurons = activations.values.shape
        hits = np.full((count, neurons + 1), NONE, np.int8)  # The spare column takes each -1.
        hits[np.arange(count)[:, None, None], activations.top(self.k)] = 0
        return hits[:, :-1]


class TKNP(Criterion):
    """Top-k patterns: how many different choices of each layer's `k` greatest neurons were seen."""

    kind: Literal["tknp"] = "tknp"
    k: int = Field(default=1, ge=1)
    ordered: bool = False
    """Whether the order among the `k` tells patterns apart."""
    minimum: int | None = Field(default=None, ge=0)

    @property
    def cells_per_neuron(self) -> None:
        return None

    def describe(self) -> str:
        return super().describe() + (" ordered" if self.ordered else "")

    def rule(self, profile: Profile) -> Rule:
        return self._hashes

    def _hashes(self, activations: Activations) -> Array:
        top = activations.top(self.k)
        if self.ordered:
            top = top * top.shape[2] + np.arange(top.shape[2])
        # A sum of scrambled numbers is the same in any order.
        hashes: Array = _scrambled(top).sum((1, 2)) >> np.uint64(1)
        return hashes.astype(np.int64)[:, None]


class NC(Criterion):
    """Neuron coverage: neurons ever above `threshold`, with each layer scaled to [0, 1]."""

    kind: Literal["nc"] = "nc"
    threshold: Share = 0.75

    def rule(self, profile: Profile) -> Rule:
        threshold = _rounded_down(np.array([self.threshold]))
        return lambda activations: _first_cell(activations.scaled > threshold)


def _first_cell(reached: Array) -> Array:
    hits: Array = reached.view(np.int8) + np.int8(NONE)
    return hits


def _rounded_down(limits: Array) -> Array:
    """Float32 limits that exactly the same float32 values exceed, and that compare faster."""
    near = limits.astype(np.float32)
    return np.where(near > limits, np.nextafter(near, np.float32(-np.inf)), near)


def _scrambled(numbers: Array) -> Array:
    """SplitMix64's mixing function."""
    mixed: Array = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed
