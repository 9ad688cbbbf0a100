"""Read one image as the model should see it."""

from dataclasses import replace
from pathlib import Path

from PIL import Image

from gapsight.core.rounding import round_to_levels
from gapsight.core.sample import Sample
from gapsight.data.decode import Decoded, decode
from gapsight.data.reduction import Array, reduced_size, reduction_note, shrink
from gapsight.data.values import (
    ValueRange,
    flatness_notes,
    levels_of,
    require_known_range,
    to_unit_range,
)

ImageSource = Path | Image.Image | Array
"""A file, a Pillow image or (H, W, C) values."""


def read_image(
    source: ImageSource,
    sample_id: str,
    input_side: int | None = None,
    value_range: ValueRange | None = None,
) -> Sample:
    """A sample of the image alone. Raises `InputError` if it cannot be read."""
    if isinstance(source, Path | Image.Image):
        decoded = decode(source, input_side)
    else:
        size = reduced_size(source.shape[:2], input_side)
        decoded = Decoded(shrink(source, size) if size else source, source.shape[:2])
    values, notes = decoded.values.transpose(2, 0, 1), list(decoded.notes)
    colour, alpha = (values, None) if len(values) % 2 else (values[:-1], values[-1])
    require_known_range(colour, value_range)
    image, levels = to_unit_range(colour, value_range), levels_of(colour)
    if colour.dtype.kind == "f" and isinstance(source, Path):
        levels = 65535
    if alpha is not None and (opacity := to_unit_range(alpha)).min() < 1:
        image = round_to_levels(image * opacity + (1 - opacity), levels)
        notes.append("The image is partly transparent, and was laid over white.")
    notes += flatness_notes(image[None], colour[None]).values()
    sample = Sample(sample_id, image, sample_id, levels=levels)
    if sample.size != decoded.full_size:
        notes.append(reduction_note(decoded.full_size, sample.size))
        sample = replace(sample, full_size=decoded.full_size)
    if colour.dtype.kind == "f" and (sample.full_size or isinstance(source, Path)):
        image = round_to_levels(image, levels)
    return replace(sample, image=image, notes=tuple(notes))
