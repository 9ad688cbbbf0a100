"""Tell a guided search which of its tries reached new coverage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gapsight.checks.base import Context
from gapsight.checks.invariance.judging import Picture
from gapsight.checks.invariance.results import Reach
from gapsight.checks.invariance.trial import ChangeTrial
from gapsight.checks.recording import covered_by, profile_of
from gapsight.core.claim import Assessment
from gapsight.core.errors import at_field
from gapsight.core.fingerprint import Fingerprinted
from gapsight.core.hashing import digest, digest_tensors
from gapsight.coverage import NBC, Activations, CoverageState, Profile, Recorder
from gapsight.coverage.layout import Layout
from gapsight.coverage.profile_field import open_profile
from gapsight.data import Data
from gapsight.models import Model
from gapsight.search.guided import Guided

_MOST_NAMED = 50


def sources_of(search: Guided, context: Context) -> tuple[Layout, Profile | Data]:
    """The neurons, and their profile or the images for it. Refuses a model without activations."""
    with at_field("neurons" if "activations" in context.model.gives else "kind"):
        layout = Recorder.of(context.model, context.first_sample.image, search.neurons).layout
    with at_field("profile"):
        return layout, context.data if search.profile is None else open_profile(
            search.profile, layout
        )


@dataclass(frozen=True)
class Guide(Fingerprinted):
    """What the unchanged images cover. It stays frozen, so results depend on no order."""

    profile: Profile
    baseline: CoverageState

    @classmethod
    def measured(cls, search: Guided, name: str, context: Context) -> "Guide":
        layout, training = sources_of(search, context)
        profile = profile_of(training, layout, name, context)
        return cls(profile, covered_by(context.data, [search.criterion], profile, name, context))

    def fingerprint(self) -> str:
        cells = torch.from_numpy(self.baseline[0].store.packed())
        return digest(self.profile.fingerprint(), digest_tensors({"cells": cells}))

    def reach(self, model: Model, picture: Picture) -> Reach | None:
        """What one saved image adds, and the neurons that it drives out of their profiled range."""
        layout = self.profile.layout
        found = Recorder(model, layout).read([replace(picture.case.sample, image=picture.image)])
        if not found.finite.all():
            return None
        (cells,) = CoverageState(layout, [NBC()], self.profile)[0].cells(found)
        names = [
            f"{layout.name_of(cell // 2)} {'below' if cell % 2 else 'above'}"
            for cell in cells[:_MOST_NAMED].tolist()
        ]
        return Reach(
            criterion=self.baseline.criteria[0].describe(),
            new_cells=int(self.baseline[0].gain(found)[0]),
            corner_count=len(cells),
            corners=tuple(names),
        )


class GuidedTrial:
    """Adds to each assessment how many cells were new to that row."""

    repeatable = False

    def __init__(self, trial: ChangeTrial, guide: Guide) -> None:
        self.claims, self.seeds = trial.claims, trial.seeds
        self.spaces, self.bounds, self.batch_size = trial.spaces, trial.bounds, trial.batch_size
        self._trial, self._baseline = trial, guide.baseline[0]
        self._recorder = Recorder(trial.model, guide.profile.layout)
        self._found: list[set[int]] = [set() for _ in trial.claims]

    def __call__(self, rows: Tensor, points: Tensor) -> Assessment:
        listed, parts, order = rows.tolist(), [], []
        for positions, scene in self._trial.render(listed, points):
            own = [listed[position] for position in positions]
            with self._recorder.listening() as heard:
                assessed = self._trial.assess(own, [(list(range(len(own))), scene)])
            gains = self._gains(own, Activations.join(heard)[: len(own)])
            parts.append(replace(assessed, novelty=torch.tensor(gains)))
            order += positions
        return Assessment.join(parts, torch.tensor(order).argsort())

    def _gains(self, rows: Sequence[int], activations: Activations) -> list[int]:
        gains, usable = [0] * len(rows), np.flatnonzero(activations.finite)
        lacking = self._baseline.cells(activations[usable], only_new=True)
        for position, cells in zip(usable.tolist(), lacking, strict=True):
            found = self._found[rows[position]]
            known = len(found)
            found.update(cells.tolist())
            gains[position] = len(found) - known
        return gains
