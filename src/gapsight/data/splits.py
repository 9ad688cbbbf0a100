"""The images of one split: as a YOLO data.yaml names them, or as a list of names does."""

import os
from dataclasses import replace
from pathlib import Path, PurePath

from gapsight.core.errors import InputError, at_field, suggest
from gapsight.core.files import resolve_path
from gapsight.core.text import read_text, tidied
from gapsight.data.annotations.yolo_metadata import yaml_content
from gapsight.data.listing import Listing, list_images, name_of, normal, some_of
from gapsight.data.names import ImageNames
from gapsight.data.options import Options

MOST_LIST_BYTES = 500 * 10**6

_NO_SPLITS = ("path", "names", "nc", "kpt_shape", "flip_idx", "channels", "download", "roboflow")
_LISTS = ("ImageSets/Main", "ImageSets")


def yolo_split(file: Path, split: str | Path | None) -> Listing:
    """Its `download` script is never run."""
    with at_field("images"):
        content = yaml_content(file)
        splits = {k: v for k, v in content.items() if v and v != "null" and k not in _NO_SPLITS}
        if not splits.keys() & {"train", "val", "test"}:
            raise InputError(
                f"{file} is no YOLO data.yaml: it names no 'train', 'val' or 'test' images. Name "
                "a folder of images here."
            )
    if (name := str(split or "val")) not in splits:
        raise InputError(
            f"{file} has no split '{name}'. Set 'split'. {suggest(name, splits)}", ("split",)
        )
    entries = splits[name] if isinstance(splits[name], list) else [splits[name]]
    folders, images, notes = [], [], []
    with at_field("images"):
        for entry in entries:
            place = _located(str(entry), file, content.get("path"), name)
            if place.suffix.lower() == ".txt" and place.is_file():
                found, absent = _listed_files(place, file.parent)
                folders += [image.parent for image in found]
                notes += _absent(place, absent)
            else:
                listing = list_images(place)
                found = [listing.root / image for image in listing.images]
                folders.append(listing.root)
            images += found
    root = Path(os.path.commonpath(set(folders)))
    inside = sorted({image.relative_to(root).parts for image in images})
    return Listing(
        root, tuple(PurePath(*parts) for parts in inside), described_by=file, notes=tuple(notes)
    )


def listed_split(listing: Listing, options: Options) -> Listing:
    """The images that the list of `split` names. Pascal VOC and KITTI keep theirs in ImageSets."""
    if options.split is None:
        return listing
    with at_field("split"):
        file = _list_file(options.split, options.voc or options.kitti or listing.root)
        lines = _lines(file)
        places = [f"{file}, line {line}" for line in lines]
        rows = ImageNames(listing.images, listing.root).match(list(lines.values()), places)
        if not (kept := sorted({row for row in rows if row is not None})):
            raise InputError(
                f"{file} names none of the images, which have names like "
                f"{name_of(listing.images[0])}. Write one name on each line."
            )
    absent = [name for name, row in zip(lines.values(), rows, strict=True) if row is None]
    return replace(
        listing,
        images=tuple(listing.images[row] for row in kept),
        skipped=tuple(one for one in listing.skipped if listing.root / one != file),
        notes=(*listing.notes, *_absent(file, absent)),
        is_part=True,
    )


def _list_file(split: str | Path, near: Path) -> Path:
    if isinstance(split, Path):
        return split
    folders = [above / lists for above in (near, *near.parents[:2]) for lists in _LISTS]
    known = {file.stem: file for one in reversed(folders) for file in sorted(one.glob("*.txt"))}
    if not known:
        raise InputError(
            f"There is no folder ImageSets in or above {near} to hold {split}.txt. Give the path "
            "of a text file that lists the images."
        )
    if split not in known:
        raise InputError(f"There is no split '{split}'. {suggest(split, known)}")
    return known[split]


def _located(entry: str, file: Path, stated_root: object, split: str) -> Path:
    """Its `path` is often another machine's, and Roboflow writes one ../ too many."""
    roots = [file.parent]
    if isinstance(stated_root, str) and stated_root.strip():
        roots[:0] = (resolve_path(stated_root, base) for base in (file.parent, file.parent.parent))
    entries = entry, entry.replace("\\", "/").removeprefix("../")
    places = [normal(resolve_path(one, root)) for root in roots for one in entries]
    if found := next((place for place in places if os.access(place, os.F_OK)), None):
        return found
    raise InputError(
        f"{file}: The images of '{split}' should be at {places[0]}, which does not exist. Correct "
        f"its 'path' or '{split}'."
    )


def _listed_files(file: Path, root: Path) -> tuple[list[Path], list[str]]:
    """The images that a list of paths names, and the names that are not there."""
    found, absent = [], []
    for name in _lines(file).values():
        places = (normal(resolve_path(name, base)) for base in (file.parent, root))
        if image := next(filter(os.path.isfile, places), None):
            found.append(image)
        else:
            absent.append(name)
    if not found:
        raise InputError(
            f"{file} names no image that exists{f', such as {absent[0]:.200}' if absent else ''}. "
            "Write their paths from that file's folder, one on each line."
        )
    return found, absent


def _lines(file: Path) -> dict[int, str]:
    lines = enumerate(map(tidied, read_text(file, MOST_LIST_BYTES).split("\n")), 1)
    return {number: line.strip('"') for number, line in lines if line.strip('"')}


def _absent(file: Path, names: list[str]) -> list[str]:
    return [f"{file.name} names images that are not there: {some_of(names)}."] if names else []
