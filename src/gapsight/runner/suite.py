"""A suite: a model, data and checks."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, PrivateAttr, model_validator

from gapsight.checks import Check
from gapsight.core.errors import FieldPath, InputError
from gapsight.core.fields import CodeReference, SuitePath
from gapsight.core.spec import Spec, refuse_field
from gapsight.data import DataField
from gapsight.models import ModelField


class Suite(Spec):
    """Checks to run on one model and one set of images."""

    model: ModelField
    data: DataField
    checks: tuple[Check, ...] = Field(min_length=1)
    seed: int = 0
    baseline: SuitePath | None = None
    """A file of accepted gaps, which `gapsight accept` writes."""

    _file: Path | None = PrivateAttr(default=None)
    _place_of: Callable[[FieldPath], str] | None = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        taken: set[str] = set()
        for index, check in enumerate(self.checks):
            if check.folder_name.casefold() in taken:
                message = f"Another check has the name '{check.name}', or nearly. Rename one."
                refuse_field(("checks", index, "name"), message, check.name)
            taken.add(check.folder_name.casefold())
        return self

    @property
    def file(self) -> Path | None:
        """The file that this suite was read from."""
        return self._file

    def read_from(self, file: Path, place_of: Callable[[FieldPath], str]) -> Self:
        """Remember the file, and how to word a field's place in it."""
        self._file, self._place_of = file, place_of
        return self

    def only(self, name: str) -> Self:
        """This suite with one check alone, and those that it needs."""
        needs = {check.name: check.needs for check in self.checks}
        wanted, pending = set(), [name]
        while pending:
            if (next_name := pending.pop()) not in wanted:
                wanted.add(next_name)
                pending += needs.get(next_name, ())
        kept = [index for index, check in enumerate(self.checks) if check.name in wanted]
        part = self.model_copy(update={"checks": tuple(self.checks[index] for index in kept)})
        if place_of := self._place_of:

            def place_in_file(field: FieldPath) -> str:
                if field[0] == "checks" and len(field) > 1:
                    field = ("checks", kept[int(field[1])], *field[2:])
                return place_of(field)

            part._place_of = place_in_file
        return part

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Begin the message of any `InputError` with the place of its field."""
        try:
            yield
        except InputError as error:
            if not error.field:
                raise
            path = ".".join(map(str, error.field))
            place = self._place_of(error.field) if self._place_of else path
            raise InputError(f"{place}: {error}") from error.__cause__


def input_paths(suite: Suite) -> list[Path]:
    """The suite's own file, and every file, folder and glob that it names."""
    return [*filter(None, [suite.file]), *_paths_in(suite)]


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, CodeReference) and (file := value.rpartition(":")[0]).endswith(".py"):
        yield Path(file)
    elif isinstance(value, BaseModel | Mapping):
        yield from _paths_in(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths_in(item)
