"""The user's own files that a source file imports or names, read from its text."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

_INSTALLED = [
    Path(__file__).resolve().parents[1],
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
]
_LONGEST_SUFFIX = len(".safetensors")


@dataclass(frozen=True)
class Mentions:
    imports: frozenset[tuple[int, str]] = frozenset()
    """Each dotted name, after the number of dots that it begins with."""
    file_names: frozenset[str] = frozenset()
    """The strings that could be the path of a file."""
    imports_by_name: bool = False
    """Whether it may import modules that its text does not name."""


@lru_cache(maxsize=16384)
def real_path(name: str) -> Path:
    return Path(os.path.realpath(name))


@lru_cache(maxsize=16384)
def users_file(name: str) -> Path | None:
    """The real path, unless it belongs to Python or to an installed package."""
    real = real_path(name)
    # An environment may draw on several such folders: the system's, the account's, another's.
    if name.startswith("<") or {"site-packages", "dist-packages"} & set(real.parts):
        return None
    return None if any(real.is_relative_to(place) for place in _INSTALLED) else real


def file_of(module: object) -> Path | None:
    """The file of a module of the user's. A lazy module is not made to load."""
    try:
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None
    return users_file(file) if isinstance(file, str) and os.path.isabs(file) else None  # noqa: PTH117


def with_imports(files: Iterable[Path], home: Path) -> set[Path]:
    """`files`, and those of the user's that they import from `home` or the module search path."""
    roots = [root for root in (home, *map(Path, sys.path)) if _is_users(root)]
    found = {file.resolve() for file in files}
    pending = list(filter(_is_users, found))
    while pending:
        fresh = set(filter(_is_users, _imported_by(pending.pop(), roots))) - found
        found |= fresh
        pending += fresh
    return found


def loaded_imports(file: Path, mentions: Mentions) -> set[Path]:
    """The user's files behind the imports of `file`, wherever Python has found them."""
    found: set[Path | None] = set()
    for level, dotted in mentions.imports:
        if level:
            for root in file.parents[level - 1 : level]:
                found.update(_files_along(root, dotted))
        else:
            parts = dotted.split(".")
            names = (".".join(parts[: count + 1]) for count in range(len(parts)))
            found.update(file_of(sys.modules.get(name)) for name in names)
    return set(filter(None, found))


def mentions_in(file: Path) -> Mentions:
    try:
        return _mentions(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # Such as a compiled module.
        return Mentions()


@lru_cache(maxsize=2048)
def _mentions(source: bytes) -> Mentions:
    imports, names = set(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            imports |= {(level, f"{package}.{alias.name}".strip(".")) for alias in node.names}
        elif isinstance(node, ast.Constant) and _could_name_a_file(node.value):
            names.add(str(node.value))
    by_name = b"import_module" in source or b"__import__" in source
    return Mentions(frozenset(imports), frozenset(names), by_name)


def _could_name_a_file(text: object) -> bool:
    return isinstance(text, str) and "." in text[-_LONGEST_SUFFIX:] and text.isprintable()


def _is_users(path: Path) -> bool:
    return users_file(str(path.absolute())) is not None


def _imported_by(file: Path, roots: list[Path]) -> Iterator[Path]:
    for level, dotted in mentions_in(file).imports:
        if dotted.partition(".")[0] != "gapsight":  # Another copy may be on the path.
            for root in file.parents[level - 1 : level] if level else roots:
                yield from _files_along(root, dotted)


def _files_along(folder: Path, dotted: str) -> Iterator[Path]:
    for name in dotted.split("."):
        candidates = folder / f"{name}.py", folder / name / "__init__.py"
        yield from (file.resolve() for file in candidates if file.is_file())
        folder /= name
