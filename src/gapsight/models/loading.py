"""From whatever names a model to a `Model`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidationError, ValidationInfo

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.core.spec import base_folder
from gapsight.models.model import Model
from gapsight.models.sources import parse_source
from gapsight.models.spec import ModelSpec


def load_model(source: Any, **options: Any) -> Model:
    """Load a model by name or from a file, or wrap a module or any other callable.

    `source` is `timm:NAME`, `torchvision:NAME`, `hf:NAME`, `file.py:builder`, a folder saved by
    transformers, or a `.onnx`, `.pt2` or `.keras` file.
    `options` are the fields of a suite's `model`: `weights`, `labels`, `resize`, `crop`, `mean`,
    `std` and so on.
    """
    if isinstance(source, Model) and not options:
        return source
    if isinstance(source, ModelSpec):
        return load_model(source.load(), **options)
    try:
        return ModelSpec(source=source, **options).load()
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{first['loc'][0]}: {message}") from None


def read_as(model: Model | ModelSpec, reading: tuple[Decision, ...]) -> Model | ModelSpec:
    """`model`, with what it leaves open decided as in an earlier `reading`."""
    return model.read_as(reading) if isinstance(model, Model) else model._read_as(reading)


def _model_field(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, Model | ModelSpec):
        return given
    if isinstance(given, Mapping):
        return ModelSpec.model_validate(given, context=info.context)
    return ModelSpec(source=parse_source(given, base_folder(info)))


def _model_stated(model: Model | ModelSpec) -> Any:
    return (
        model.name if isinstance(model, Model) else model.model_dump(mode="json", exclude_none=True)
    )


ModelField = Annotated[
    Model | ModelSpec,
    PlainValidator(_model_field, json_schema_input_type=str | ModelSpec),
    PlainSerializer(_model_stated),
]
