"""A long sequence of records in constant memory."""

import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, TypeVar, get_args, overload

from pydantic import BaseModel, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

_Record = TypeVar("_Record", bound=BaseModel)

_KEPT_IN_MEMORY = 500


class Spool(Sequence[_Record]):
    """Reads like a tuple. All but its first records wait in a temporary file."""

    def __init__(self, records: Iterable[_Record] = ()) -> None:
        self._first: list[_Record] = []
        self._file: IO[bytes] | None = None
        self._ends = array("q", [0])
        for record in records:
            if len(self._first) < _KEPT_IN_MEMORY:
                self._first.append(record)
                continue
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._ends.append(self._ends[-1] + self._file.write(record.model_dump_json().encode()))

    def __len__(self) -> int:
        return len(self._first) + len(self._ends) - 1

    @overload
    def __getitem__(self, index: int) -> _Record: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[_Record, ...]: ...

    def __getitem__(self, index: int | slice) -> _Record | tuple[_Record, ...]:
        if isinstance(index, slice):
            return tuple(self[one] for one in range(len(self))[index])
        position = range(len(self))[index]
        if position < len(self._first):
            return self._first[position]
        return type(self._first[0]).model_validate_json(self._stored(position - len(self._first)))

    def as_json(self) -> Iterator[bytes]:
        """Each record's JSON, without reading any back into an object."""
        yield from (record.model_dump_json().encode() for record in self._first)
        yield from map(self._stored, range(len(self._ends) - 1))

    def _stored(self, number: int) -> bytes:
        assert self._file is not None
        self._file.seek(self._ends[number])
        return self._file.read(self._ends[number + 1] - self._ends[number])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{len(self):,} records>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self),)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        (record,) = get_args(source)
        listed = core_schema.list_schema(handler.generate_schema(record))
        return core_schema.no_info_plain_validator_function(
            lambda given: (
                given if isinstance(given, cls) else cls(map(record.model_validate, given))
            ),
            serialization=core_schema.plain_serializer_function_ser_schema(
                list, return_schema=listed
            ),
        )
