"""Tell a guided search which of its tries reached new coverage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gapsight.core.claim import Assessment
from gapsight.core.fingerprint import Fingerprinted
from gapsight.core.hashing import digest, digest_tensors
from gapsight.coverage import NBC, Activations, CoverageState, Profile, Recorder
from gapsight.engine.cases import Picture
from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.records import Reach
from gapsight.models import Model

_MOST_NAMED = 50


@dataclass(frozen=True)
class Guide(Fingerprinted):
    """What the unchanged images cover. It stays frozen, so results depend on no order."""

    profile: Profile
    baseline: CoverageState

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


class GuidedEvaluator:
    """Adds to each assessment how many cells were new to that row."""

    repeatable = False

    def __init__(self, evaluator: ChangeEvaluator, guide: Guide) -> None:
        self.claims, self.seeds = evaluator.claims, evaluator.seeds
        self.spaces, self.bounds, self.batch_size = (
            evaluator.spaces,
            evaluator.bounds,
            evaluator.batch_size,
        )
        self._evaluator, self._baseline = evaluator, guide.baseline[0]
        self._recorder = Recorder(evaluator.model, guide.profile.layout)
        self._found: list[set[int]] = [set() for _ in evaluator.claims]

    def __call__(self, rows: Tensor, points: Tensor) -> Assessment:
        listed, parts, order = rows.tolist(), [], []
        for positions, scene in self._evaluator.render(listed, points):
            own = [listed[position] for position in positions]
            with self._recorder.listening() as heard:
                assessed = self._evaluator.assess(own, [(list(range(len(own))), scene)])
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
