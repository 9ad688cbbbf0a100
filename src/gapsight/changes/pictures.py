"""Folders of pictures that changes draw from."""

from functools import lru_cache
from pathlib import Path

from torch import Tensor

from gapsight.changes.planes import Size, resized, scaled
from gapsight.core.errors import InputError, at_field
from gapsight.data.images import read_image
from gapsight.data.listing import Listing, list_images, name_of


def check_folder(folder: Path) -> None:
    """Read the folder afresh, and refuse it unless every picture in it can be read."""
    _listing.cache_clear()
    picture.cache_clear()
    with at_field("folder"):
        for index in range(count(folder)):
            picture(folder, index, (8, 8))


def count(folder: Path) -> int:
    return len(_listing(folder).images)


def name(folder: Path, index: Tensor) -> str:
    return name_of(_listing(folder).images[int(index)])


@lru_cache(maxsize=64)
def picture(folder: Path, index: int, size: Size) -> Tensor:
    """(3, H, W): a picture scaled to cover `size`, and cut to it about the centre."""
    listing = _listing(folder)
    file = listing.root / listing.images[index]
    try:
        image = read_image(file, file.name, input_side=max(size)).image
    except InputError as error:
        raise InputError(f"{file} cannot be used. {error}") from error
    _, height, width = image.shape
    rows, columns = scaled(size, min(height / size[0], width / size[1]))
    top, left = (height - rows) // 2, (width - columns) // 2
    cut = image[None, :, top : top + rows, left : left + columns]
    return resized(cut, size)[0].expand(3, -1, -1)


@lru_cache(maxsize=16)
def _listing(folder: Path) -> Listing:
    return list_images(folder)
