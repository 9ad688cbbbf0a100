"""Import the code that a suite names as `file.py:attribute` or `module:attribute`."""

import importlib
import inspect
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from gapsight.core.errors import InputError, one_line, suggest
from gapsight.core.files import resolve_path
from gapsight.core.hashing import digest, digest_path
from gapsight.core.imports import is_users, with_imports
from gapsight.core.neighbours import importable

_FILE_MODULE_PREFIX = "gapsight_user_"
# Python goes on running a module as it was first imported, however its file is edited.
_AS_FIRST_SEEN: dict[Path, str] = {}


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
    place = sys.modules[module].__file__ if module.startswith(_FILE_MODULE_PREFIX) else module
    return f"{place}:{code.__qualname__}"


def is_named_by_file(code: Any) -> bool:
    """Whether `code` was loaded from a file that a suite names, and so matches that file."""
    return str(getattr(code, "__module__", "")).startswith(_FILE_MODULE_PREFIX)


def digest_source(reference: str) -> str:
    """A hash of the file behind `reference`, and of the user's other files that it imports."""
    place = reference.rpartition(":")[0]
    root = import_file(Path(place)) if place.endswith(".py") else importlib.import_module(place)
    seen, pending = {root}, [root]
    while pending:
        for value in list(vars(pending.pop()).values()):
            is_code = inspect.isclass(value) or inspect.isfunction(value)
            module = sys.modules.get(value.__module__) if is_code else value
            if isinstance(module, ModuleType) and module not in seen and _is_users(module):
                seen.add(module)
                pending.append(module)
    files = [Path(file) for module in seen if (file := vars(module).get("__file__"))]
    reread = Path(place).resolve() if place.endswith(".py") else None
    versions = []
    for file in with_imports(files, reread.parent if reread else Path.cwd()):
        now = digest_path(file)
        versions.append([now, now if file == reread else _AS_FIRST_SEEN.setdefault(file, now)])
    return digest(sorted(versions))


def imported_files() -> list[Path]:
    """The files that suites have named in this process."""
    modules = (
        module for name, module in sys.modules.items() if name.startswith(_FILE_MODULE_PREFIX)
    )
    return sorted({Path(str(module.__file__)) for module in modules})


def _is_users(module: ModuleType) -> bool:
    file = vars(module).get("__file__")
    return bool(file) and is_users(Path(str(file)))


def _import_module(name: str, base: Path | None) -> ModuleType:
    with importable(base or Path.cwd()):
        return importlib.import_module(name)


def import_file(file: Path) -> ModuleType:
    # The content is part of the name, so a file edited since its last import is read again.
    name = _FILE_MODULE_PREFIX + digest(str(file), digest_path(file))[:16]
    with importable(file.parent):
        if name not in sys.modules:
            module = ModuleType(name)
            module.__file__ = str(file)
            sys.modules[name] = module
            try:
                # Not through the bytecode cache, which misses edits made within a second.
                exec(compile(file.read_bytes(), file, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
    return sys.modules[name]
