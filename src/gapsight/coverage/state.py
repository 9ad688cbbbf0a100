"""What a set of inputs has covered."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from gapsight.core.errors import InputError
from gapsight.coverage.activations import Activations, Array
from gapsight.coverage.cells import Cells, Hashes, Table
from gapsight.coverage.criteria import Criterion
from gapsight.coverage.layout import Layout
from gapsight.coverage.profile import Profile
from gapsight.coverage.storage import reading_arrays, write_arrays

_HOLDS = "coverage state"


class Covered:
    """The cells that were hit under one criterion."""

    def __init__(self, criterion: Criterion, profile: Profile) -> None:
        self.criterion, self.layout = criterion, profile.layout
        self.rule = criterion.rule(profile)
        width = criterion.cells_per_neuron
        self.store: Cells = Hashes() if width is None else Table(self.layout.neurons, width)
        self.total = self.layout.neurons * width if width else criterion.shared_cells
        """How many cells there are, unless they are without number."""

    @property
    def value(self) -> float:
        """The share of cells that were hit; for TKNP, the count of patterns."""
        return self.store.count() / self.total if self.total else self.store.count()

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.store = copy.deepcopy(self.store)
        return twin

    def update(self, activations: Activations) -> Self:
        for part in activations.in_parts():
            self.store.add(self._hits(part))
        return self

    def by_layer(self) -> dict[str, float]:
        """`value` for each layer. Empty where cells belong to no neuron."""
        if not isinstance(self.store, Table):
            return {}
        counts, width = self.store.per_neuron(), self.store.width
        return {
            layer.name: int(counts[part].sum()) / (layer.width * width)
            for layer, part in zip(self.layout.layers, self.layout.slices, strict=True)
        }

    def uncovered(self) -> Iterator[tuple[str, list[int]]]:
        """Each neuron that has cells left, and those cells. The least covered come first."""
        if isinstance(self.store, Table):
            counts = self.store.per_neuron()
            for neuron in np.argsort(counts, kind="stable").tolist():
                if counts[neuron] < self.store.width:
                    yield self.layout.name_of(neuron), self.store.missing(neuron)

    def gain(self, activations: Activations) -> Array:
        """How many cells each input would add on its own. Nothing is changed."""
        counts: Array = self.store.lacks(self._hits(activations)).sum(1)
        return counts

    def cells(self, activations: Activations, *, only_new: bool = False) -> list[Array]:
        """The numbers of the cells that each input hits, or of those that it would add.

        A cell's neuron is its number // `criterion.cells_per_neuron`.
        """
        hits = self._hits(activations)
        numbers = self.store.numbered(
            np.where(self.store.lacks(hits), hits, -1) if only_new else hits
        )
        return [own[own >= 0] for own in numbers]

    def _hits(self, activations: Activations) -> Array:
        activations.require_usable(self.layout)
        return self.rule(activations)


class CoverageState:
    """Any number of criteria, fed from the same activations. Index it to get one's `Covered`."""

    def __init__(
        self, layout: Layout, criteria: Sequence[Any], profile: Profile | None = None
    ) -> None:
        """`criteria` are objects, or as a suite would state them."""
        self.layout, self.inputs = layout, 0
        self.criteria = tuple(Criterion.parse(one) for one in criteria)
        profile = profile or Profile(layout)
        layout.require_same(profile.layout, "The profile")
        needy = [one for one in self.criteria if one.needs_profile]
        if needy and not profile.inputs:
            raise InputError(f"{needy[0].describe()} needs a profile of at least one input.")
        self._covered = [Covered(criterion, profile) for criterion in self.criteria]
        self._settings = {
            "criteria": [one.model_dump(mode="json", exclude={"minimum"}) for one in self.criteria],
            "profile": profile.fingerprint() if needy else None,
        }

    def __getitem__(self, position: int) -> Covered:
        return self._covered[position]

    def __iter__(self) -> Iterator[Covered]:
        return iter(self._covered)

    @property
    def values(self) -> list[float]:
        return [covered.value for covered in self]

    @property
    def nbytes(self) -> int:
        return sum(covered.store.packed().nbytes for covered in self)

    def update(self, activations: Activations) -> Self:
        activations.require_usable(self.layout)
        for part in activations.in_parts():
            for covered in self:
                covered.store.add(covered.rule(part))
        self.inputs += len(activations)
        return self

    def merge(self, other: "CoverageState") -> Self:
        """Take in what other inputs covered."""
        self._require_same(other.layout, other._settings, "The other state")
        for mine, theirs in zip(self, other, strict=True):
            mine.store.absorb(theirs.store.packed())
        self.inputs += other.inputs
        return self

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._covered = [covered.copy() for covered in self]
        return twin

    def save(self, path: str | Path) -> None:
        arrays = {str(number): covered.store.packed() for number, covered in enumerate(self)}
        layout = self.layout.model_dump()
        write_arrays(path, _HOLDS, arrays, inputs=self.inputs, layout=layout, **self._settings)

    @classmethod
    def load(cls, path: str | Path, layout: Layout, profile: Profile | None = None) -> Self:
        """Open a saved state, with the profile that it was made with."""
        with reading_arrays(path, _HOLDS) as (arrays, facts):
            # Naming a file of code is for suites. A stored state must not make any run.
            if any(one["kind"] not in Criterion.members for one in facts["criteria"]):
                raise InputError(f"{path} uses a criterion of your own. Import its class first.")
            state = cls(layout, facts["criteria"], profile)
            state._require_same(Layout.model_validate(facts["layout"]), facts, str(path))
            state.inputs = int(facts["inputs"])
            for number, covered in enumerate(state):
                covered.store.absorb(arrays[str(number)])
        return state

    def _require_same(self, layout: Layout, settings: dict[str, Any], what: str) -> None:
        self.layout.require_same(layout, what)
        for name, own in self._settings.items():
            if settings[name] != own:
                raise InputError(f"{what} differs in its {name}. Use the same for both.")
