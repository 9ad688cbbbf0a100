"""Tell the runs of pytest's latest invocation from those that earlier ones left behind.

A test that was renamed, removed or refused leaves its old results where they were.
"""

from pathlib import Path

from gapsight.core.files import write_atomically

# Not hidden files, which a CI system may leave out of an artifact.
_LATEST = "latest-invocation.txt"
_OWN = "invocation.txt"


def begin(root: Path, folder: Path, invocation: str) -> None:
    """Until `finish`, what lies in `folder` is not of this invocation."""
    write_atomically(root / _LATEST, invocation.encode())
    write_atomically(folder / _OWN, b"")


def finish(folder: Path, invocation: str) -> None:
    write_atomically(folder / _OWN, invocation.encode())


def is_left_over(folder: Path) -> bool:
    if not (folder / _OWN).is_file():
        return False
    marks = (parent / _LATEST for parent in folder.resolve().parents)
    latest = next((mark for mark in marks if mark.is_file()), None)
    return latest is not None and latest.read_bytes() != (folder / _OWN).read_bytes()
