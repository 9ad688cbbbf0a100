"""The run's folder: finished work units, and the images published from them."""

import filecmp
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from gapsight.core.errors import InputError
from gapsight.core.files import naming_the_file, write_atomically
from gapsight.core.output_folder import guard_output
from gapsight.core.record import require_known_format
from gapsight.core.version import FORMAT

_STORE = "store"
_MARKER = "gapsight.json"
_PUBLISHED = ("images", "details")
_RESULTS = ("results.json", "report.html", "junit.xml", "summary.md", "findings.csv")
_OUTPUTS = (_STORE, *_PUBLISHED, *_RESULTS)


class Store:
    """Units lie in `store/units/<key>`. Each is written beside that place, then renamed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.units = folder / _STORE / "units"
        self._used: set[str] = set()
        self.inherited: set[str] = set()
        """The keys of the units that earlier runs left."""

    @classmethod
    @contextmanager
    def open(
        cls, folder: Path, *, fresh: bool = False, inputs: Iterable[Path] = ()
    ) -> Iterator[Self]:
        """Hold `folder` for one run. Files that gapsight did not write are never touched."""
        guard_run(folder, inputs)
        _claim(folder)
        lock = FileLock(folder / _STORE / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another run is writing to {folder}. Wait for it, or choose another --out."
            ) from None
        try:
            store = cls(folder)
            store._begin(fresh=fresh)
            yield store
        finally:
            lock.release()

    def place(self, key: str) -> Path:
        self._used.add(key)
        return self.units / key

    def publish(self, unit: Path) -> None:
        """Show a unit's images in the run's folder. They are copies, since a user may edit one."""
        for file, target in self._published(unit):
            if not (target.is_file() and filecmp.cmp(file, target, shallow=False)):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)
                with naming_the_file(target):
                    shutil.copyfile(file, target)

    def restore(self) -> None:
        """Publish again the images that are missing from the run's folder, or were altered."""
        for unit in self.units.iterdir() if self.units.is_dir() else ():
            if "." not in unit.name:
                self.publish(unit)

    def discard(self, key: str) -> None:
        self.inherited.discard(key)
        _discard(self.units / key)

    def prune(self) -> None:
        """Remove the units that this run did not use."""
        for unit in list(self.units.iterdir()):
            if unit.name not in self._used:
                _discard(unit)

    def _begin(self, *, fresh: bool) -> None:
        self.units.mkdir(exist_ok=True)
        # Results of an earlier run must not pass for those of one that is interrupted.
        for name in _RESULTS:
            (self.folder / name).unlink(missing_ok=True)
        emptied = set()
        for unit in list(self.units.iterdir()):
            for _, target in self._published(unit) if "." not in unit.name else ():
                target.unlink(missing_ok=True)
                emptied.add(target.parent)
            if fresh or "." in unit.name:
                _discard(unit)
            else:
                self.inherited.add(unit.name)
        for folder in emptied:
            with suppress(OSError):
                os.removedirs(folder)

    def _published(self, unit: Path) -> Iterator[tuple[Path, Path]]:
        for name in _PUBLISHED:
            for parent, _, files in os.walk(unit / name):
                shown = self.folder / Path(parent).relative_to(unit)
                yield from ((Path(parent, file), shown / file) for file in files)


def _discard(unit: Path) -> None:
    # Renamed first, so that an interruption cannot leave half a unit under its key.
    doomed = unit if "." in unit.name else unit.rename(unit.with_suffix(".old"))
    shutil.rmtree(doomed, ignore_errors=True)


def holds_run(folder: Path) -> bool:
    return (folder / _STORE / _MARKER).is_file()


def guard_run(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse a folder in which a run would replace one of `inputs`, or any file of the user's."""

    def is_ours(path: Path) -> bool:
        # A run that was killed while it wrote the marker leaves nothing else.
        begun = path.name == _STORE and path.is_dir()
        return holds_run(folder) or (begun and all(_MARKER in file.name for file in path.iterdir()))

    guard_output(folder, _OUTPUTS, is_ours=is_ours, inputs=inputs)


def _claim(folder: Path) -> None:
    marker = folder / _STORE / _MARKER
    if not marker.is_file():
        write_atomically(marker, json.dumps({"format": FORMAT}).encode())
    with suppress(json.JSONDecodeError):
        require_known_format(json.loads(marker.read_bytes()).get("format"), marker)
