"""What the user's code really reads and imports, as Python's audit events tell it.

A read counts for each watched file that has a frame on the stack, if gapsight called that frame.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from gapsight.core.imports import real_path, users_file

Stamp = tuple[int, int, int] | None

_MOST_FILES = 5000
_READS = {"open", "os.listdir", "os.scandir", "sqlite3.connect", "ctypes.dlopen"}
_STARTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork")
_OUT_OF_SIGHT = dict.fromkeys(_STARTS, "starts another program") | {
    "socket.connect": "connects to a server"
}
# What these download ends up in a file or in the weights, and counts there.
_DOWNLOADERS = ("huggingface_hub", "torch.hub")


@dataclass
class Source:
    """One of the user's Python files."""

    since: int = field(default_factory=time.time_ns)
    read: set[Path] = field(default_factory=set)
    out_of_sight: str | None = None
    """Something that it does, whose outcome no file shows."""


@dataclass(frozen=True)
class Import:
    stamp: Stamp
    for_a_suite: bool
    """Otherwise the user's own program imported the module, and holds on to it."""
    reloaded: bool = False


SOURCES: dict[Path, Source] = {}
IMPORTS: dict[Path, Import] = {}
STAMPS: dict[Path, Stamp] = {}
"""Each file as it was when it was read."""
WRITTEN: set[Path] = set()
"""The files that the code makes itself, such as logs and scratch files."""
_COLLECTORS: list[Callable[[Path], None]] = []


def stamp(path: Path) -> Stamp:
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def watch(file: Path) -> Source:
    """Record from now on what the code of `file` reads."""
    listen()
    if file not in STAMPS:
        STAMPS[file] = stamp(file)
    return SOURCES.setdefault(file, Source())


@cache
def listen() -> None:
    sys.addaudithook(_on_event)


@contextmanager
def files_opened_in(folder: Path) -> Iterator[set[Path]]:
    """The files of `folder` that any code opens meanwhile, be it through a link."""
    found: set[Path] = set()
    inside = folder.resolve()

    def collect(path: Path) -> None:
        if Path(os.path.realpath(path)).is_relative_to(inside):
            found.add(path)

    listen()
    _COLLECTORS.append(collect)
    try:
        yield found
    finally:
        _COLLECTORS.remove(collect)


def is_as_read(path: Path) -> bool:
    return STAMPS[path] == stamp(path) if path in STAMPS else path in WRITTEN


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    """The frames from `frame` outward, short of a library that is being imported."""
    while frame is not None:
        name = frame.f_code.co_filename
        if frame.f_code.co_name == "<module>" and name[:1] != "<" and not users_file(name):
            return
        yield frame
        frame = frame.f_back


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _READS and event not in _OUT_OF_SIGHT:
        return
    # An error here would fail the call that raised the event, which must speak for itself.
    with suppress(OSError, TypeError, ValueError):
        frames = list(callers(sys._getframe(1)))
        modules = [str(frame.f_globals.get("__name__")) for frame in frames]
        sources = _responsible(frames, modules)
        if event in _OUT_OF_SIGHT:
            if not any(module.startswith(_DOWNLOADERS) for module in modules):
                for source in sources:
                    source.out_of_sight = _OUT_OF_SIGHT[event]
        elif frames and frames[0].f_code.co_filename.startswith("<frozen importlib"):
            if event == "open" and not _writes(arguments):
                _on_import(arguments[0], sources, "gapsight.core.user_code" in modules)
        elif sources or _COLLECTORS:
            path, writes = _absolute(arguments[0] or "."), event == "open" and _writes(arguments)
            for collect in _COLLECTORS if event == "open" and not writes else ():
                collect(path)
            if sources and users_file(str(path)):
                _on_access(path, sources, writes=writes)


def _absolute(name: Any) -> Path:
    # Links are not followed, since one may lead elsewhere the next time.
    return Path(os.fsdecode(name)).absolute()


def _writes(arguments: tuple[Any, ...]) -> bool:
    return bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL))


def _responsible(frames: list[FrameType], modules: list[str]) -> list[Source]:
    ours = [depth for depth, module in enumerate(modules) if module.startswith("gapsight.")]
    if not ours and threading.current_thread() is threading.main_thread():
        return []
    files = {real_path(frame.f_code.co_filename) for frame in frames[: max(ours, default=None)]}
    return [SOURCES[file] for file in files if file in SOURCES]


def _on_import(name: str, sources: list[Source], named: bool) -> None:
    path = _absolute(source_from_cache(name) if name.endswith(".pyc") else name)
    if file := users_file(str(path)):
        for_a_suite = named or bool(sources)
        reloaded = not for_a_suite and file in STAMPS
        IMPORTS[file] = Import(stamp(file), for_a_suite, reloaded)
        if reloaded:
            STAMPS[file] = None  # So that the code which imported from it counts as edited.
        if for_a_suite:
            _on_access(path, sources, writes=False)
            _on_access(file, sources, writes=False)


def _on_access(file: Path, sources: Iterable[Source], *, writes: bool) -> None:
    if file.parts[1:2] in (("proc",), ("sys",), ("dev",)):
        return
    if writes:
        WRITTEN.add(file)
        STAMPS.pop(file, None)
        return
    now = stamp(file)
    for source in sources:
        if len(source.read) >= _MOST_FILES and file not in source.read:
            source.out_of_sight = f"reads more than {_MOST_FILES:,} files"
            return
        source.read.add(file)
        if now and now[2] > source.since and file.suffix != ".py":  # Compiled code wrote it.
            WRITTEN.add(file)
    if file in WRITTEN or file not in STAMPS:
        STAMPS[file] = now
    if file.suffix == ".py":
        watch(real_path(str(file)))
