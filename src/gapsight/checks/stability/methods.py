"""Explainers as a suite states them. Their defaults here are cheaper than in `explain`."""

import inspect
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from gapsight import explain
from gapsight.core.errors import InputError
from gapsight.core.fields import Code
from gapsight.core.spec import Kind
from gapsight.core.user_code import load_attribute
from gapsight.explain.base import Explainer
from gapsight.explain.foreign import as_explainer, captum_model, is_captum
from gapsight.models import Model
from gapsight.models.model import Ability

Size = tuple[int, int]

_WINDOWS_PER_SIDE = 6


class Method(Kind):
    name: str | None = None
    """What to call it in the results, if not by its kind."""

    needs: ClassVar[tuple[Ability, ...]] = ("gradients",)

    @classmethod
    def expand(cls, given: Any) -> Any:
        is_code = ":" in given if isinstance(given, str) else callable(given) or is_captum(given)
        if is_code:
            return {"kind": "custom", "code": explain.Captum(given) if is_captum(given) else given}
        if isinstance(given, str | Mapping):
            return super().expand(given)
        raise InputError("Write the explainer as a name such as 'saliency', or as file.py:name.")

    @property
    def title(self) -> str:
        return self.name or self.kind

    @property
    def follows_the_model(self) -> bool:
        """Whether `build` explains the model that it is given."""
        return True

    @abstractmethod
    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        """The explainer of `model`, for images of `size`."""

    def _options(self, batch_size: int) -> dict[str, Any]:
        own = {name: value for name, value in self if name not in ("kind", "name")}
        return {**own, "batch_size": batch_size, "layout": "NCHW"}


class Saliency(Method):
    kind: Literal["saliency"] = "saliency"

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        return explain.Saliency(model, **self._options(batch_size))


class GradientInput(Method):
    kind: Literal["gradient_input"] = "gradient_input"

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        return explain.GradientInput(model, **self._options(batch_size))


class IntegratedGradients(Method):
    kind: Literal["integrated_gradients"] = "integrated_gradients"
    steps: int = Field(default=16, ge=2)
    baseline_value: float = 0

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        return explain.IntegratedGradients(model, **self._options(batch_size))


class SmoothGrad(Method):
    kind: Literal["smoothgrad"] = "smoothgrad"
    nb_samples: PositiveInt = 16
    noise: NonNegativeFloat = 0.2

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        return explain.SmoothGrad(model, **self._options(batch_size))


class GradCAM(Method):
    kind: Literal["gradcam"] = "gradcam"
    conv_layer: str | None = None

    needs = ("gradients", "activations")

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        return explain.GradCAM(model, **self._options(batch_size))


class Occlusion(Method):
    kind: Literal["occlusion"] = "occlusion"
    patch_size: PositiveInt | None = None
    """By default a sixth of each side."""
    patch_stride: PositiveInt | None = None
    """By default the window's size."""
    occlusion_value: float = 0

    needs = ()

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        window = self.patch_size or [max(1, side // _WINDOWS_PER_SIDE) for side in size]
        windows: dict[str, Any] = {
            "patch_size": window,
            "patch_stride": self.patch_stride or window,
        }
        return explain.Occlusion(model, **self._options(batch_size) | windows)


class Lime(Method):
    kind: Literal["lime"] = "lime"
    nb_samples: int = Field(default=64, ge=2)
    nb_segments: int = Field(default=20, ge=2)
    ref_value: float = 0

    needs = ()

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        return explain.Lime(model, **self._options(batch_size))


class Custom(Method):
    """The user's own: `build(model)` that gives an explainer, or `explainer(inputs, targets)`."""

    kind: Literal["custom"] = "custom"
    code: Code

    needs = ()

    @property
    def title(self) -> str:
        if isinstance(self.code, str):
            return self.name or Path(self.code).name.rpartition(":")[2]
        code = getattr(self.code, "attribution", self.code)
        return self.name or str(getattr(code, "__name__", type(code).__name__))

    @property
    def follows_the_model(self) -> bool:
        code = self._loaded()
        if isinstance(code, explain.Captum):
            return False
        return isinstance(code, Explainer) or _takes_a_model(code)

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        code = self._loaded()
        if self.follows_the_model:
            code = code.on(model) if isinstance(code, Explainer) else code(model)
        explainer = as_explainer(code)
        if isinstance(explainer, explain.Captum) and (
            captum_model(explainer.attribution) is model.module
        ):
            # The bare network needs what the model does to an image first.
            return as_explainer(
                lambda images, targets: explainer(model.preprocessing(images), targets)
            )
        return explainer

    def _loaded(self) -> Any:
        code = load_attribute(self.code) if isinstance(self.code, str) else self.code
        return explain.Captum(code) if is_captum(code) else code


def _takes_a_model(code: Any) -> bool:
    if isinstance(code, type):
        return True
    try:
        inspect.signature(code).bind("inputs", "targets")
    except TypeError:
        return callable(code)
    except ValueError:
        return False
    return False
