"""The demo: a suite on three photos that ship with scikit-image, left behind as a template."""

import io
from importlib.resources import files
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from gapsight.core.files import write_atomically
from gapsight.core.output_folder import guard_output

SUITE_FILE = "suite.yaml"

_INPUT_FOLDERS = ("photos", "masks")
_MASKS = ("colour", "subject")


def lay_out(folder: Path) -> Path | None:
    """Write the demo's suite, photos and masks into `folder`, and overwrite nothing.

    A suite file that differs from the demo's is renamed. Its new path is returned.
    """
    images = _images(folder)
    _guard(folder, images)
    for path, image in images.items():
        if not path.exists():
            stream = io.BytesIO()
            image.save(stream, "PNG")
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, stream.getvalue())

    suite, text = folder / SUITE_FILE, (files(__name__) / SUITE_FILE).read_bytes()
    kept = None
    if suite.exists() and suite.read_bytes() != text:
        names = (suite.with_suffix(f".kept-{number}.yaml") for number in count(1))
        kept = suite.rename(next(name for name in names if not name.exists()))
    write_atomically(suite, text)
    return kept


def _images(folder: Path) -> dict[Path, Image.Image]:
    # Each photo's folder is its label.
    photos = {
        "cat/cat.png": data.chelsea(),
        "espresso/coffee.png": data.coffee(),
        "vehicle/motorcycle.png": data.stereo_motorcycle()[0],
    }
    images = {folder / "photos" / name: Image.fromarray(photo) for name, photo in photos.items()}
    for mask in _MASKS:
        for name in photos:
            stored = (files(__name__) / "masks" / mask / Path(name).name).read_bytes()
            images[folder / "masks" / mask / name] = Image.open(io.BytesIO(stored))
    return images


def _guard(folder: Path, images: dict[Path, Image.Image]) -> None:
    files = [
        path.relative_to(folder)
        for name in _INPUT_FOLDERS
        for path in (folder / name).rglob("*")
        if not (path.is_dir() or path.name.startswith(".") or path.name == "Thumbs.db")
    ]
    guard_output(folder, files, is_ours=lambda path: path in images and _holds(path, images[path]))


def _holds(path: Path, image: Image.Image) -> bool:
    try:
        with Image.open(path) as found:
            return np.array_equal(np.asarray(found), np.asarray(image))
    except OSError:
        return False
