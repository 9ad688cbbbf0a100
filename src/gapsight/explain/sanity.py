"""Whether a map depends on the weights at all (Adebayo et al., 2018)."""

from typing import Any

import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.streams import stream
from gapsight.explain.arrays import Layout, whole_number
from gapsight.explain.base import Explainer
from gapsight.explain.distances import is_blank, rank
from gapsight.explain.foreign import Captum, as_explainer, is_captum
from gapsight.explain.metric import BLANK, Metric, Scores, scored
from gapsight.explain.network import module_of, with_module
from gapsight.models.modes import plain_autograd
from gapsight.models.moving import copy_of


class WeightRandomisation(Metric):
    """The size of the rank correlation between a map and that of a copy with random weights.

    Lower is better: near 1, the map shows the image and not the model. `layers` randomises only
    that many of the last layers.
    """

    def __init__(
        self,
        model: Any,
        inputs: Any,
        targets: Any = None,
        batch_size: int | None = 64,
        *,
        layers: int | None = None,
        seed: int | None = None,
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, inputs, targets, batch_size, layout, seed)
        self.randomised = randomised(model, self.seed, layers)

    def evaluate(self, explainer: Any) -> float:
        """The score of one of our explainers, or of a function from a model to an explainer."""
        return self.details(explainer).score_with_warning()

    def details(self, explainer: Any) -> Scores:
        if isinstance(explainer, Captum) or is_captum(explainer):
            raise InputError(
                "A Captum object is tied to its model. Give its class, or a function that builds "
                "it from a model."
            )
        build = explainer.on if isinstance(explainer, Explainer) else explainer
        try:
            real, other = (as_explainer(build(m)) for m in (self.network.model, self.randomised))
        except TypeError as error:
            raise InputError("Give a function that builds the explainer from a model.") from error
        found = []
        with self._holding(real) as form, other.network.measuring():
            weights = self._weights(form)
            for rows in self._blocks():
                first, second = (self._maps(each, weights, form, rows) for each in (real, other))
                found.append(likeness(first, second))
        values = torch.cat(found)
        return Scores(**scored(values, {BLANK: values.isnan()}))


def likeness(first: Tensor, second: Tensor) -> Tensor:
    """The size of each pair's rank correlation; NaN where either map is blank."""
    return (
        (1 - rank(first, second)).abs().masked_fill(is_blank(first) | is_blank(second), torch.nan)
    )


def randomised(model: Any, seed: int, layers: int | None = None) -> Any:
    """A copy of `model` whose weight matrices and kernels are drawn anew, at their old scale."""
    with plain_autograd(), torch.no_grad():
        original = module_of(model)
        module = None if original is None else copy_of(original)
        named = [] if module is None else module.named_parameters()
        weights = [(name, weight) for name, weight in named if weight.ndim > 1]
        if module is None or not weights:
            raise InputError("The sanity check needs a torch module that has weights.")
        for name, weight in weights[-whole_number(layers, "layers") :] if layers else weights:
            drawn = torch.randn(weight.shape, generator=stream("weights", seed, name))
            weight.copy_(drawn * float(weight.float().square().mean().sqrt()))
    for part in module.modules():
        part.training = False
    return with_module(model, module)
