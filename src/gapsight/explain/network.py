"""Any model, as a function from a batch to its outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from gapsight.core.errors import InputError
from gapsight.explain.arrays import Form
from gapsight.models import Model
from gapsight.models.heads import unwrap
from gapsight.models.keras_files import is_keras
from gapsight.models.modes import eval_mode, plain_autograd
from gapsight.models.moving import copy_of, tensors_of


class Network:
    """A `Model` or a torch module gets NCHW tensors. Any other callable gets the user's form.

    Outputs are used as they are, as in Xplique.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        if self.module is not None and any(one.is_inference() for one in tensors_of(self.module)):
            # Weights made in `inference_mode` pass no gradients, but their copies do.
            with plain_autograd():
                self.model = with_module(model, copy_of(self.module))
        floats = (tensor for tensor in tensors_of(self.module) if tensor.is_floating_point())
        self._weight = next(floats, None)
        # With the torch backend, a Keras model is a module too, but keeps Keras's layout.
        self._takes_nchw = isinstance(model, Model | nn.Module) and not is_keras(model)
        self._working: dict[tuple[bool, bool], tuple[bool, bool]] = {}
        self._held = False

    @property
    def module(self) -> nn.Module | None:
        return module_of(self.model)

    @property
    def dtype(self) -> torch.dtype:
        """Of inputs and maps. Small steps would vanish in half precision."""
        double = self._weight is not None and self._weight.dtype == torch.float64
        return torch.float64 if double else torch.float32

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Hold the model in eval mode across many calls, and restore it afterwards."""
        if self._held:
            yield
            return
        with self.model.measuring() if isinstance(self.model, Model) else eval_mode(self.module):
            self._held = True
            try:
                yield
            finally:
                self._held = False

    def outputs(self, batch: Tensor, form: Form) -> Tensor:
        """The outputs for a batch as the user holds it."""
        last = self._takes_nchw and form.channels_last(batch)
        with torch.no_grad():
            return self(batch.permute(0, 3, 1, 2) if last else batch, last, form.numpy)

    def __call__(self, batch: Tensor, was_last: bool, was_numpy: bool) -> Tensor:
        """The outputs for a batch whose channels were moved forward if they `was_last`."""
        if not callable(self.model):
            raise InputError(
                f"This needs the model's outputs, and a {type(self.model).__name__} cannot be "
                "called. Give a model, or one-hot targets and no `same_prediction`."
            )
        case = (was_last, batch.requires_grad)
        if case in self._working:
            return self._call(batch, *self._working[case])
        failures = []
        for way in self._ways(was_last, was_numpy, batch.requires_grad):
            try:
                outputs = self._call(batch, *way)
            except InputError:
                raise
            except Exception as error:
                failures.append(error)
            else:
                self._working[case] = way
                return outputs
        if batch.requires_grad and self.module is None:
            raise no_gradients() from failures[0]
        raise failures[0]

    def _ways(self, was_last: bool, was_numpy: bool, gradients: bool) -> list[tuple[bool, bool]]:
        """(channels last, as NumPy), likeliest first: a plain function declares neither."""
        if self._takes_nchw:
            return [(False, False)]
        kinds = [False] if gradients else [was_numpy, not was_numpy]
        return [(last, numpy) for last in dict.fromkeys([was_last, False]) for numpy in kinds]

    def _call(self, batch: Tensor, last: bool, numpy: bool) -> Tensor:
        fed = batch.permute(0, 2, 3, 1) if last else batch
        if not isinstance(self.model, Model):
            like = fed if self._weight is None else self._weight
            # A copy, since a network may normalise its input in place.
            fed = fed.to(like.device, like.dtype, copy=True, memory_format=torch.contiguous_format)
        raw = self.model(fed.cpu().numpy() if numpy else fed)
        outputs = (raw if isinstance(raw, Tensor) else unwrap(raw)).to(batch)
        if outputs.ndim == 0 and len(batch) == 1:
            outputs = outputs[None]
        if outputs.shape[:1] != batch.shape[:1]:
            raise InputError(
                f"The model gave the shape {tuple(outputs.shape)} for {len(batch)} inputs. Make it "
                "return a row for each."
            )
        return outputs.reshape(len(batch), -1)


def module_of(model: Any) -> nn.Module | None:
    if isinstance(model, Model):
        return model.module
    owner = getattr(model, "__self__", model)  # `net.forward` belongs to `net`.
    return owner if isinstance(owner, nn.Module) else None


def with_module(model: Any, module: Any) -> Any:
    """`model` with another module inside."""
    if isinstance(model, Model):
        return model.with_network(module)
    return module if isinstance(model, nn.Module) else getattr(module, model.__name__)


def no_gradients() -> InputError:
    return InputError(
        "This explainer needs gradients, and the model gives none. Use Occlusion or Lime, which "
        "need outputs only."
    )
