"""Find the image files that a folder, file or glob names."""

import glob
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePath

from gapsight.core.errors import InputError, first_few, suggest
from gapsight.core.files import with_suffix_in_any_case
from gapsight.data.decode import SUFFIXES, opened
from gapsight.data.faults import raise_if_passing
from gapsight.data.own_output import is_copied_report, is_made_by_gapsight, is_run_output

_CLUTTER = {".ds_store", "thumbs.db", "desktop.ini", "__macosx", "@eadir", ".gitkeep"}
_MOST_NAMED = 10
_VIDEO = {
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mxf", ".y4m", ".h264", ".h265", ".hevc"),
}
_FRAMES = (
    "Save its frames as images, as in `ffmpeg -i VIDEO frames/%05d.png`, and name that folder."
)


@dataclass(frozen=True)
class Listing:
    """Files below `root`, in a fixed order."""

    root: Path
    images: tuple[PurePath, ...]
    skipped: tuple[PurePath, ...] = ()
    left_out: tuple[PurePath, ...] = ()
    """The folders of demos, exports and masks that gapsight made."""
    described_by: Path | None = None
    """The YOLO data.yaml that named these images."""
    is_part: bool = False
    """Whether other images belong to the set too, so that spare annotations are no news."""
    notes: tuple[str, ...] = ()


def list_videos(place: Path, *, beside_images: bool) -> Listing | None:
    """The videos at `place`, if there are any. Where there are images too, those may be meant."""
    found: Iterable[Path]
    if os.path.isfile(place):  # noqa: PTH113
        root, found = place.parent, [place]
    else:
        root, found = (place, _walk(place)) if os.path.isdir(place) else _expand(place)  # noqa: PTH112
    files = []
    for file in found:
        if not beside_images and file.suffix.lower() in SUFFIXES:
            return None
        files.append(file.relative_to(root).parts)
    paths = [PurePath(*parts) for parts in sorted(set(files))]
    videos = tuple(filter(_is_video, paths))
    others = tuple(file for file in paths if not _is_video(file))
    return Listing(root, videos, others) if videos else None


def list_images(place: Path, leave_out: Sequence[Path] = (), *, masks: bool = False) -> Listing:
    """The images at `place`, less those in `leave_out` and those that gapsight made.

    What lies above `place` does not count, so a run's images can be named outright. With
    `masks`, the folders of `gapsight masks` are wanted.
    """
    if os.path.isfile(place):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        _require_image(place)
        return Listing(place.parent, (PurePath(place.name),))
    if os.path.isdir(place):  # noqa: PTH112
        root, found = place, files_below(place)
    else:
        root, found = _expand(place)
    inner = [other for other in map(normal, leave_out) if normal(root) in other.parents]
    apart = [other.relative_to(normal(root)).parts for other in inner]
    files = sorted({file.relative_to(root).parts for file in found})
    kept = [PurePath(*file) for file in files if not any(file[: len(a)] == a for a in apart)]
    images = tuple(file for file in kept if file.suffix.lower() in SUFFIXES)
    skipped = tuple(file for file in kept if file.suffix.lower() not in SUFFIXES)
    if not images:
        raise InputError(f"There are no images in {place}. {_why_none(root, skipped)}")
    folders = {folder for image in images for folder in image.parents[:-1]}
    made = set() if masks else {folder for folder in folders if is_made_by_gapsight(root / folder)}
    others = tuple(image for image in images if made.isdisjoint(image.parents)) if made else ()
    if not others:  # Where there is nothing else, these were meant.
        return Listing(root, images, skipped)
    skipped = tuple(file for file in skipped if made.isdisjoint(file.parents))
    return Listing(root, others, skipped, tuple(sorted(made)))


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
    return first_few([f if isinstance(f, str) else name_of(f) for f in files], _MOST_NAMED)


def _is_video(file: PurePath) -> bool:
    return file.suffix.lower() in _VIDEO


def _require_image(file: Path) -> None:
    """A file of any name may be an image. If it is none, its suffix gives the cause."""
    if file.suffix.lower() in SUFFIXES:
        return
    try:
        with opened(file):
            return
    except InputError as error:
        raise_if_passing(error)
        cause = f"cannot be read as an image. {error}"
    if _is_video(file):
        cause = f"is a video, and images are needed here. {_FRAMES}"
    elif file.suffix.lower() in (".yaml", ".yml"):
        cause = "is no image. Name a folder of images here."
    elif file.suffix.lower() in (".json", ".xml", ".csv", ".tsv", ".txt"):
        cause = "is no image. Name a folder of images here, and their labels in another field."
    elif file.suffix.lower() in (".zip", ".tar", ".tgz", ".7z", ".rar"):
        cause = "is an archive. Unpack it, and name the folder."
    raise InputError(f"{file} {cause}")


def _why_none(root: Path, skipped: Sequence[PurePath]) -> str:
    if is_run_output(root / "images"):
        return f"It holds a run. To test what that made, name a folder in {root / 'images'}."
    if videos := list(filter(_is_video, skipped)):
        return f"{name_of(videos[0])} is a video. {_FRAMES}"
    others = f"It holds only {some_of(skipped)}. " if skipped else ""
    return f"{others}Add JPEG, PNG, TIFF, WebP, AVIF or HEIF files, or name another folder."


def normal(path: Path) -> Path:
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
        if is_run_output(path):
            continue
        if not entry.is_dir():
            yield path
        elif not entry.name.startswith(".") and not is_copied_report(path):
            yield from _walk(path, (*above, real))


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

    @cache
    def is_output(path: Path) -> bool:
        if path == existing:
            return False
        return is_output(path.parent) or is_run_output(path) or is_copied_report(path)

    paths = [existing / m for m in matches if not any(map(_is_clutter, PurePath(m).parts))]
    if not paths:
        raise InputError(f"Nothing matches {pattern}. Check it; '**/' also looks in sub-folders.")
    if not (paths := [path for path in paths if not is_output(path)]):
        raise InputError(
            f"Only a run's own output matches {pattern}. To test that, name its folder outright."
        )
    return existing, [file for path in paths for file in (_walk(path) if path.is_dir() else [path])]
