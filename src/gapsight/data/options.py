"""The settings that every source of samples shares."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gapsight.core.errors import InputError
from gapsight.core.spec import Spec
from gapsight.data.values import ValueRange


def _pair(given: Any) -> Any:
    if isinstance(given, str) or not hasattr(given, "__len__") or len(given) != 2:
        raise InputError("Write the values of black and white as a pair, such as [0, 4095].")
    return given


def _rising(value_range: ValueRange) -> ValueRange:
    if value_range[0] >= value_range[1]:
        raise InputError("The value of black comes first, and must be below that of white.")
    return value_range


class Options(Spec):
    limit: int | None = Field(default=None, ge=1)
    """Take only the first samples."""
    reduce: bool = True
    """Work on a smaller copy of a photo that is far larger than the model's input."""
    value_range: Annotated[ValueRange, BeforeValidator(_pair), AfterValidator(_rising)] | None = (
        None
    )
    """The stored values that stand for black and white."""
