"""Import the code that a suite names as `file.py:attribute` or `module:attribute`."""

import importlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from gapsight.core import reads
from gapsight.core.code_graph import FILE_MODULE_PREFIX, dependencies, outdated, unload_edited
from gapsight.core.errors import InputError, one_line, suggest
from gapsight.core.files import resolve_path
from gapsight.core.hashing import digest, digest_path
from gapsight.core.imports import file_of, with_imports
from gapsight.core.neighbours import importable

NamedCode = dict[Path, frozenset[Path]]
"""Python files that suites name, each with the files that its hash covers."""

_HASHED: NamedCode = {}
_MODULES: dict[Path, ModuleType] = {}
_RUNS: list[NamedCode] = []


def anchor_reference(reference: str, base: Path) -> str:
    """`reference` with its file made absolute, so that it means the same from any folder."""
    place, _, attribute = reference.strip().rpartition(":")
    if not place or not attribute:
        raise InputError(f"'{reference}' names no code. Write it as file.py:name or module:name.")
    file = resolve_path(place if place.endswith(".py") else f"{place}.py", base)
    if not file.is_file():
        if not place.endswith(".py"):
            return f"{place}:{attribute}"
        near = [other.name for other in file.parent.glob("*.py")]
        hint = suggest(file.name, near) if near else "Paths are relative to the suite file."
        raise InputError(f"The file {file} does not exist. {hint}")
    return f"{file.resolve()}:{attribute}"


def load_attribute(reference: str, base: Path | None = None) -> Any:
    """The object that `reference` names. This runs the user's code."""
    place, _, attribute = anchor_reference(reference, base or Path.cwd()).rpartition(":")
    try:
        module = import_file(Path(place)) if place.endswith(".py") else _import_module(place, base)
    except Exception as error:
        raise InputError(
            f"Importing {place} failed ({one_line(error)}). Fix that first."
        ) from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        names = [name for name, value in vars(module).items() if callable(value)]
        raise InputError(f"{place} defines no '{attribute}'. {suggest(attribute, names)}") from None


def reference_to(code: Any) -> str:
    """The reference that leads back to a class or function."""
    module = code.__module__
    place = sys.modules[module].__file__ if module.startswith(FILE_MODULE_PREFIX) else module
    return f"{place}:{code.__qualname__}"


def is_as_in_its_file(code: Any) -> bool:
    """Whether `code` came from a file that a suite names, and that has not been loaded anew."""
    if not code.__module__.startswith(FILE_MODULE_PREFIX):
        return False
    module = import_file(Path(str(sys.modules[code.__module__].__file__)))
    return getattr(module, code.__qualname__, None) is code


def digest_source(reference: str) -> str:
    """A hash of the file behind `reference`, and of the user's other files that it imports."""
    place = reference.rpartition(":")[0]
    by_file = place.endswith(".py")
    root = import_file(Path(place)) if by_file else _import_module(place, None)
    seen, pending = {root}, [root]
    while pending:
        for value in list(vars(pending.pop()).values()):
            is_code = inspect.isclass(value) or inspect.isfunction(value)
            module = sys.modules.get(value.__module__) if is_code else value
            if isinstance(module, ModuleType) and module not in seen and file_of(module):
                seen.add(module)
                pending.append(module)
    files = [Path(file) for module in seen if (file := vars(module).get("__file__"))]
    covered = with_imports(files, Path(place).resolve().parent if by_file else Path.cwd())
    if entry := vars(root).get("__file__"):
        for named in (_HASHED, *_RUNS):
            named[Path(entry).resolve()] = frozenset(covered)
    old = outdated(covered)
    versions = [[now := digest_path(file), "" if file in old else now] for file in covered]
    return digest(sorted(versions))


def hashed_code() -> NamedCode:
    """All the code that has been hashed in this process, and is still as it was then."""
    return dict(_HASHED)


def imported_files() -> list[Path]:
    """The files that suites have named in this process."""
    return sorted(_MODULES)


def reload_edited() -> None:
    """Have code loaded anew if a file that it depends on was edited, unless a run is using it."""
    reads.listen()
    for file in () if _RUNS else unload_edited():
        _MODULES.pop(file, None)
        _HASHED.pop(file, None)


@contextmanager
def holding_code(named: NamedCode) -> Iterator[NamedCode]:
    """Load nothing anew meanwhile, and add to `named` the code that is hashed."""
    _RUNS.append(named)
    try:
        yield named
    finally:
        del _RUNS[next(index for index, run in enumerate(_RUNS) if run is named)]


def _import_module(name: str, base: Path | None) -> ModuleType:
    reload_edited()
    with importable(base or Path.cwd()):
        module = importlib.import_module(name)
    if (file := vars(module).get("__file__")) and Path(file).resolve() not in _HASHED:
        _watch(Path(file).resolve())
    return module


def import_file(file: Path) -> ModuleType:
    reload_edited()
    file = file.resolve()
    with importable(file.parent):
        if file not in _MODULES:
            reads.watch(file)
            # The name is the same in every process, so that its classes can go to a worker.
            module = ModuleType(FILE_MODULE_PREFIX + digest(str(file), digest_path(file))[:16])
            module.__file__ = str(file)
            sys.modules[module.__name__] = module
            try:
                # Not through the bytecode cache, which misses edits made within a second.
                exec(compile(file.read_bytes(), file, "exec"), vars(module))
            except BaseException:
                del sys.modules[module.__name__]
                raise
            _MODULES[file] = module
            _watch(file)
    return _MODULES[file]


def _watch(file: Path) -> None:
    # Takes note of how its imports stand now, including those that were loaded before it.
    outdated(dependencies([file]))
