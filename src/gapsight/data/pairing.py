"""Find each image's mask file."""

from collections.abc import Sequence
from pathlib import Path, PurePath

from gapsight.core.errors import InputError
from gapsight.data.listing import Listing, folded, list_images, name_of


def pair_masks(images: Listing, place: Path) -> list[Path | None]:
    """For each image, the mask at `place` with the same relative path, less suffix."""
    masks = list_images(place, masks=True)
    candidates = masks.images
    if masks.root.resolve() == images.root.resolve():
        own = set(images.images)
        candidates = tuple(mask for mask in candidates if mask not in own)
    index = _index(candidates)
    # The masks of "photos/cat/*.jpg" may lie in "cat" below the mask folder.
    folders = images.root.parts[1:]
    for depth in range(len(folders) + 1):
        above = PurePath(*folders[len(folders) - depth :])
        found = [_look_up(above / image, index) for image in images.images]
        if any(found):
            return [masks.root / mask if mask else None for mask in found]
    if place.is_file():
        return [place] * len(images.images)
    image = images.images[0]
    raise InputError(
        f"No mask in {place} matches an image. A mask has its image's path, with any suffix: for "
        f"{name_of(image)}, save {masks.root / image.with_suffix('.png')}. "
        + (f"It holds names like {name_of(candidates[0])}." if candidates else "")
    )


def _index(masks: Sequence[PurePath]) -> dict[str, list[PurePath]]:
    index: dict[str, list[PurePath]] = {}
    for mask in masks:
        index.setdefault(folded(mask.with_suffix("").as_posix()), []).append(mask)
    return index


def _look_up(image: PurePath, index: dict[str, list[PurePath]]) -> PurePath | None:
    # "a.jpg.png" belongs to "a.jpg" more surely than "a.png" does.
    names = (image.as_posix(), image.with_suffix("").as_posix())
    masks = next((index[folded(name)] for name in names if folded(name) in index), [])
    return max(
        masks,
        key=lambda mask: (
            mask.with_suffix("").as_posix() in names,
            mask.suffix == image.suffix,
            mask.suffix.lower() == ".png",
        ),
        default=None,
    )
