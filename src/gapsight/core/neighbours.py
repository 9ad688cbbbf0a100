"""Let a user's file import the modules beside it, though another folder has their namesakes."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from gapsight.core.imports import file_of, users_file
from gapsight.core.reads import SOURCES, callers

# For each folder, the modules that were found in it, and those that gave way to a namesake.
_IMPORTED_FROM: dict[Path, set[str]] = {}
_SET_ASIDE: dict[Path, dict[str, ModuleType]] = {}


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Python keeps one module for each name, so two suites would share the first `config.py`."""
    folder = folder.resolve()
    if _LateImports not in sys.meta_path:
        sys.meta_path.append(_LateImports)
    names = _IMPORTED_FROM.setdefault(folder, set())
    _set_aside_namesakes(folder)
    for name, module in _SET_ASIDE.pop(folder, {}).items():
        sys.modules.setdefault(name, module)
    known = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        fresh = (name for name in set(sys.modules) - known if "." not in name)
        names.update(name for name in fresh if _offers(folder, name))
        sys.path.remove(str(folder))


def forget_set_aside(files: set[Path]) -> None:
    for folder, modules in _SET_ASIDE.items():
        _SET_ASIDE[folder] = {name: m for name, m in modules.items() if file_of(m) not in files}


class _LateImports:
    """Serves an import inside a function of the user's, when its folder has left the path."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for frame in callers(sys._getframe(1)) if path is None else ():
            file = users_file(frame.f_code.co_filename)
            for folder in file.parents if file and file in SOURCES else ():
                if folder in _IMPORTED_FROM and _offers(folder, name):
                    _IMPORTED_FROM[folder].add(name)
                    return PathFinder.find_spec(name, [str(folder)])
        return None


def _set_aside_namesakes(folder: Path) -> None:
    for other, names in _IMPORTED_FROM.items():
        clashes = {name for name in names if _offers(folder, name)} if other != folder else ()
        for name, module in list(sys.modules.items()) if clashes else ():
            top = name.partition(".")[0]
            if top in clashes and _lies_in(other / top, module):
                _SET_ASIDE.setdefault(other, {})[name] = sys.modules.pop(name)


def _offers(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").is_file() or any((folder / name).glob("*.py"))


def _lies_in(package: Path, module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    # Of a package without a file, the path as it was: Python would look for its parent again.
    places = [file] if file else getattr(getattr(module, "__path__", None), "_path", ())
    return any(Path(place).with_suffix("").is_relative_to(package) for place in places)
