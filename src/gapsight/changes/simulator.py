"""A renderer, or any function of the user's, as a change."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import numpy as np
import torch
from PIL import Image
from pydantic import Field, ModelWrapValidatorHandler, model_validator
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import like
from gapsight.changes.words import NO_CHANGE, listed
from gapsight.core.errors import InputError, one_line, suggest
from gapsight.core.fields import Code
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space
from gapsight.core.spec import Spec, refuse_field, spelling
from gapsight.core.user_code import load_attribute
from gapsight.data.arrays import single_image
from gapsight.data.images import read_image

MOST_PARAMETERS = 32
"""More than a search without gradients can explore."""

Choice = bool | int | float | str
_CALLED = "(called)"
_LARGEST_WHOLE = 2**13
_OVERSHOOT = 1


class Parameter(Spec):
    """A `range` of numbers or a list of `choices`. Two numbers alone are a range."""

    range: tuple[float, float] | None = None
    whole: bool = False
    choices: tuple[Choice, ...] = ()
    unchanged: Choice | None = None
    """The value that gives the sample's own image. A gap is shrunk toward it."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            return given
        is_range = len(given) == 2 and all(type(value) in (int, float) for value in given)
        return {"range" if is_range else "choices": given}

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if bool(self.range) == bool(self.choices):
            refuse_field((), "Give either 'range: [low, high]' or 'choices: [a, b]'.")
        if self.range is None:
            if self.unchanged is not None and self.unchanged not in self.choices:
                refuse_field(("unchanged",), "This must be one of the choices.")
            return self
        low, high = self.range
        unchanged = low if self.unchanged is None else self.unchanged
        if low >= high:
            refuse_field(("range",), "Give the low end first, then a higher one.")
        if isinstance(unchanged, str) or not low <= unchanged <= high:
            refuse_field(("unchanged",), f"This must be a number from {low:g} to {high:g}.")
        if self.whole and (low % 1 or high % 1 or unchanged % 1):
            refuse_field(("whole",), "The range and 'unchanged' must be whole numbers too.")
        if self.whole and high - low > _LARGEST_WHOLE:
            refuse_field(("range",), f"It may span {_LARGEST_WHOLE} at most. Remove 'whole'.")
        return self

    def as_range(self) -> Range:
        """Numbers count from `_origin`, so that float32 holds them well."""
        if self.range is None:
            index = None if self.unchanged is None else self.choices.index(self.unchanged)
            return Range.choice(len(self.choices), index)
        low, high = (end - self._origin for end in self.range)
        return Range(low, high, 0, whole=self.whole, idle=self.unchanged is None)

    def value(self, number: Tensor) -> Choice:
        if self.range is None:
            return self.choices[int(number)]
        value = min(max(float(number) + self._origin, self.range[0]), self.range[1])
        return round(value) if self.whole else value

    @property
    def _origin(self) -> float:
        assert self.range is not None
        return self.range[0] if self.unchanged is None else float(self.unchanged)


