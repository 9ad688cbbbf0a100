"""Pictures, and folders of them, that changes draw from."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from gapsight.changes.planes import Size, resized, scaled
from gapsight.core.errors import InputError, at_field
from gapsight.data.decode import decode
from gapsight.data.images import read_image
from gapsight.data.listing import Listing, list_images, name_of
from gapsight.data.values import require_known_range, to_unit_range

_CUT_OUT_SIDE = 512


def forget() -> None:
    """Read every file afresh from now on."""
    for cached in (_listing, picture, cut_out):
        cached.cache_clear()


def check_folder(folder: Path) -> None:
    """Read the folder afresh, and refuse it unless every picture in it can be read."""
    forget()
    with at_field("folder"):
        for index in range(count(folder)):
            picture(folder, index, (8, 8))


def count(folder: Path) -> int:
    return len(_listing(folder).images)


def name(folder: Path, index: Tensor) -> str:
    return name_of(_listing(folder).images[int(index)])


def file_of(folder: Path, index: int) -> Path:
    listing = _listing(folder)
    return listing.root / listing.images[index]


@lru_cache(maxsize=64)
def picture(folder: Path, index: int, size: Size) -> Tensor:
    """(3, H, W): a picture scaled to cover `size`, and cut to it about the centre."""
    file = file_of(folder, index)
    with _reading(file):
        image = read_image(file, file.name, input_side=max(size)).image
    _, height, width = image.shape
    rows, columns = scaled(size, min(height / size[0], width / size[1]))
    top, left = (height - rows) // 2, (width - columns) // 2
    cut = image[None, :, top : top + rows, left : left + columns]
    return resized(cut, size)[0].expand(3, -1, -1)


@lru_cache(maxsize=64)
def cut_out(file: Path) -> Tensor:
    """(4, H, W): a picture's colours and its opacity, which is 1 where it has no transparency."""
    with _reading(file):
        values = decode(file, _CUT_OUT_SIDE).values.transpose(2, 0, 1)
        require_known_range(values, None)
        planes = to_unit_range(values)
        colour, alpha = (
            (planes, torch.ones_like(planes[:1]))
            if len(planes) % 2
            else planes.split(len(planes) - 1)
        )
        if not alpha.any():
            raise InputError("It is wholly transparent. Save it with something to see.")
    return torch.cat([colour.expand(3, -1, -1), alpha])


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file} cannot be used. {error}") from error


@lru_cache(maxsize=16)
def _listing(folder: Path) -> Listing:
    return list_images(folder)
