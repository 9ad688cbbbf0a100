"""How much a map moves when its input moves a little."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.streams import stream
from gapsight.explain.arrays import Form, Layout, as_tensor, whole_number
from gapsight.explain.base import Explainer
from gapsight.explain.distances import SCALE_FREE, distance_named
from gapsight.explain.foreign import as_explainer, checked_maps
from gapsight.explain.metric import BLANK, Metric, Scores, scored
from gapsight.explain.survey import Block, Neighbour, Survey
from gapsight.explain.targets import outputs_of, own_answers
from gapsight.models.modes import plain_autograd

NO_NEIGHBOUR = "no neighbour kept the prediction"


@dataclass(frozen=True)
class StabilityDetails(Scores):
    distances: NDArray[np.float64]
    """(inputs, neighbours); NaN for a neighbour that was not counted."""
    worst: Neighbour | None
    changed: float | None
    """The share of neighbours that changed class; None if the model has no classes."""
    floor: float | None
    """A random explainer's score at radius 0; None for one that repeats itself."""

    @property
    def worst_neighbours(self) -> NDArray[np.intp]:
        """For each input, the index of the neighbour whose map moved most."""
        indices: NDArray[np.intp] = np.nan_to_num(self.distances, nan=-np.inf).argmax(1)
        return indices


class AverageStability(Metric):
    """The mean distance between an input's map and its neighbours' (Bhatt et al., 2020).

    Lower is better. The positional arguments and the default numbers are Xplique's.

    Args:
        noise: "one-sided" for [0, radius), "symmetric" for [-radius, radius), or an array of
            shape (nb_samples, *input shape). All inputs share it.
        clip: The range that neighbours must stay in; True means (0, 1).
        same_prediction: Count only the neighbours that keep their input's top class.
        relative: Divide each distance by the size of the input's own map.
    """

    def __init__(
        self,
        model: Any,
        inputs: Any,
        targets: Any = None,
        batch_size: int | None = 64,
        radius: float = 0.1,
        distance: str | Callable[[Any, Any], Any] = "l2",
        nb_samples: int = 20,
        *,
        seed: int | None = None,
        noise: Any = "one-sided",
        clip: bool | tuple[float, float] | None = None,
        same_prediction: bool = False,
        relative: bool = False,
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, inputs, targets, batch_size, layout, seed)
        if not isinstance(radius, int | float | np.number) or not 0 <= float(radius) < math.inf:
            raise InputError(f"`radius` is {radius!r}. Make it a number, 0 or more.")
        self.radius, self.nb_samples = float(radius), whole_number(nb_samples, "nb_samples")
        self.distance = distance_named(distance, self.form)
        self.relative = relative and str(distance).lower() not in SCALE_FREE
        self.same_prediction, self.clip = same_prediction, _range(clip, self.inputs)
        with plain_autograd():
            self.noise = self._noise(noise).to(self.inputs)

    def evaluate(self, explainer: Any, base_explanations: Any = None) -> float:
        """The score. Inconclusive inputs are left out with a warning; NaN if all are."""
        return self.scores(explainer, base_explanations).score_with_warning()

    def scores(self, explainer: Any, base_explanations: Any = None) -> Scores:
        """The score of each input, at the cost of `evaluate`."""
        return self._measure(explainer, base_explanations, detailed=False)

    def details(self, explainer: Any, base_explanations: Any = None) -> StabilityDetails:
        """The score with all that lies behind it, for one more forward pass per neighbour."""
        return self._measure(explainer, base_explanations, detailed=True)

    def _per_input(self, distances: Tensor, counted: Tensor) -> Tensor:
        return distances.where(counted, 0).sum(1) / counted.sum(1)

    def _noise(self, noise: Any) -> Tensor:
        shape = (self.nb_samples, *self.inputs.shape[1:])
        if isinstance(noise, str):
            unit = torch.rand(shape, generator=stream("neighbours", self.seed))
            if noise.replace("_", "-") == "one-sided":
                return unit.mul_(self.radius)
            if noise == "symmetric":
                return unit.mul_(2).sub_(1).mul_(self.radius)
            raise InputError(f"There is no noise {noise!r}. Write 'one-sided' or 'symmetric'.")
        given = as_tensor(noise, "noise values", self.inputs.dtype)
        if given.shape != shape:
            raise InputError(
                f"`noise` has the shape {tuple(given.shape)}. Give (nb_samples, *input shape), "
                f"which is {shape}."
            )
        return given

    def _measure(self, given: Any, base_explanations: Any, *, detailed: bool) -> StabilityDetails:
        blocks = self._survey(as_explainer(given), base_explanations, detailed)
        distances, counted, blank, floors = (
            torch.cat([getattr(block, name) for block in blocks])
            for name in ("distances", "counted", "blank", "floors")
        )
        doubts = {BLANK: blank, NO_NEIGHBOUR: ~counted.any(1)}
        fields = scored(self._per_input(distances, counted), doubts)
        floors = floors[~torch.from_numpy(fields["scores"]).isnan()]
        changed = [block.changed for block in blocks if block.changed is not None]
        return StabilityDetails(
            **fields,
            distances=distances.numpy(),
            worst=blocks[-1].worst,
            changed=float(torch.cat(changed).double().mean()) if changed else None,
            floor=float(floors.mean()) if bool((floors > 0).any()) else None,
        )

    def _survey(self, explainer: Explainer, base_explanations: Any, detailed: bool) -> list[Block]:
        with self._holding(explainer) as form:
            known = None
            if base_explanations is not None:
                known = checked_maps(base_explanations, self.inputs, "base_explanations")
            weights, classes = self._answers(form, detailed)
            survey = Survey(
                self.network,
                explainer,
                form,
                self.noise,
                self.clip,
                self.distance,
                self.relative,
                self.same_prediction,
                self.batch_size,
                self.seed,
                detailed,
            )
            blocks, worst = [], None
            for rows in self._blocks():
                base = self._maps(explainer, weights, form, rows) if known is None else known[rows]
                own = None if classes is None else classes[rows]
                block = survey.of(rows.start, self.inputs[rows], weights[rows], base, own, worst)
                blocks.append(block)
                worst = block.worst
                if len(blocks) > 1:  # One worst neighbour is all that stays in memory.
                    blocks[-2] = replace(blocks[-2], worst=None)
            return blocks

    def _answers(self, form: Form, detailed: bool) -> tuple[Tensor, Tensor | None]:
        """The targets as weights, and each input's top class if that is needed."""
        if not self.same_prediction and not (detailed and callable(self.network.model)):
            return self._weights(form), None
        outputs = outputs_of(self.network, self.inputs, form, self.batch_size)
        if outputs.shape[1] == 1 and self.same_prediction:
            raise InputError(
                "The model has one output, so there is no class to keep. Leave `same_prediction` "
                "out, or wrap a two-class model with `gapsight.load_model`."
            )
        weights = own_answers(outputs) if self.targets is None else self._weights(form)
        return weights, outputs.argmax(1) if outputs.shape[1] > 1 else None


