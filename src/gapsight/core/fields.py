"""Field types that specs share."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, ValidationInfo

from gapsight.core.errors import InputError
from gapsight.core.files import resolve_path as resolve_path
from gapsight.core.spec import base_folder
from gapsight.core.user_code import anchor_reference, reference_to


class CodeReference(str):
    """`file.py:attribute` or `module:attribute`, whose source counts in a fingerprint."""

    __slots__ = ()


def _path(given: Any, info: ValidationInfo) -> Path:
    if isinstance(given, bool) or not isinstance(given, str | int | Path):
        raise InputError("Write a path here.")
    return resolve_path(given if isinstance(given, Path) else str(given), base_folder(info))


def _code(given: Any, info: ValidationInfo) -> Any:
    if callable(given):
        return given
    return CodeReference(anchor_reference(str(given), base_folder(info)))


def _code_name(code: Any) -> str:
    if isinstance(code, str):
        return str(code)
    return reference_to(code if hasattr(code, "__qualname__") else type(code))


def _number(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    text = given.replace(" ", "")
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return float(Fraction(text)) if "/" in text else float(text)
    except (ValueError, ArithmeticError):
        raise InputError(f"'{given}' is no number. Write it like 0.03 or 8/255.") from None


def _intensity(given: Any) -> Any:
    value = _number(given)
    if isinstance(value, int | float) and value > 1:
        raise InputError(f"Images range from 0 to 1, so {value:g} is too large. Try {value:g}/255.")
    return value


def listed(given: Any) -> Any:
    """For a field that takes one value or a list."""
    return given if isinstance(given, list | tuple) else [given]


def _as_tuple(given: Any) -> Any:
    return (given,) if isinstance(given, str | int) else given


def _class_name(given: Any) -> Any:
    if isinstance(given, bool):
        raise InputError("Write the class as a name in quotes, or as a number.")
    return given


SuitePath = Annotated[Path, BeforeValidator(_path)]
"""A path, relative to the suite file."""

Code = Annotated[
    Any, PlainValidator(_code, json_schema_input_type=str), PlainSerializer(_code_name)
]
"""A live callable, or a `CodeReference` to one."""

Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
"""A number from 0 to 1, which may be written `0.05`, `1/20` or `5%`."""

Intensity = Annotated[float, Field(gt=0, le=1), BeforeValidator(_intensity)]
"""A difference between pixel values, such as `8/255`."""

ClassName = Annotated[int | str, BeforeValidator(_class_name)]
"""A class's name, WordNet id or number, or the name of a group."""

ClassNames = Annotated[tuple[ClassName, ...], Field(min_length=1), BeforeValidator(_as_tuple)]
"""One `ClassName` or a list of them."""
