"""Tell a fault of the moment, such as a lack of memory, from a damaged file."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gapsight.core.errors import InputError, one_line
from gapsight.core.sample import Sample, Unreadable

# How torch, libtiff, libwebp, libheif and Pillow's own decoders say that memory ran out.
_NO_MEMORY = re.compile(r"(?i)memory|alloc|decoder error -9|could not create decoder")
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class PassingFault(InputError):
    """The same input may well be read at the next try."""


def raise_if_passing(error: Exception) -> None:
    if isinstance(error, PassingFault):
        raise error
    if isinstance(error, InputError):
        return
    if isinstance(error, OSError) and error.errno:
        raise PassingFault(f"The system could not read it ({error.strerror}).") from None
    if isinstance(error, MemoryError) or (
        isinstance(error, OSError | RuntimeError) and _NO_MEMORY.search(one_line(error))
    ):
        raise PassingFault("There was too little memory to read it. Free some.") from None


def or_unreadable(sample_id: str, read: Callable[[], Sample]) -> Sample | Unreadable:
    try:
        try:
            return read()
        except Exception as error:
            raise_if_passing(error)
            raise
    except InputError as error:
        return Unreadable(sample_id, str(error), passing=isinstance(error, PassingFault))


@contextmanager
def within_memory(place: Path, bytes_per_byte: int = 0) -> Iterator[None]:
    """Refuse a file that is too large to parse, given what each of its bytes takes in memory."""
    refusal = InputError(
        f"{place} is too large for this machine's memory. Cut it down to the images that you "
        "test, or free some memory."
    )
    # Linux tends to kill a process that runs out, with no error to catch.
    if os.path.isfile(place) and place.stat().st_size * bytes_per_byte > _memory():  # noqa: PTH113
        raise refusal
    try:
        yield
    except MemoryError:
        raise refusal from None


def _memory() -> float:
    limits = [float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits.append(int(_CONTAINER_LIMIT.read_text()))
    return min(limits)
