"""Find the annotation file of each image, where every image has its own."""

from collections.abc import Collection
from pathlib import Path

from gapsight.core.errors import InputError
from gapsight.data.listing import Listing, files_below, folded, name_of, some_of
from gapsight.data.names import ImageNames


def find_sidecars(
    place: Path, suffix: str, images: Listing, others: Collection[str] = ()
) -> tuple[list[Path | None], tuple[str, ...]]:
    """A file or None for each image, and a note on the files that fit none, `others` apart."""
    if not place.exists():
        raise InputError(f"{place} does not exist. Name the folder of the {suffix} files.")
    root, below = (place, files_below(place)) if place.is_dir() else (place.parent, [place])
    files = sorted(file for file in below if file.suffix.lower() == suffix)
    names = [str(file.relative_to(root).with_suffix("")) for file in files]
    rows = ImageNames(images.images, images.root).match(names, list(map(str, files)))
    found: list[Path | None] = [None] * len(images.images)
    spare = []
    for file, row in zip(files, rows, strict=True):
        if row is None:
            spare += [file.relative_to(root)] * (folded(file.name) not in others)
        elif found[row]:
            raise InputError(
                f"Both {found[row]} and {file} fit {name_of(images.images[row])}. "
                "Name the folder that holds the right one."
            )
        else:
            found[row] = file
    if not any(found):
        image = images.images[0]
        raise InputError(
            f"No {suffix} file in {place} matches an image. Each has its image's path: for "
            f"{name_of(image)}, that is {root / image.with_suffix(suffix)}."
        )
    is_told = spare and not images.is_part
    return found, (f"These annotations have no image: {some_of(spare)}.",) if is_told else ()


def line_fields(line: str) -> list[str]:
    """Commas are decimal marks where something else parts the numbers."""
    fields = [field.strip(',"') for field in line.replace(";", " ").split()]
    if len(fields) < 5:
        fields = [field.strip('"') for field in line.replace(";", " ").replace(",", " ").split()]
    return [field.replace(",", ".") for field in fields if field]
