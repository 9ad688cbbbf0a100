"""Turn an object's outline into pixels."""

import io
import warnings

import numpy as np
from PIL import Image
from pycocotools import mask as coco_masks

from gapsight.core.errors import InputError
from gapsight.data.annotations.shapes import Shape
from gapsight.data.faults import raise_if_passing
from gapsight.data.reduction import Array, Size

_LONGEST_OUTLINE = 20_000_000  # Pixels. Pycocotools takes 80 bytes for each, and never checks.


def require_drawable(shape: Shape, frame: Size, scale: Array) -> None:
    """Refuse an outline that `draw` would fail on."""
    edges = (np.abs(np.roll(one, 1, 0) - one) * scale for one in shape.polygons)
    if any(edge.max(1).sum() > _LONGEST_OUTLINE for edge in edges):
        raise InputError(f"A polygon of '{shape.label}' lies far outside the image. Correct it.")
    if shape.runs is not None:
        _run_lengths(shape.runs, frame)
    for _, _, png in shape.patches:
        _patch(png, frame)


def draw(shape: Shape, frame: Size, scale: Array) -> Array:
    """A boolean plane of `frame`. Polygons are multiplied by `scale`, across and down."""
    if shape.runs is not None:
        lengths = _run_lengths(shape.runs, frame)
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(frame, order="F")
    plane = np.zeros(frame, bool)
    if shape.polygons:
        outlines = [(one * scale).ravel().tolist() for one in shape.polygons]
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            plane |= (
                coco_masks.decode(coco_masks.merge(coco_masks.frPyObjects(outlines, *frame))) > 0
            )
    for left, top, png in shape.patches:
        patch = _patch(png, frame)[max(0, -top) :, max(0, -left) :]
        window = plane[max(0, top) :, max(0, left) :][: patch.shape[0], : patch.shape[1]]
        window |= patch[: window.shape[0], : window.shape[1]]
    return plane


def _run_lengths(runs: str | Array, frame: Size) -> Array:
    """Checked here, since pycocotools leaves stray memory in the mask where runs fall short."""
    lengths = _unpacked(runs) if isinstance(runs, str) else runs.tolist()
    if min(lengths, default=0) < 0 or sum(lengths) != frame[0] * frame[1]:
        raise InputError("An object's run lengths do not add up to its image. Export it again.")
    return np.array(lengths, np.int64)


def _unpacked(text: str) -> list[int]:
    """Five bits a character, lowest first. From the fourth on, each is a difference."""
    lengths: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - 48
        if not 0 <= bits < 64 or shift > 32:
            return []
        value |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            value -= 1 << shift if bits & 16 else 0
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths


def _patch(png: bytes, frame: Size) -> Array:
    try:
        image = Image.open(io.BytesIO(png), formats=["PNG"])
        if image.height <= 2 * frame[0] and image.width <= 2 * frame[1]:
            return np.asarray(image.convert("L")) > 0
    except Exception as error:  # Decoders raise nearly every type for a damaged file.
        raise_if_passing(error)
        raise InputError("An object's mask is damaged. Draw it again.") from None
    raise InputError("An object's mask is larger than its image. Draw it again.")
