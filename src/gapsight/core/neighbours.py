"""Let a user's file import the modules beside it, though another folder has their namesakes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

_IMPORTED_FROM: dict[Path, dict[str, ModuleType]] = {}
_SET_ASIDE: dict[Path, dict[str, ModuleType]] = {}


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Python keeps one module for each name, so two suites would share the first `config.py`."""
    folder = folder.resolve()
    _set_aside_namesakes(folder)
    for name, module in _SET_ASIDE.pop(folder, {}).items():
        sys.modules.setdefault(name, module)
    known = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        for name in set(sys.modules) - known:
            if _offers(folder, name) and _lies_in(folder, sys.modules[name]):
                _IMPORTED_FROM.setdefault(folder, {})[name] = sys.modules[name]
        sys.path.remove(str(folder))


def _set_aside_namesakes(folder: Path) -> None:
    for other, modules in _IMPORTED_FROM.items():
        for name, module in modules.items() if other != folder else ():
            if sys.modules.get(name) is module and _offers(folder, name):
                _SET_ASIDE.setdefault(other, {})[name] = sys.modules.pop(name)


def _offers(folder: Path, name: str) -> bool:
    top = name.partition(".")[0]
    return (folder / f"{top}.py").is_file() or any((folder / top).glob("*.py"))


def _lies_in(folder: Path, module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    places = [file] if file else getattr(module, "__path__", ())
    return any(Path(place).is_relative_to(folder) for place in places)
