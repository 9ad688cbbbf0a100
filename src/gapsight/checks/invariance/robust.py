"""A trial whose loss also counts disturbed copies, so that a search finds gaps that hold up."""

from dataclasses import replace
from itertools import count

import torch
from torch import Tensor

from gapsight.checks.invariance.jitter import shaken
from gapsight.checks.invariance.trial import ChangeTrial
from gapsight.core.claim import Assessment
from gapsight.core.streams import stream

_COPIES = 2


class RobustTrial:
    """Whether an image is broken is still decided on the undisturbed one."""

    repeatable = False

    def __init__(self, trial: ChangeTrial) -> None:
        self.claims, self.seeds = trial.claims, trial.seeds
        self.spaces, self.bounds = trial.spaces, trial.bounds
        self.batch_size = max(1, trial.batch_size // (1 + _COPIES))
        self._trial = trial
        self._tries = [count() for _ in trial.seeds]

    def __call__(self, rows: Tensor, points: Tensor) -> Assessment:
        listed = rows.tolist()
        scenes = self._trial.render(listed, points)
        plain = self._trial.assess(listed, scenes)
        own = [stream(self.seeds[row], "robust", next(self._tries[row])) for row in listed]
        disturbed = torch.zeros_like(plain.loss)
        for _ in range(_COPIES):
            copies = [(at, shaken(scene, [own[k] for k in at])) for at, scene in scenes]
            disturbed = disturbed + self._trial.assess(listed, copies).loss / _COPIES
        # The milder of the two, so that a point is only as bad as it stays.
        return replace(plain, loss=plain.loss.maximum(disturbed))
