"""The files that the user's code depends on, and which of its modules an edit has outdated."""

import importlib
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType

from gapsight.core import reads
from gapsight.core.imports import (
    Mentions,
    file_of,
    loaded_imports,
    mentions_in,
    real_path,
    users_file,
)
from gapsight.core.neighbours import forget_set_aside
from gapsight.core.reads import IMPORTS, SOURCES, STAMPS, WRITTEN, Import, stamp

FILE_MODULE_PREFIX = "gapsight_user_"

_MENTIONS: dict[Path, tuple[Mentions, set[Path]]] = {}


def dependencies(sources: Iterable[Path]) -> set[Path]:
    """`sources`, and every file that their code has read or imported, or names."""
    found = set(sources)
    pending = list(found)
    while pending:
        fresh = _direct(pending.pop()) - found
        found |= fresh
        pending += (real_path(str(file)) for file in fresh if file.suffix == ".py")
    return found


def users_modules() -> list[tuple[str, Path, ModuleType]]:
    """The name, file and module of each of the user's that Python holds."""
    modules = list(sys.modules.items())
    return [(name, file, module) for name, module in modules if (file := file_of(module))]


def outdated(files: set[Path]) -> list[Path]:
    """Those of `files` that the user's own program imported, and that hold old code."""
    found = set()
    for name, file, module in users_modules():
        if file in files and not name.startswith((FILE_MODULE_PREFIX, "__")):
            if file not in IMPORTS:
                known = None if _saved_since_compiled(file, module) else stamp(file)
                IMPORTS[file] = Import(known, for_a_suite=False)
            saved_since = IMPORTS[file].stamp != stamp(file)
            if not IMPORTS[file].for_a_suite and (saved_since or _holds_replaced_code(module)):
                found.add(file)
    return sorted(found)


def unload_edited() -> set[Path]:
    """Make Python forget each module that depends on an edited file. Gives all those files."""
    edited = {
        file
        for file, as_read in list(STAMPS.items())
        if (now := stamp(file)) != as_read and (now or file not in WRITTEN)
    }
    if not edited:
        return edited
    stale, needs = set(edited), {file: _direct(file) for file in list(SOURCES)}
    while more := {file for file in needs.keys() - stale if needs[file] & stale}:
        stale |= more
    # The program's own modules stay: it may have altered them, and holds their classes.
    stale -= {file for file, made in IMPORTS.items() if not made.for_a_suite}
    for name, file, module in users_modules():
        if file in stale and file in IMPORTS and not name.startswith((FILE_MODULE_PREFIX, "__")):
            _unload(name, module, edited=file in edited)
    forget_set_aside(stale)
    for file in stale:
        SOURCES.pop(file, None)
    for file in stale | edited:
        STAMPS.pop(file, None)
        _MENTIONS.pop(file, None)
    importlib.invalidate_caches()
    return stale | edited


def _direct(file: Path) -> set[Path]:
    source = reads.watch(file)
    if file not in _MENTIONS:
        mentions = mentions_in(file)
        _MENTIONS[file] = mentions, _named_files(file, mentions)
    mentions, named = _MENTIONS[file]
    imported = loaded_imports(file, mentions)
    if mentions.imports_by_name:  # No event tells of a module that is imported already.
        skipped = FILE_MODULE_PREFIX, "__"
        imported |= {path for name, path, _ in users_modules() if not name.startswith(skipped)}
    for gone in [path for path in source.read & WRITTEN if not path.exists()]:
        source.read.discard(gone)
        STAMPS.pop(gone, None)
    unread = imported | (named - WRITTEN)
    STAMPS.update({path: stamp(path) for path in unread - source.read - STAMPS.keys()})
    return source.read | unread


def _named_files(file: Path, mentions: Mentions) -> set[Path]:
    """Compiled code, such as OpenCV's, opens files without an event. Their names may still show."""
    paths = (folder / name for folder in (file.parent, Path.cwd()) for name in mentions.file_names)
    # Path.is_file raises for a name that is too long.
    return {path for path in paths if os.path.isfile(path) and users_file(str(path))}  # noqa: PTH113


def _holds_replaced_code(module: ModuleType) -> bool:
    """Whether it took a function or class from another module, which was reloaded afterwards."""
    for value in list(vars(module).values()):
        if isinstance(value, FunctionType | type) and value.__module__ != module.__name__:
            home = sys.modules.get(value.__module__)
            made = (file := file_of(home)) and IMPORTS.get(file)
            if made and made.reloaded and getattr(home, value.__name__, value) is not value:
                return True
    return False


def _saved_since_compiled(file: Path, module: ModuleType) -> bool:
    cached = vars(module).get("__cached__")
    source, compiled = stamp(file), cached and stamp(Path(cached))
    return bool(source and compiled and source[1] > compiled[1]) and not sys.dont_write_bytecode


def _unload(name: str, module: ModuleType, *, edited: bool) -> None:
    del sys.modules[name]
    package, _, attribute = name.rpartition(".")
    if getattr(sys.modules.get(package), attribute, None) is module:
        delattr(sys.modules[package], attribute)
    if edited and (cached := vars(module).get("__cached__")):
        with suppress(OSError):  # The bytecode cache misses edits made within a second.
            Path(cached).unlink()
