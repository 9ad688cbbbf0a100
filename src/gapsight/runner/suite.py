"""A suite: a model, data and checks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import Field, PrivateAttr, model_validator

from gapsight.checks import Check
from gapsight.core.errors import FieldPath, InputError
from gapsight.core.spec import Spec, refuse_field
from gapsight.data import DataField
from gapsight.models import ModelField


class Suite(Spec):
    """Checks to run on one model and one set of images."""

    model: ModelField
    data: DataField
    checks: tuple[Check, ...] = Field(min_length=1)
    seed: int = 0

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
