"""A long list of records in constant memory."""

import tempfile
import weakref
from array import array
from typing import IO, Generic, TypeVar

from pydantic import BaseModel

_Record = TypeVar("_Record", bound=BaseModel)

_KEPT_IN_MEMORY = 500


class Spool(Generic[_Record]):
    """Records of one type, by number. All but the first few wait in a temporary file."""

    def __init__(self) -> None:
        self._first: list[_Record] = []
        self._file: IO[bytes] | None = None
        self._ends = array("q", [0])

    def add(self, record: _Record) -> None:
        if len(self._first) < _KEPT_IN_MEMORY:
            self._first.append(record)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(record.model_dump_json().encode()))

    def record(self, number: int) -> _Record:
        if number < len(self._first):
            return self._first[number]
        return type(self._first[0]).model_validate_json(self.json(number))

    def json(self, number: int) -> bytes:
        if number < len(self._first):
            return self._first[number].model_dump_json().encode()
        assert self._file is not None
        start, end = self._ends[number - len(self._first) : number - len(self._first) + 2]
        self._file.seek(start)
        return self._file.read(end - start)
