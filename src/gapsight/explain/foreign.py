"""Other people's explainers, behind the interface of ours."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.explain.arrays import Form, Layout, as_tensor
from gapsight.explain.base import Explainer, Question, Reducer
from gapsight.explain.network import module_of


class Captum(Explainer):
    """A Captum attribution object. `options` go to its `attribute`."""

    random = None

    def __init__(
        self,
        attribution: Any,
        *,
        batch_size: int | None = 64,
        reducer: Reducer = None,
        layout: Layout | None = None,
        **options: Any,
    ) -> None:
        super().__init__(captum_model(attribution), batch_size, layout, reducer)
        self.attribution, self.options = attribution, options

    def attribute(self, question: Question) -> Tensor:
        weights = question.weights.flatten(1)
        if bool(((weights != 0).sum(1) > 1).any()):
            raise InputError("Captum explains one output per input. Give class numbers as targets.")
        target = weights.abs().argmax(1)
        module = module_of(self.network.model)
        like = next(module.parameters(), question.inputs) if module is not None else question.inputs
        inputs = question.inputs.to(
            like.device, like.dtype, copy=True, memory_format=torch.contiguous_format
        )
        with torch.enable_grad():
            maps = self.attribution.attribute(
                inputs.requires_grad_(),
                target=target.to(like.device) if weights.shape[1] > 1 else None,
                **self.options,
            )
        maps = checked_maps(maps, question.inputs)
        return maps * weights.sum(1).view(-1, *[1] * (maps.ndim - 1))


class Function(Explainer):
    """Any callable. It gets the user's own kind of array, and targets as weights."""

    random = None

    def __init__(self, function: Any) -> None:
        super().__init__(getattr(function, "model", function), None, None)
        self.function = function

    def maps(self, inputs: Tensor, weights: Tensor, form: Form, keys: Sequence[object]) -> Tensor:
        with torch.enable_grad():
            maps = self.function(form.give(inputs.clone()), form.give(weights.clone()))
        return checked_maps(maps, inputs)

    def attribute(self, question: Question) -> Tensor:
        return self.maps(question.inputs, question.weights, Form(question.was_numpy), question.keys)


def is_captum(explainer: Any) -> bool:
    return not isinstance(explainer, Explainer | type) and hasattr(explainer, "attribute")


def captum_model(attribution: Any) -> Any:
    return getattr(attribution, "forward_func", None) or getattr(attribution, "model", None)


def as_explainer(explainer: Any) -> Explainer:
    if isinstance(explainer, Explainer):
        return explainer
    if is_captum(explainer):
        return Captum(explainer, batch_size=None)
    if isinstance(explainer, type) or not callable(explainer):
        raise InputError(
            "The explainer must be callable as explainer(inputs, targets), like Saliency(model)."
        )
    return Function(explainer)


def checked_maps(given: Any, inputs: Tensor, name: str = "explainer's maps") -> Tensor:
    maps = as_tensor(given, name, inputs.dtype).to(inputs.device)
    if len(maps) != len(inputs) or maps.ndim < 2:
        raise InputError(
            f"The {name} have the shape {tuple(maps.shape)}, for {len(inputs)} inputs. Give one "
            "map for each input."
        )
    return maps
