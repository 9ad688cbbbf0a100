"""The fingerprint of a spec: its settings, and the files and code that they name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from gapsight.core.fields import CodeReference
from gapsight.core.hashing import digest, digest_path
from gapsight.core.spec import Kind
from gapsight.core.user_code import digest_source, is_as_in_its_file, reference_to


class Fingerprinted(ABC):
    """Something measured, which knows its own hash."""

    @abstractmethod
    def fingerprint(self) -> str: ...


class _LiveObject(Exception):
    pass


def fingerprint(*specs: object) -> str | None:
    """A hash of `specs`, or None if they hold a live object, which could change unseen."""
    try:
        return digest(_content(specs))
    except _LiveObject:
        return None


def _content(value: object) -> object:
    if isinstance(value, CodeReference):
        return [value.rpartition(":")[2], digest_source(value)]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return digest_path(value)
    if isinstance(value, list | tuple):
        return [_content(item) for item in value]
    if isinstance(value, Mapping):
        return [[str(key), _content(item)] for key, item in value.items()]
    if isinstance(value, Kind) and not value.is_built_in():
        if not is_as_in_its_file(type(value)):
            raise _LiveObject
        return [_content(CodeReference(reference_to(type(value)))), _content(dict(value))]
    if isinstance(value, BaseModel):
        return [type(value).__name__, _content(dict(value))]
    if isinstance(value, Fingerprinted):
        return value.fingerprint()
    raise _LiveObject
