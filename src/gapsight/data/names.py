"""Find the image that a table or an annotation file names, however the path was written."""

from collections.abc import Sequence
from pathlib import PurePath

from gapsight.core.errors import InputError
from gapsight.core.text import tidied
from gapsight.data.decode import SUFFIXES
from gapsight.data.listing import folded, name_of

_Parts = tuple[str, ...]
_Fit = tuple[int, bool, bool]
"""How many parts of the path agree; whether the suffix does; whether the letter case does."""


class ImageNames:
    """A name fits an image if one path ends with the other. The suffix may be missing."""

    def __init__(self, images: Sequence[PurePath], root: PurePath | None = None) -> None:
        self.images = images
        self._above = tuple(map(_plain, root.parts[1:])) if root else ()
        self._paths = [tuple(map(_plain, image.parts)) for image in images]
        self._by_stem: dict[str, list[int]] = {}
        self._by_folder: dict[_Parts, list[int]] = {}
        for row, path in enumerate(self._paths):
            self._by_folder.setdefault((*path[-2:-1], _stem(path[-1])), []).append(row)
            self._by_stem.setdefault(_stem(path[-1]), []).append(row)

    def knows(self, name: str) -> bool:
        """Whether any image has this file name, in whichever folder."""
        parts = _parts(name)
        return bool(parts) and _stem(parts[-1]) in self._by_stem

    def match(self, names: Sequence[str], places: Sequence[str]) -> list[int | None]:
        """The row of the image for each name. `places` say where the names stand."""
        found = [self._best(name, place) for name, place in zip(names, places, strict=True)]
        depths = [len(_parts(name)) for name in names]
        # Beside names that agree with the folders above the images, others mean other images.
        anchored = any(one and one[1][0] > len(self._paths[one[0]]) for one in found)
        best: dict[int, _Fit] = {}
        for place, one in enumerate(found):
            if one and anchored and one[1][0] == len(self._paths[one[0]]) < depths[place]:
                found[place] = None
            elif one:
                best[one[0]] = max(one[1], best.get(one[0], one[1]))
        # Only the closest names count for an image, but letter case alone sets none aside.
        return [one[0] if one and one[1][:2] == best[one[0]][:2] else None for one in found]

    def _best(self, name: str, place: str) -> tuple[int, _Fit] | None:
        parts = _parts(name)
        stem = _stem(parts[-1]) if parts else ""
        rows = self._by_stem.get(stem, [])
        if len(parts) > 1:  # A thousand folders may each hold a 0001.jpg.
            rows = self._by_folder.get((parts[-2], stem), []) + self._by_folder.get((stem,), [])
        fits = [(fit, row) for row in rows if (fit := self._fit(name, parts, row))]
        if not fits:
            return None
        fit, row = max(fits)
        if len(equal := [name_of(self.images[r]) for f, r in fits if f == fit]) > 1:
            raise InputError(
                f"{place}: '{name.strip()}' could be {equal[0]} or {equal[1]}. "
                "Write its folder and suffix too."
            )
        return row, fit

    def _fit(self, name: str, parts: _Parts, row: int) -> _Fit | None:
        path = self._paths[row]
        agreed = 1
        for ours, theirs in zip((self._above + path)[-2::-1], parts[-2::-1], strict=False):
            if ours != theirs:
                break
            agreed += 1
        if agreed < min(len(path), len(parts)):
            return None
        exact = tidied(name).replace("\\", "/").endswith(tidied(self.images[row].as_posix()))
        return agreed, parts[-1] == path[-1], exact


def has_image_suffix(name: str) -> bool:
    _, dot, suffix = name.strip().rpartition(".")
    return f"{dot}{suffix.lower()}" in SUFFIXES


def _plain(name: str) -> str:
    return folded(tidied(name))


def _parts(name: str) -> _Parts:
    parts = _plain(name).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if has_image_suffix(name) else name
