"""A late layer's channels, each weighted by its mean gradient."""

from contextlib import ExitStack
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gapsight.core.errors import InputError, suggest
from gapsight.core.streams import stream
from gapsight.explain.arrays import Layout
from gapsight.explain.base import Explainer, Question
from gapsight.explain.feature_maps import FeatureMap, Size, Watcher, has_channels_last
from gapsight.explain.network import module_of, no_gradients
from gapsight.explain.targets import fitted
from gapsight.models import Model


class GradCAM(Explainer):
    """Grad-CAM (Selvaraju et al., 2017), not normalised.

    Without `conv_layer` (a module or its name), it takes the last convolution's activated
    channels, or in a transformer the last normalised patch tokens that reach the output.
    """

    def __init__(
        self,
        model: Any,
        *,
        conv_layer: str | nn.Module | None = None,
        batch_size: int | None = 64,
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, batch_size, layout)
        self.conv_layer = (
            None if conv_layer is None else name_of_layer(conv_layer, module_of(model))
        )
        self._from_the_end: dict[torch.Size, int] = {}

    def on(self, model: Any) -> Self:
        twin = super().on(model)
        twin._from_the_end = {}
        return twin

    def attribute(self, question: Question) -> Tensor:
        inputs = question.inputs
        if inputs.ndim != 4:
            raise InputError("GradCAM explains images. Use Saliency or Occlusion for other inputs.")
        if not (size := self._fixed_batch):
            return self._maps(question, inputs, question.weights)
        # The model would split the batch itself, and only its last piece would be seen.
        rows = torch.arange(-(-len(inputs) // size) * size) % len(inputs)
        pieces = [self._maps(question, inputs[r], question.weights[r]) for r in rows.split(size)]
        return torch.cat(pieces)[: len(inputs)]

    @property
    def _fixed_batch(self) -> int | None:
        model = self.network.model
        return model.batch if isinstance(model, Model) else None

    def _maps(self, question: Question, inputs: Tensor, weights: Tensor) -> Tensor:
        place = self._place(question) if self.conv_layer is None else 1
        outputs, found = self._watch(question, inputs, place)
        gradient = _gradient(outputs, found[0], fitted(weights, outputs))
        if gradient is None:
            raise InputError(
                "GradCAM's layer does not reach the output, or sees the batch in pieces. Name "
                "another `conv_layer`, or use Saliency."
            )
        planes = found[0].as_planes(found[0].values.detach()).to(inputs)
        coarse = (planes * gradient.to(inputs).mean((2, 3), keepdim=True)).sum(1, keepdim=True)
        return self._spread(coarse.relu(), (inputs.shape[2], inputs.shape[3]))

    def _place(self, question: Question) -> int:
        """How far from the end the layer lies. No sample or target has a say in it."""
        shape = question.inputs.shape[1:]
        if shape not in self._from_the_end:
            draws = stream("layer probe")
            probe = torch.rand(self._fixed_batch or 1, *shape, generator=draws).to(question.inputs)
            outputs, found = self._watch(question, probe, None)
            weights = torch.randn(outputs.shape, generator=draws).to(outputs)
            gradients = (_gradient(outputs, each, weights, keep=True) for each in reversed(found))
            working = (k for k, g in enumerate(gradients, 1) if g is not None and bool(g.any()))
            if (place := next(working, None)) is None:
                raise InputError(
                    "GradCAM found no convolution or patch tokens that reach the model's output. "
                    "Name a `conv_layer`, or use Saliency."
                )
            self._from_the_end[shape] = place
        return self._from_the_end[shape]

    def _watch(
        self, question: Question, inputs: Tensor, most: int | None
    ) -> tuple[Tensor, list[FeatureMap]]:
        size, model = (inputs.shape[2], inputs.shape[3]), self.network.model
        size = model.preprocessing.input_size(size) if isinstance(model, Model) else size
        watcher, named = Watcher(size, most), list[Tensor]()

        def keep(_module: nn.Module, _inputs: Any, output: Any) -> Any:
            named[:] = [output[0] if isinstance(output, tuple) else output]
            # What follows may work in place.
            return output.clone() if isinstance(output, Tensor) else output

        with ExitStack() as stack, torch.enable_grad():
            if self.conv_layer is not None and (module := self.network.module) is not None:
                stack.enter_context(
                    module.get_submodule(self.conv_layer).register_forward_hook(keep)
                )
            with watcher:
                outputs = question.outputs(inputs.detach().requires_grad_())
        if not outputs.requires_grad:
            raise no_gradients()
        if self.conv_layer is None:
            return outputs, list(watcher.found)
        for values in named:
            usable = isinstance(values, Tensor) and values.requires_grad
            if usable and (
                found := watcher.read(values, channels_last=has_channels_last(values, size))
            ):
                return outputs, [found]
        raise InputError(
            f"The layer '{self.conv_layer}' gives no feature map or patch tokens. Name another, "
            "or leave `conv_layer` out."
        )

    def _spread(self, coarse: Tensor, size: Size) -> Tensor:
        """Enlarge the map to the part of the image that the model's crop keeps."""
        model, (height, width) = self.network.model, size
        frame = (
            model.preprocessing.frame(size) if isinstance(model, Model) else (0, 0, width, height)
        )
        left, top, right, bottom = map(round, frame)
        fine = F.interpolate(coarse, (bottom - top, right - left), mode="bicubic", antialias=True)
        return F.pad(fine, (left, width - right, top, height - bottom))


def _gradient(
    outputs: Tensor, found: FeatureMap, weights: Tensor, *, keep: bool = False
) -> Tensor | None:
    if len(found.values) != len(outputs):
        return None
    (gradient,) = torch.autograd.grad(
        outputs, found.values, weights, retain_graph=keep, allow_unused=True
    )
    return None if gradient is None else found.as_planes(gradient)


def name_of_layer(layer: str | nn.Module, module: nn.Module | None) -> str:
    layers = dict(module.named_modules()) if module is not None else {}
    for name, candidate in layers.items():
        if layer is candidate or layer == name:
            return str(name)
    shown = layer if isinstance(layer, str) else type(layer).__name__
    raise InputError(f"The model has no layer '{shown}'. {suggest(shown, filter(None, layers))}")
