"""The folder that a command writes to: the one guard on it, and a temporary one in its place."""

import atexit
import os
import shutil
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import WrapValidator

from gapsight.core.errors import InputError
from gapsight.core.files import resolve_path

if TYPE_CHECKING:
    _Path = Path
else:
    _Path = type(Path())  # Before Python 3.12, Path itself cannot be subclassed.


def guard_output(
    folder: Path,
    replaced: Iterable[str | Path] = (),
    *,
    is_ours: Callable[[Path], bool] = lambda path: False,
    inputs: Iterable[Path] = (),
) -> None:
    """Refuse `folder` if writing to it would lose anything of the user's. It alters nothing.

    `replaced` are the files and folders in it that the command overwrites or deletes. Each must
    be absent or pass `is_ours`, and none may be or hold one of `inputs`.
    """
    for place in (folder, *folder.parents):
        if place.exists() and not place.is_dir():
            raise InputError(f"{place} is a file. Name a folder with --out.")
    paths = [folder / name for name in replaced]
    by_real = {os.path.realpath(path): path for path in paths}
    for given in inputs:
        real = Path(os.path.realpath(given))
        for place in (real, *real.parents):
            if path := by_real.get(str(place)):
                relation = "is" if place == real else f"lies in {path},"
                raise InputError(
                    f"The input {given} {relation} where gapsight writes and deletes its results. "
                    "Nothing was changed. Choose another --out, or copy the input elsewhere."
                )
    for path in paths:
        if os.path.lexists(path) and not is_ours(path):
            raise InputError(
                f"{folder} already holds '{path.relative_to(folder).as_posix()}', which gapsight "
                "did not write, or which was edited. Nothing was changed. Choose another --out."
            )


class _TemporaryFolder(_Path):
    """Removed once nothing holds it or a path joined to it, and at the latest when Python ends."""

    _whole: Self | None = None
    _removal: "weakref.finalize[Any, Any] | None" = None

    def joinpath(self, *names: Any) -> Self:
        below = super().joinpath(*names)
        below._whole = self._whole or self
        return below

    def __truediv__(self, name: Any) -> Self:
        return self.joinpath(name)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[Path], tuple[str]]:
        return Path, (str(self),)

    def __repr__(self) -> str:
        return repr(Path(self))


FolderField = Annotated[
    Path, WrapValidator(lambda given, parse: given if isinstance(given, Path) else parse(given))
]
"""A record's folder. pydantic would copy the path, and so let a temporary folder go."""


def output_folder(out: str | Path | None, *, until_exit: bool = False) -> Path:
    """`out` made absolute. For None, a temporary folder that lasts while this path is held."""
    if out is not None:
        return resolve_path(out or ".", Path.cwd())
    name = mkdtemp(prefix="gapsight-")
    if until_exit:
        atexit.register(_remove, name, os.getpid())
        return Path(name)
    folder = _TemporaryFolder(name)
    folder._removal = weakref.finalize(folder, _remove, name, os.getpid())
    return folder


def keep_folder(folder: Path) -> None:
    """Leave a temporary folder in place for good, as the user is told to look there."""
    if isinstance(folder, _TemporaryFolder) and folder._removal:
        folder._removal.detach()


def _remove(name: str, owner: int) -> None:
    if os.getpid() == owner:  # Not in a forked process, such as a DataLoader's.
        shutil.rmtree(name, ignore_errors=True)
