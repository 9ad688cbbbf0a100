"""Whether a map points at what the model uses: Deletion and Insertion (Petsiuk et al., 2018)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.explain.arrays import Form, Layout, pairs, whole_number
from gapsight.explain.distances import is_blank
from gapsight.explain.foreign import as_explainer, checked_maps, is_captum
from gapsight.explain.metric import BLANK, Metric, Scores, scored
from gapsight.explain.targets import fitted


@dataclass(frozen=True)
class FidelityDetails(Scores):
    cuts: NDArray[np.int64]
    """How many pixels were taken at each step."""
    curves: NDArray[np.float64]
    """(inputs, steps + 1): the target's score at each step."""


class _Causal(Metric):
    inserts: ClassVar[bool]

    def __init__(
        self,
        model: Any,
        inputs: Any,
        targets: Any = None,
        batch_size: int | None = 64,
        baseline_mode: float = 0.0,
        steps: int = 10,
        max_percentage_perturbed: float = 1.0,
        *,
        activation: Literal["softmax", "sigmoid"] | None = None,
        seed: int | None = None,
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, inputs, targets, batch_size, layout, seed)
        if activation not in (None, "softmax", "sigmoid"):
            raise InputError(f"`activation` is {activation!r}. Give 'softmax', 'sigmoid' or None.")
        if not 0 < max_percentage_perturbed <= 1:
            raise InputError("`max_percentage_perturbed` is a share. Make it above 0, up to 1.")
        self.baseline, self.steps = baseline_mode, whole_number(steps, "steps")
        self.reach, self.activation = max_percentage_perturbed, activation

    def evaluate(self, explanations: Any) -> float:
        """The score of maps, or of an explainer. Inconclusive inputs are left out."""
        return self.details(explanations).score_with_warning()

    def details(self, explanations: Any) -> FidelityDetails:
        explains = callable(explanations) or is_captum(explanations)
        explainer = as_explainer(explanations) if explains else None
        curves, blank = [], []
        with self._holding(explainer) as form:
            weights = self._weights(form)
            if explainer is None:
                explanations = checked_maps(explanations, self.inputs, "explanations")
            for rows in self._blocks():
                maps = (
                    self._maps(explainer, weights, form, rows) if explainer else explanations[rows]
                )
                maps = per_place(maps, self.inputs[rows], form)
                cuts = np.linspace(0, int(maps[0].numel() * self.reach), self.steps + 1).astype(int)
                curves.append(self._curves(self.inputs[rows], weights[rows], maps, cuts, form))
                blank.append(is_blank(maps))
        heights = torch.cat(curves)
        areas = torch.trapezoid(heights) / self.steps
        fields = scored(areas, {BLANK: torch.cat(blank)})
        return FidelityDetails(**fields, cuts=cuts, curves=heights.numpy())

    def _curves(
        self, inputs: Tensor, weights: Tensor, maps: Tensor, cuts: NDArray[np.int64], form: Form
    ) -> Tensor:
        order = maps.flatten(1).argsort(stable=True).flip(1)
        ranks = order.argsort().view(maps.shape)
        limits = torch.tensor(cuts, device=maps.device).view(-1, *[1] * (maps.ndim - 1))
        heights = []
        for rows, steps in pairs(len(inputs), len(cuts), self.batch_size):
            shown = (ranks[rows] < limits[steps]) == self.inserts
            outputs = self.network.outputs(inputs[rows].where(shown, self.baseline), form)
            if self.activation:
                outputs = outputs.softmax(1) if self.activation == "softmax" else outputs.sigmoid()
            heights.append((outputs * fitted(weights[rows], outputs)).sum(1))
        return torch.cat(heights).view(len(inputs), -1).cpu().double()


class Deletion(_Causal):
    """The target's mean score while pixels are removed, highest first. Lower is better."""

    inserts = False


class Insertion(_Causal):
    """The target's mean score while pixels are put back, highest first. Higher is better."""

    inserts = True


def per_place(maps: Tensor, inputs: Tensor, form: Form) -> Tensor:
    """One value for each pixel or entry, shaped to broadcast over the inputs' channels."""
    shape = list(inputs.shape)
    if inputs.ndim == 4:
        axis = 3 if form.channels_last(inputs) else 1
        if maps.shape == inputs.shape:
            return maps.mean(axis, keepdim=True)
        shape[axis] = 1
    if [n for n in maps.shape if n > 1] != [n for n in shape if n > 1]:
        raise InputError(
            f"Maps of {tuple(maps.shape[1:])} do not fit inputs of {tuple(inputs.shape[1:])}. "
            "Give a value for each pixel."
        )
    return maps.reshape(shape)
