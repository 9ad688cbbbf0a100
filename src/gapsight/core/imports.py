"""The user's own files that a source file imports, read from its text."""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

_INSTALLED = [
    Path(__file__).resolve().parents[1],
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
]


def is_users(path: Path) -> bool:
    real = path.resolve()
    # An environment may draw on several such folders: the system's, the account's, another's.
    if {"site-packages", "dist-packages"} & set(real.parts):
        return False
    return not any(real.is_relative_to(place) for place in _INSTALLED)


def with_imports(files: Iterable[Path], home: Path) -> set[Path]:
    """`files`, and those of the user's that they import from `home` or the module search path."""
    roots = [root for root in (home, *map(Path, sys.path)) if is_users(root)]
    found = {file.resolve() for file in files}
    pending = list(filter(is_users, found))
    while pending:
        fresh = set(filter(is_users, _imported_by(pending.pop(), roots))) - found
        found |= fresh
        pending += fresh
    return found


def _imported_by(file: Path, roots: list[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # Such as a compiled module.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for root in file.parents[level - 1 : level] if level else roots:
                for alias in node.names:
                    dotted = f"{package}.{alias.name}".strip(".")
                    if dotted.partition(".")[0] != "gapsight":  # Another copy may be on the path.
                        yield from _files_along(root, dotted)


def _files_along(folder: Path, dotted: str) -> Iterator[Path]:
    for name in dotted.split("."):
        candidates = folder / f"{name}.py", folder / name / "__init__.py"
        yield from (file.resolve() for file in candidates if file.is_file())
        folder /= name
