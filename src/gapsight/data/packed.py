"""Samples that are the rows of an IDX or NumPy file."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gapsight.core.errors import InputError, at_field
from gapsight.data.array_files import Role, is_array_file, read_array
from gapsight.data.memory import MemoryData
from gapsight.data.options import Options
from gapsight.data.reduction import Array

_MOST_KEPT = 2
_reopened: dict[str, "ArrayFileData"] = {}


class ArrayFileData(MemoryData):
    """It is pickled as its paths, and each process opens them once."""

    def __init__(
        self, place: Path, masks: Mapping[str, Path], labels: Any, options: Options
    ) -> None:
        self._recipe = uuid.uuid4().hex, (place, dict(masks), labels, options)
        with at_field("images"):
            images = _read(place, "images")
        planes = {}
        for name, file in masks.items():
            with at_field("masks", name):
                planes[name] = _read(file, "masks")
        try:
            super().__init__(images, planes, labels, options)
        except InputError as error:
            if error.field[:1] != ("images",):
                raise
            raise InputError(f"{place}: {error}", error.field) from None
        self.name = place.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, self._recipe


def _read(place: Path, role: Role) -> Array:
    if not is_array_file(place):
        raise InputError(f"{place} is no IDX or NumPy file. Give the masks as the images are.")
    values = read_array(place, role)
    if role == "images" and (values.ndim < 3 or (values.ndim == 3 and values.shape[2] in (1, 3))):
        raise InputError(
            f"{place} has the shape {values.shape}, which is no set of images. Save them as "
            "(N, H, W), (N, H, W, C) or (N, C, H, W). A file of labels belongs under 'labels'."
        )
    return values


def _reopen(token: str, arguments: tuple[Any, ...]) -> ArrayFileData:
    data = _reopened.get(token) or ArrayFileData(*arguments)
    data._recipe = token, arguments
    _reopened[token] = data
    for old in list(_reopened)[:-_MOST_KEPT]:
        _reopened.pop(old, None)
    return data
