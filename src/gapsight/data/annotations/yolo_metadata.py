"""What a YOLO data set says of itself: its class names, its key points, its labels' folder."""

import re
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeGuard

import yaml

from gapsight.core.errors import InputError, one_line
from gapsight.core.text import read_text, tidied
from gapsight.data.listing import files_below, folded

_YAML_FILES = ("data.yaml", "data.yml", "dataset.yaml")
NAME_FILES = ("classes.txt", "obj.names", "classes.names", *_YAML_FILES)
_MOST_BYTES = 10**6
_DEEPEST = 50

Classes = dict[int, str]


def is_yaml(file: object) -> TypeGuard[Path]:
    return isinstance(file, Path) and file.suffix.lower() in (".yaml", ".yml")


def near(place: Path, names: tuple[str, ...] = NAME_FILES) -> Path | None:
    """The nearest file of one of these names, in `place` or the two folders above it."""
    for folder in (place, *place.parents[:2]):
        there = {file.name.lower(): file for file in folder.glob("*")}
        if found := next((there[name] for name in names if name in there), None):
            return found
    return None


def labels_folder(file: Path, images: Path) -> Path:
    """Where the labels of a data.yaml lie: as the images do, with 'labels' for 'images'."""
    yaml_content(file)
    mirrored = [_mirrored(images)] if "images" in images.parts else []
    for folder in (*mirrored, images, file.parent / "labels"):
        there = files_below(folder) if folder.is_dir() else []
        if any(
            one.suffix.lower() == ".txt" and folded(one.name) not in NAME_FILES for one in there
        ):
            return folder
    raise InputError(
        f"{file} describes a data set, and there are no .txt labels in "
        f"{(*mirrored, file.parent / 'labels')[0]} or among the images. Name their folder here, "
        "and this file under 'class_names'."
    )


def label_file(image: Path) -> Path | None:
    """Where YOLO looks for an image's labels, or else beside the image."""
    files = (folder / f"{image.stem}.txt" for folder in (_mirrored(image.parent), image.parent))
    return next((file for file in files if file.is_file()), None)


def _mirrored(folder: Path) -> Path:
    parts = list(folder.parts[::-1])
    if "images" in parts:
        parts[parts.index("images")] = "labels"
    return Path(*parts[::-1])


def key_points(stated: Path | None, place: Path) -> tuple[Path, int, int] | None:
    """The file that declares `kpt_shape`, how many key points, and how many numbers for each."""
    file, shape = stated or near(place, _YAML_FILES), None
    with suppress(InputError):  # If the names come from it, that is said there.
        shape = file and yaml_content(file).get("kpt_shape")
    if not file or not shape:
        return None
    numbers = " ".join(one if isinstance(one, str) else "?" for one in shape)
    if not isinstance(shape, list) or not re.fullmatch("[0-9]{1,6} [23]", numbers):
        raise InputError(f"{file}: Write 'kpt_shape' as [key points, 2 or 3], such as [17, 3].")
    return file, int(shape[0]), int(shape[1])


def classes_of(stated: Path | tuple[str, ...] | None) -> Classes:
    return _read_names(stated) if isinstance(stated, Path) else dict(enumerate(stated or ()))


def _read_names(file: Path) -> Classes:
    if not is_yaml(file):
        lines = read_text(file, _MOST_BYTES).split("\n")
        return dict(enumerate(tidied(line) for line in lines if line.strip()))
    names = yaml_content(file).get("names")
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        re.fullmatch("[0-9]{1,9}", number) and isinstance(name, str)
        for number, name in names.items()
    ):
        raise InputError(f"{file} lists no class names. Write them as 'names: [person, car]'.")
    return {int(number): tidied(name) for number, name in names.items()}


def yaml_content(file: Path) -> dict[str, Any]:
    text = read_text(file, _MOST_BYTES)
    if max(accumulate((c in "[{") - (c in "]}") for c in text), default=0) > _DEEPEST:
        raise InputError(f"{file} nests lists over {_DEEPEST} deep. Check its brackets.")
    try:  # This loader leaves every value as text, so a class called "no" keeps its name.
        content: Any = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{file}, line {mark.line + 1}" if mark else file
        raise InputError(f"{place}: This is not YAML ({one_line(error)}). Correct it.") from None
    return content if isinstance(content, dict) else {}
