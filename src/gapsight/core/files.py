"""Paths as users type them, and writes that an interruption never leaves half done."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gapsight.core.errors import InputError

NO_ROOM: dict[int | None, str] = {
    errno.ENOSPC: "Free some space on that disk",
    errno.EDQUOT: "Free some of your disk quota",
    errno.EFBIG: "Raise the limit on the size of files (ulimit -f)",
}
"""The errors of a write that found no room, and the remedy for each."""


def resolve_path(given: str | Path, base: Path) -> Path:
    """A path as the user typed it, on any system, made absolute."""
    if not str(given).strip() or "\0" in str(given):
        raise InputError("Write a path here.")
    try:
        if isinstance(given, str) and not (base / given).exists():
            given = given.strip().replace("\\", "/")
        return (base / Path(given).expanduser()).absolute()
    except OSError as error:
        raise InputError(f"This path cannot be used ({error.strerror}). Check it.") from None
    except RuntimeError:  # No user has the name after the "~", so it is an ordinary folder.
        return (base / given).absolute()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with naming_the_file(path), partial.open("wb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def naming_the_file(path: Path) -> Iterator[None]:
    """A write that finds no room raises an error without a file's name. Give it `path`."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM and error.filename is None:
            error.filename = str(path)
        raise


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def with_suffix_in_any_case(pattern: str) -> str:
    """Python's glob has no option to ignore letter case, and cameras write .JPG."""
    name, dot, suffix = pattern.rpartition(".")
    if not (dot and suffix.isalnum()):
        return pattern
    return f"{name}.{''.join(f'[{c.lower()}{c.upper()}]' for c in suffix)}"
