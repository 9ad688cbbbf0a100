"""Find the image files that a folder, file or glob names."""

import glob
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath

from gapsight.core.errors import InputError, suggest
from gapsight.core.files import with_suffix_in_any_case
from gapsight.data.decode import SUFFIXES

_CLUTTER = {".ds_store", "thumbs.db", "desktop.ini", "__macosx", "@eadir", ".gitkeep"}
_MOST_NAMED = 10


@dataclass(frozen=True)
class Listing:
    """Files below `root`, in a fixed order."""

    root: Path
    images: tuple[PurePath, ...]
    skipped: tuple[PurePath, ...] = ()


def list_images(place: Path, leave_out: Sequence[Path] = ()) -> Listing:
    """The images at `place`, less those in the files and folders of `leave_out`."""
    if os.path.isfile(place):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        return Listing(place.parent, (PurePath(place.name),))
    if os.path.isdir(place):  # noqa: PTH112
        root, found = place, files_below(place)
    else:
        root, found = _expand(place)
    inner = [other for other in map(_normal, leave_out) if _normal(root) in other.parents]
    apart = [other.relative_to(_normal(root)).parts for other in inner]
    files = sorted({file.relative_to(root).parts for file in found})
    kept = [PurePath(*file) for file in files if not any(file[: len(a)] == a for a in apart)]
    images = tuple(file for file in kept if file.suffix.lower() in SUFFIXES)
    skipped = tuple(file for file in kept if file.suffix.lower() not in SUFFIXES)
    if not images:
        others = f" It holds only {some_of(skipped)}." if skipped else ""
        raise InputError(
            f"There are no images in {place}.{others} "
            "Add JPEG, PNG, TIFF, WebP, AVIF or HEIF files, or name another folder."
        )
    return Listing(root, images, skipped)


def files_below(folder: Path) -> list[Path]:
    """Every file in `folder` and its sub-folders, less the clutter."""
    return list(_walk(folder))


def name_of(file: PurePath) -> str:
    """A relative path as text that any output can hold, even if its bytes are not UTF-8."""
    return os.fsencode(file.as_posix()).decode(errors="backslashreplace")


def folded(name: str) -> str:
    """What is left of a name on a file system that ignores letter case and Unicode form."""
    return unicodedata.normalize("NFC", name).casefold()


def unique_stems(files: Sequence[PurePath]) -> list[str]:
    """Each path less its suffix. Where two would clash, the suffix or a number sets them apart."""
    plain = [name_of(file.with_suffix("")).replace("\\", "_") for file in files]
    uses = Counter(map(folded, plain))
    taken, stems = set(uses), []
    for file, stem in zip(files, plain, strict=True):
        if uses[folded(stem)] > 1:
            stem = base = f"{stem}_{file.suffix[1:]}"
            number = 1
            while folded(stem) in taken:
                number += 1
                stem = f"{base}_{number}"
            taken.add(folded(stem))
        stems.append(stem)
    return stems


def some_of(files: Sequence[PurePath | str]) -> str:
    named = ", ".join(f if isinstance(f, str) else name_of(f) for f in files[:_MOST_NAMED])
    return f"{named} and {len(files) - _MOST_NAMED} more" if len(files) > _MOST_NAMED else named


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _is_clutter(name: str) -> bool:
    return name.startswith("._") or name.lower() in _CLUTTER


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # A link back to a folder that holds it.
        return
    try:
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not _is_clutter(entry.name)]
    except OSError as error:
        raise InputError(
            f"The folder {folder} cannot be listed ({error.strerror}). Check its permissions."
        ) from None
    for entry in entries:
        path = folder / entry.name
        if not entry.is_dir():
            yield path
        elif not entry.name.startswith(".") and not _holds_results(path):
            yield from _walk(path, (*above, real))


def _holds_results(folder: Path) -> bool:
    """The images that an earlier run made are no data."""
    return all(os.access(folder / name, os.F_OK) for name in ("results.json", "report.html"))


def _expand(pattern: Path) -> tuple[Path, list[Path]]:
    # A folder that exists is meant as it is spelt, even if it is called "photos [old]".
    existing = next(parent for parent in pattern.parents if os.access(parent, os.F_OK))
    rest = pattern.relative_to(existing).parts
    fixed = list(takewhile(lambda part: glob.escape(part) == part, rest))
    if fixed:
        near = [other.name for other in existing.glob("*") if not _is_clutter(other.name)]
        hint = suggest(fixed[0], sorted(near)) if near else f"{existing} is empty."
        raise InputError(f"{existing / fixed[0]} does not exist. {hint}")
    wanted = with_suffix_in_any_case(str(PurePath(*rest)))
    matches = glob.glob(wanted, root_dir=existing, recursive=True)  # noqa: PTH207
    paths = [existing / m for m in matches if not any(map(_is_clutter, PurePath(m).parts))]
    if not paths:
        raise InputError(f"Nothing matches {pattern}. Check it; '**/' also looks in sub-folders.")
    return existing, [file for path in paths for file in (_walk(path) if path.is_dir() else [path])]
