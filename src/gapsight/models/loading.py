"""The suite's `model`, and how it becomes a `Model`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import (
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from torch import nn

from gapsight.core.errors import InputError, at_field, one_line, suggest
from gapsight.core.fields import CodeReference, SuitePath, resolve_path
from gapsight.core.fingerprint import fingerprint
from gapsight.core.hashing import digest
from gapsight.core.spec import Spec, base_folder, refuse_field
from gapsight.core.user_code import anchor_reference, load_attribute
from gapsight.models.borrowing import plain_autograd
from gapsight.models.heads import Classes, Meaning
from gapsight.models.label_files import read_labels
from gapsight.models.model import Model
from gapsight.models.preprocessing import Preprocessing
from gapsight.models.weights import load_weights
from gapsight.models.zoos import load_timm, load_torchvision

_ZOOS = {"timm": load_timm, "torchvision": load_torchvision}


def _source(given: Any, info: ValidationInfo) -> Any:
    if callable(given):
        return given
    zoo, colon, name = str(given).strip().partition(":")
    if zoo.lower() in _ZOOS and name.strip():
        return f"{zoo.lower()}:{name.strip()}"
    if not colon:
        raise InputError(
            f"'{given}' names no model. Write timm:NAME, torchvision:NAME or file.py:builder."
        )
    if (hint := suggest(zoo, _ZOOS)).startswith("Did") and not zoo.endswith(".py"):
        local = base_folder(info) / zoo
        if not (local.is_dir() or local.with_suffix(".py").is_file()):
            raise InputError(f"There is no model source '{zoo}'. {hint}")
    return CodeReference(anchor_reference(str(given), base_folder(info)))


def _source_name(source: Any) -> str:
    return (
        str(source)
        if isinstance(source, str)
        else getattr(source, "__name__", type(source).__name__)
    )


def _labels(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, str | Path):
        return given if given == "imagenet" else resolve_path(given, base_folder(info))
    if not isinstance(given, list | tuple):
        raise InputError("Write the labels as a list of names in order, or name a file of them.")
    return tuple(map(str, given))


def _per_channel(given: Any) -> Any:
    values = (given,) if isinstance(given, int | float | str) else given
    if isinstance(values, list | tuple) and len(values) not in (1, 3):
        raise InputError("Give one value, or one for each of the three channels.")
    return values


Side = PositiveInt | tuple[PositiveInt, PositiveInt]


class ModelSpec(Spec):
    """Where a model comes from. What is stated here overrides what came with its weights."""

    source: Annotated[
        Any, PlainValidator(_source, json_schema_input_type=str), PlainSerializer(_source_name)
    ]
    weights: SuitePath | None = None
    labels: (
        Annotated[Any, PlainValidator(_labels, json_schema_input_type=str | list[str])] | None
    ) = None
    resize: Side | None = None
    """The short side, or the height and width."""
    crop: Side | None = None
    mean: Annotated[tuple[float, ...], BeforeValidator(_per_channel)] | None = None
    std: Annotated[tuple[PositiveFloat, ...], BeforeValidator(_per_channel)] | None = None
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "box"] | None = None
    outputs: Meaning | None = None
    """What the scores are. By default this is found by trial."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.mean and max(self.mean) > 1:
            message = "Images range from 0 to 1, so divide `mean` and `std` by 255."
            refuse_field(("mean",), message, self.mean)
        if self.weights and callable(self.source):
            message = "gapsight never alters a live model. Load the weights into it first."
            refuse_field(("weights",), message, self.weights)
        return self

    def load(self) -> Model:
        # Builders draw initial weights: the same ones every time, and none of the user's numbers.
        with plain_autograd(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            base = self._base()
        with at_field("labels"):
            labels = read_labels(self.labels) if self.labels else base.known_labels
        return Model(
            base.network,
            name=base.name,
            preprocessing=self._preprocessing(base),
            labels=labels,
            head=Classes(self.outputs) if self.outputs else base.head,
            origin=base.origin and digest(base.origin, fingerprint(self)),
        )

    def _base(self) -> Model:
        if isinstance(self.source, Model):
            return self.source
        if callable(self.source):
            return Model(self.source, name=_source_name(self.source))
        if not isinstance(self.source, CodeReference):
            zoo, _, name = self.source.partition(":")
            with at_field("source"):
                return _ZOOS[zoo](name, self.weights)
        with at_field("source"):
            network = _build(self.source)
        if self.weights:
            if not isinstance(network, nn.Module):
                raise InputError("Only a torch module takes `weights`. Remove them.", ("weights",))
            with at_field("weights"):
                load_weights(network, self.weights)
        return Model(network, name=Path(self.source).name, origin="builder")

    def _preprocessing(self, base: Model) -> Preprocessing:
        stated: dict[str, Any] = {
            name: value
            for name in ("resize", "crop", "mean", "std", "interpolation")
            if (value := getattr(self, name)) is not None
        }
        if isinstance(self.crop, int):
            stated["crop"] = (self.crop, self.crop)
        if base.preprocessing.channels is None and 3 in map(len, (self.mean or (), self.std or ())):
            stated["channels"] = 3
        return replace(base.preprocessing, **stated, real=None) if stated else base.preprocessing


def _build(reference: str) -> Any:
    builder = load_attribute(reference)
    if isinstance(builder, nn.Module):
        return builder
    try:
        network = builder()
    except Exception as error:
        raise InputError(
            f"Calling {Path(reference).name}() failed ({one_line(error)}). Name a function or "
            "class that takes no arguments and returns the model."
        ) from error
    if not callable(network):
        kind = type(network).__name__
        raise InputError(f"{Path(reference).name}() returned a {kind}. Make it return the model.")
    return network


def load_model(source: Any, **options: Any) -> Model:
    """Load `timm:NAME`, `torchvision:NAME` or `file.py:builder`, or wrap a module or callable.

    `options` are the fields of a suite's `model`: `weights`, `labels`, `resize`, `crop`, `mean`,
    `std` and so on.
    """
    if isinstance(source, Model) and not options:
        return source
    if isinstance(source, ModelSpec):
        return source.load()
    try:
        return ModelSpec(source=source, **options).load()
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{first['loc'][0]}: {message}") from None


def _model_field(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, Model | ModelSpec):
        return given
    if isinstance(given, Mapping):
        return ModelSpec.model_validate(given, context=info.context)
    return ModelSpec(source=_source(given, info))


def _model_stated(model: Model | ModelSpec) -> Any:
    return (
        model.name if isinstance(model, Model) else model.model_dump(mode="json", exclude_none=True)
    )


ModelField = Annotated[
    Model | ModelSpec,
    PlainValidator(_model_field, json_schema_input_type=str | ModelSpec),
    PlainSerializer(_model_stated),
]