class MaxSensitivity(AverageStability):
    """The largest relative distance per input (Yeh et al., 2019), with Captum's defaults."""

    def __init__(
        self,
        model: Any,
        inputs: Any,
        targets: Any = None,
        batch_size: int | None = 64,
        radius: float = 0.02,
        distance: str | Callable[[Any, Any], Any] = "l2",
        nb_samples: int = 10,
        **options: Any,
    ) -> None:
        options = {"noise": "symmetric", "relative": True, **options}
        super().__init__(
            model, inputs, targets, batch_size, radius, distance, nb_samples, **options
        )

    def _per_input(self, distances: Tensor, counted: Tensor) -> Tensor:
        return distances.where(counted, -math.inf).amax(1)


def _range(clip: Any, inputs: Tensor) -> tuple[float, float] | None:
    if clip is None or clip is False:
        return None
    try:
        low, high = map(float, (0, 1) if clip is True else clip)
    except (TypeError, ValueError):
        raise InputError(f"`clip` is {clip!r}. Give True, or a range such as (0, 255).") from None
    least, most = map(float, inputs.aminmax())
    slack = 1e-5 * (high - low)
    if not (low - slack <= least and most <= high + slack and low < high):
        raise InputError(
            f"The inputs range from {least:g} to {most:g}, so clipping to ({low:g}, {high:g}) "
            "would change them. Give `clip` the range that they can take."
        )
    return low, high
