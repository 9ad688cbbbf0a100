"""The base of everything that a suite file can state. The Python objects are the schema."""

import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ModelWrapValidatorHandler,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import CoreSchema, InitErrorDetails, PydanticCustomError, core_schema

from gapsight.core.errors import FieldPath, InputError, suggest
from gapsight.core.mistakes import describe
from gapsight.core.user_code import load_attribute, reference_to


def base_folder(info: ValidationInfo) -> Path:
    """Where relative paths start: beside the suite file, or else in the working folder."""
    return Path((info.context or {}).get("base") or Path.cwd())


def refuse_field(field: FieldPath, message: str, value: object = None) -> NoReturn:
    """Fail a model's validation at one of its fields, so that the message gets that line."""
    _refuse([(field, message)], value)


def _refuse(mistakes: Iterable[tuple[FieldPath, str]], value: object) -> NoReturn:
    details = [
        InitErrorDetails(
            type=PydanticCustomError("refused", "{message}", {"message": message}),
            loc=field,
            input=value,
        )
        for field, message in mistakes
    ]
    raise ValidationError.from_exception_data("gapsight", details)


def spelling(word: object) -> str:
    """The name of a field or kind, whatever its letter case and word separators."""
    plain = unicodedata.normalize("NFKC", str(word))
    return plain.strip().lower().replace("-", "_").replace(" ", "_")


class Spec(BaseModel):
    """A frozen statement of settings, which answers a misspelt field with the nearest one."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        protected_namespaces=(),
    )

    @model_validator(mode="wrap")
    @classmethod
    def _match_fields(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, Mapping):
            return validate(given)
        matched: dict[str, Any] = {}
        mistakes: list[tuple[FieldPath, str]] = []
        for key, value in given.items():
            name = key if key in cls.model_fields else spelling(key)
            if name not in cls.model_fields:
                hint = suggest(key, (field for field in cls.model_fields if field != "kind"))
                if ":" in name and value is None:
                    hint = "Put a space after the colon."
                mistakes.append(((str(key),), f"There is no field '{key}' here. {hint}"))
            elif name in matched:
                mistakes.append(((str(key),), f"'{name}' is given twice. Remove one."))
            else:
                matched[name] = value
        if not mistakes:
            return validate(matched)
        try:
            validate(matched)
        except ValidationError as error:
            # A field that is missing is most likely the misspelt one, so it is not listed again.
            mistakes += [one for one in describe(error) if one[0] and one[0][0] in matched]
        _refuse(mistakes, given)


class Kind(Spec):
    """One member of a family, such as a change or a search, chosen by its `kind`.

    A direct subclass founds a family. A field of that type takes any member: as an object, a
    mapping with a `kind`, the kind's name alone, or `file.py:Class` for the user's own.
    """

    kind: str = ""

    members: ClassVar[dict[str, type[Any]]]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if Kind in cls.__bases__:
            cls.members = {}
            return
        name = cls.model_fields["kind"].default
        # A user's class never displaces a built-in kind, whatever it inherits.
        if name and (name not in cls.members or not cls.members[name].is_built_in()):
            cls.members[name] = cls

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("gapsight.")

    @classmethod
    def expand(cls, given: Any) -> Any:
        """Spell out a shorthand as a mapping. A family overrides this to offer more."""
        return {"kind": given} if isinstance(given, str) else given

    @classmethod
    def parse(cls, given: Any, context: Any = None) -> Self:
        """The member of this family that `given` states."""
        if isinstance(given, cls):
            return given
        family, given = cls.__name__.lower(), cls.expand(given)
        if not isinstance(given, Mapping):
            raise InputError(f"Write the {family} as a name, or as a mapping with a 'kind'.")
        key = next((key for key in given if spelling(key) == "kind"), None)
        if key is None or not isinstance(given[key], str):
            raise InputError(f"This {family} needs a 'kind': one of {', '.join(cls.members)}.")
        name, fields = str(given[key]), {k: v for k, v in given.items() if k != key}
        if ":" in name:
            member = load_attribute(name, (context or {}).get("base"))
            if isinstance(member, cls) and not fields:
                return member
            if not (isinstance(member, type) and issubclass(member, cls)):
                refuse_field((key,), f"'{name}' must be a subclass of {cls.__name__}.", name)
        elif (member := cls.members.get(spelling(name))) is None:
            refuse_field((key,), f"There is no {family} '{name}'. {suggest(name, cls.members)}")
        parsed: Self = member.model_validate(fields, context=context)
        return parsed

    def stated(self, *, exclude_defaults: bool = False) -> dict[str, Any]:
        """This object as a suite file would state it."""
        fields = self.model_dump(mode="json", exclude_defaults=exclude_defaults, exclude={"kind"})
        return {"kind": self.kind if self.is_built_in() else reference_to(type(self)), **fields}

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: type[BaseModel], handler: GetCoreSchemaHandler, /
    ) -> CoreSchema:
        if "Kind" not in (base.__name__ for base in cls.__bases__):  # Also runs for Kind itself.
            return handler(source)
        # Left alone, pydantic would read and dump a member as its bare family.
        return core_schema.with_info_plain_validator_function(
            lambda given, info: cls.parse(given, info.context),
            serialization=core_schema.plain_serializer_function_ser_schema(_dump, info_arg=True),
        )

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler, /
    ) -> dict[str, Any]:
        return {"family": cls.__name__} if Kind in cls.__bases__ else handler(schema)


def _dump(member: Any, info: SerializationInfo) -> Any:
    if not isinstance(member, Kind):
        raise TypeError("not a kind")  # Lets a union go on to its next choice.
    return member.stated(exclude_defaults=info.exclude_defaults)
