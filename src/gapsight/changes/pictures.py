"""Pictures, and folders of them, that changes draw from."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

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


def name(folder: Path, index: Tensor | int) -> str:
    return name_of(_listing(folder).images[int(index)])


def file_of(folder: Path, index: int) -> Path:
    listing = _listing(folder)
    return listing.root / listing.images[index]


def photo(folder: Path, index: int, side: int) -> Tensor:
    """(C, H, W): a picture, reduced if it is far larger than `side`."""
    file = file_of(folder, index)
    with _reading(file):
        return read_image(file, file.name, input_side=side).image


@lru_cache(maxsize=64)
def picture(folder: Path, index: int, size: Size) -> Tensor:
    return covering(photo(folder, index, max(size)), size)


def covering(image: Tensor, size: Size) -> Tensor:
    """(3, H, W): an image scaled to cover `size`, and cut to it about the centre."""
    _, height, width = image.shape
    rows, columns = scaled(size, min(height / size[0], width / size[1]))
    top, left = (height - rows) // 2, (width - columns) // 2
    cut = image[None, :, top : top + rows, left : left + columns]
    return resized(cut, size)[0].expand(3, -1, -1)


class CutOut(NamedTuple):
    planes: Tensor
    """(4, H, W): its colours and its opacity."""
    full_size: Size
    """That of its file, of which `planes` may be a reduced copy."""

    @classmethod
    def of(cls, planes: Tensor) -> "CutOut":
        return cls(planes, (planes.shape[1], planes.shape[2]))


@lru_cache(maxsize=64)
def cut_out(file: Path) -> CutOut:
    """A picture with its transparency. One that has none is opaque."""
    with _reading(file):
        decoded = decode(file, _CUT_OUT_SIDE)
        require_known_range(decoded.values, None)
        planes = to_unit_range(decoded.values.transpose(2, 0, 1))
        if len(planes) % 2:
            planes = torch.cat([planes, torch.ones_like(planes[:1])])
        if not planes[-1].any():
            raise InputError("It is wholly transparent. Save it with something to see.")
    return CutOut(torch.cat([planes[:-1].expand(3, -1, -1), planes[-1:]]), decoded.full_size)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file} cannot be used. {error}") from error


@lru_cache(maxsize=16)
def _listing(folder: Path) -> Listing:
    return list_images(folder)
