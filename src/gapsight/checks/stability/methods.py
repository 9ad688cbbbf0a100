"""Explainers as a suite states them. Their defaults here are cheaper than in `explain`."""

import inspect
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveInt,
    model_validator,
)

from gapsight import explain
from gapsight.core.errors import InputError
from gapsight.core.fields import Code
from gapsight.core.spec import Kind, refuse_field, spelling
from gapsight.core.user_code import load_attribute
from gapsight.explain import captum_methods
from gapsight.explain.base import Explainer
from gapsight.explain.foreign import as_explainer, captum_model, is_captum
from gapsight.explain.named_captum import NamedCaptum
from gapsight.explain.occlusion import coarse_window
from gapsight.models import Model
from gapsight.models.model import Ability

Size = tuple[int, int]

_SEGMENTS = 20


class Method(Kind):
    name: str | None = None
    """What to call it in the results, if not by its kind."""

    if_it_fails: ClassVar[str] = "It gets (N, C, H, W) images and one-hot targets, as tensors."

    @classmethod
    def expand(cls, given: Any) -> Any:
        fields = {"kind": given} if isinstance(given, str) else given
        if isinstance(fields, Mapping) and isinstance(kind := fields.get("kind"), str):
            source, _, method = kind.partition(":")
            if spelling(source) == "captum" and method:
                return {**fields, "kind": "captum", "method": method}
            if spelling(kind) not in cls.members and (known := captum_methods.find(kind)):
                raise InputError(f"'{kind}' is one of Captum's methods. Write 'captum:{known}'.")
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
    def needs(self) -> tuple[Ability, ...]:
        return ("gradients",)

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

    @property
    def needs(self) -> tuple[Ability, ...]:
        return "gradients", "activations"

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        return explain.GradCAM(model, **self._options(batch_size))


class Occlusion(Method):
    kind: Literal["occlusion"] = "occlusion"
    patch_size: PositiveInt | None = None
    """By default a sixth of each side."""
    patch_stride: PositiveInt | None = None
    """By default the window's size."""
    occlusion_value: float = 0

    @property
    def needs(self) -> tuple[Ability, ...]:
        return ()

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        window = self.patch_size or coarse_window(size)
        windows: dict[str, Any] = {
            "patch_size": window,
            "patch_stride": self.patch_stride or window,
        }
        return explain.Occlusion(model, **self._options(batch_size) | windows)


class Lime(Method):
    kind: Literal["lime"] = "lime"
    nb_samples: int = Field(default=64, ge=2)
    nb_segments: int = Field(default=_SEGMENTS, ge=2)
    ref_value: float = 0

    @property
    def needs(self) -> tuple[Ability, ...]:
        return ()

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        return explain.Lime(model, **self._options(batch_size))


class Captum(Method):
    """One of Captum's methods, on the network's preprocessed input. For short: `captum:NAME`."""

    kind: Literal["captum"] = "captum"
    method: Annotated[str, AfterValidator(captum_methods.suitable)]
    """Its class in `captum.attr`, such as KernelShap."""
    options: dict[str, JsonValue] = {}
    """For its constructor or its `attribute`, by Captum's names."""
    layer: str | None = None
    """For a method that reads a layer. By default the last one that gives a feature map."""
    nb_segments: int | None = Field(default=None, ge=2)
    """For a method that hides superpixels: about how many. By default 20."""
    noise_tunnel: dict[str, JsonValue] | None = None
    """The options of a NoiseTunnel around the method; `{}` gives SmoothGrad."""

    if_it_fails = (
        "Check its `options` against Captum's documentation. If it does not suit this network, "
        "use IntegratedGradients or KernelShap, which ask nothing of its layers."
    )

    @model_validator(mode="after")
    def _fields_suit_the_method(self) -> Self:
        traits = captum_methods.METHODS[self.method]
        if self.layer is not None and not traits.layer:
            refuse_field(("layer",), f"{self.method} reads no layer. Leave `layer` out.")
        if self.nb_segments is not None and not traits.superpixels:
            message = f"{self.method} hides no superpixels. Leave `nb_segments` out."
            refuse_field(("nb_segments",), message)
        if self.noise_tunnel is not None and (traits.many_baselines or not traits.tunnel):
            message = f"No NoiseTunnel can go around {self.method}. Leave `noise_tunnel` out."
            refuse_field(("noise_tunnel",), message)
        return self

    @property
    def title(self) -> str:
        tunnel = "" if self.noise_tunnel is None else " with NoiseTunnel"
        return self.name or f"captum:{self.method}{tunnel}"

    @property
    def needs(self) -> tuple[Ability, ...]:
        traits = captum_methods.METHODS[self.method]
        inside: tuple[Ability, ...] = ("activations",) if traits.layer or traits.hooks else ()
        return ("gradients", *inside) if traits.gradients else inside

    def build(self, model: Model, size: Size, batch_size: int) -> Explainer:
        return NamedCaptum(
            model,
            self.method,
            self.options,
            layer=self.layer,
            nb_segments=self.nb_segments or _SEGMENTS,
            noise_tunnel=self.noise_tunnel,
            batch_size=batch_size,
        )


class Custom(Method):
    """The user's own: `build(model)` that gives an explainer, or `explainer(inputs, targets)`."""

    kind: Literal["custom"] = "custom"
    code: Code

    @property
    def needs(self) -> tuple[Ability, ...]:
        return ()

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