class Simulator(Change):
    """Call `function(image, **values)` for each image, with values from `parameters`.

    `image` is a float32 (C, H, W) tensor in [0, 1]. A function with an argument `sample` or
    `seed` gets the sample's id or seed too. It returns an array, tensor or Pillow image.
    """

    kind: Literal["simulator"] = "simulator"
    function: Code
    # Every change has a method named `parameters`, so the field goes by an alias.
    declared: dict[str, Parameter] = Field(alias="parameters")

    @model_validator(mode="wrap")
    @classmethod
    def _match_fields(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(given, Mapping):
            fields = ("function", "parameters")
            for key in given:
                if spelling(key) not in ("kind", *fields):
                    refuse_field(
                        (str(key),), f"There is no field '{key}' here. {suggest(key, fields)}"
                    )
            given = {spelling(key): value for key, value in given.items()}
        parsed = validate(given)
        if not 0 < len(parsed.declared) <= MOST_PARAMETERS:
            message = f"Give 1 to {MOST_PARAMETERS} parameters, not {len(parsed.declared)}."
            refuse_field(("parameters",), message)
        return parsed

    def stated(self, *, exclude_defaults: bool = False) -> dict[str, Any]:
        fields = super().stated(exclude_defaults=True)
        fields["parameters"] = fields.pop("declared")
        return fields

    @property
    def phrase(self) -> str:
        return f"A simulated change of {', '.join(self.declared)}"

    @property
    def differentiable(self) -> bool:
        return False

    def check(self) -> None:
        function = self._function()
        if (signature := _signature(function)) is None:
            return
        try:
            signature.bind(None, **{**_extras(function, "", 0), **self.declared})
        except TypeError as error:
            raise InputError(
                f"{self._name} must take the image, then {', '.join(self.declared)} by name "
                f"({error}). Match its arguments to 'parameters'.",
                ("function",),
            ) from None

    def space(self, scene: Scene) -> Space:
        ranges = {name: parameter.as_range() for name, parameter in self.declared.items()}
        if any(one.idle for one in ranges.values()):
            ranges[_CALLED] = Range.presence(whole=True)
        return Space(ranges)

    def render(self, scene: Scene, params: Params) -> Scene:
        function, images = self._function(), list(scene.images.detach())
        for row, (sample, seed) in enumerate(zip(scene.samples, scene.seeds, strict=True)):
            values = {name: value[row].detach() for name, value in params.items()}
            if self._is_unchanged(values):
                continue
            arguments = {**_extras(function, sample.id, seed), **self._arguments(values)}
            call = f"{self._name}, given '{sample.id}' and {self.describe(values)},"
            try:
                returned = function(images[row].to("cpu", copy=True), **arguments)
            except Exception as error:
                raise InputError(
                    f"{call} failed ({one_line(error)}). Fix it, or narrow its 'parameters'."
                ) from error
            try:
                images[row] = _as_image(returned, scene)
            except InputError as error:
                raise InputError(f"{call} returned no usable image. {error}") from None
        return scene.with_images(torch.stack(images))

    def describe(self, values: Values) -> str:
        if self._is_unchanged(values):
            return NO_CHANGE
        return listed(
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in self._arguments(values).items()
            if value != self.declared[name].unchanged
        )

    def parameters(self, values: Values) -> dict[str, float | str]:
        named = self._arguments(values).items()
        return {name: str(v) if isinstance(v, bool | str) else float(v) for name, v in named}

    @property
    def _name(self) -> str:
        return str(self.stated()["function"])

    def _function(self) -> Callable[..., Any]:
        found = load_attribute(self.function) if isinstance(self.function, str) else self.function
        if not callable(found):
            raise InputError(f"{self._name} cannot be called. Name a function.", ("function",))
        function: Callable[..., Any] = found
        return function

    def _arguments(self, values: Values) -> dict[str, Choice]:
        return {name: parameter.value(values[name]) for name, parameter in self.declared.items()}

    def _is_unchanged(self, values: Values) -> bool:
        if _CALLED in values:
            return not values[_CALLED]
        return all(one.value(values[name]) == one.unchanged for name, one in self.declared.items())


def _signature(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:
        return None


def _extras(function: Callable[..., Any], sample: str, seed: int) -> dict[str, Choice]:
    signature = _signature(function)
    wanted = list(signature.parameters)[1:] if signature else []
    offered: dict[str, Choice] = {"sample": sample, "seed": seed % 2**32}
    return {name: value for name, value in offered.items() if name in wanted}


def _as_image(returned: Any, scene: Scene) -> Tensor:
    source = single_image(returned)
    if not isinstance(source, Image.Image) and source.dtype not in (np.uint8, np.uint16):
        if source.dtype.kind != "f" or not np.isfinite(source).all():
            raise InputError("Return uint8, uint16, or floats from 0 to 1 without NaN.")
        if source.min() < -_OVERSHOOT or source.max() > 1 + _OVERSHOOT:
            span = f"{source.min():g} to {source.max():g}"
            raise InputError(f"Its values run from {span}. Scale or clip them to run from 0 to 1.")
        source = source.clip(0, 1)
    image = read_image(source, "").image[None].to(scene.images)
    if image.shape[2:] != scene.size:
        raise InputError(
            f"It has {image.shape[2]} rows and {image.shape[3]} columns. Return the size of the "
            f"image it was given: {scene.size[0]} and {scene.size[1]}."
        )
    return like(image, scene.images)[0].expand_as(scene.images[0])
