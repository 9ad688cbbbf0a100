"""The named masks of a data set, each fitted to its sample."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from gapsight.core.errors import InputError, at_field, suggest
from gapsight.core.reading import Decision
from gapsight.core.sample import Sample
from gapsight.data.faults import PassingFault
from gapsight.data.mask_encoding import MOST_TRIED, EncodingName, MaskEncoding, decide
from gapsight.data.mask_files import MaskSource
from gapsight.data.options import Options
from gapsight.data.reduction import Array, Size, by_area, in_words

T = TypeVar("T")

Sources = Sequence[MaskSource | None] | Array
"""A mask, or None, for each image."""


class Masks:
    """For each name, a set of masks and the one encoding in which all of them are read."""

    def __init__(self, sources: Mapping[str, Sources], options: Options) -> None:
        self.sources = sources
        self.reading: tuple[Decision, ...] = ()
        self.notes: tuple[str, ...] = ()
        self._encodings: dict[str, MaskEncoding] = {}
        stated: dict[str, EncodingName] = _by_name(
            "mask_encoding", options.mask_encoding, list(sources)
        )
        outside = _by_name("mask_background", options.mask_background, list(sources))
        for name, masks in sources.items():
            if name in outside and stated.get(name, "classes") != "classes":
                message = f"It suits masks of classes, and '{name}' is stated as {stated[name]}."
                raise InputError(f"{message} Remove one.", ("mask_background",))
            with at_field("masks", name):
                encoding, decisions = decide(
                    f"mask '{name}'", _spread(masks), stated.get(name), outside.get(name, ())
                )
            self._encodings[name] = encoding
            self.reading += decisions
            self.notes += _notes(name, encoding)

    def content(self) -> list[object]:
        """For a fingerprint: each encoding but that of plain black and white."""
        plain = MaskEncoding()
        return [(name, asdict(one)) for name, one in self._encodings.items() if one != plain]

    def added_to(self, sample: Sample, row: int) -> Sample:
        """`sample` with each mask that fits it, and a note for each that does not."""
        masks, notes = {}, list(sample.notes)
        for name, encoding in self._encodings.items():
            if (source := self.sources[name][row]) is None:
                notes.append(f"There is no mask '{name}' for this image. Add one.")
                continue
            try:
                full_size = sample.full_size or sample.size
                masks[name] = read_mask(source, full_size, sample.size, encoding)
            except InputError as error:
                file = f" ({source})" if isinstance(source, Path) else ""
                if isinstance(error, PassingFault):
                    raise PassingFault(f"The mask '{name}'{file}: {error}") from None
                notes.append(f"The mask '{name}'{file} was left out. {error}")
        return replace(sample, masks=masks, notes=tuple(notes))


def read_mask(
    source: MaskSource, full_size: Size, size: Size, encoding: MaskEncoding | None = None
) -> Tensor:
    """Float32 weights in [0, 1] of `size`, from a mask that must be of `full_size`."""
    values, white = (encoding or decide("mask", {"the mask": source})[0]).weights(source)
    if values.shape != full_size:
        turned = values.shape == full_size[::-1]
        raise InputError(
            f"It has {in_words(values.shape)} pixels, and its image {in_words(full_size)}. "
            + ("Draw it on the upright image." if turned else "Save it at the image's size.")
        )
    plane = np.array(values, np.float32, order="C") if size == full_size else by_area(values, size)
    return torch.from_numpy(plane).div_(white).clamp_(0, 1)


def _by_name(field: str, given: T | dict[str, T] | None, names: list[str]) -> dict[str, T]:
    if given is None:
        return {}
    if not names:
        raise InputError("This describes 'masks'. Add that field.", (field,))
    if not isinstance(given, dict):
        return dict.fromkeys(names, given)
    for name in given:
        if name not in names:
            raise InputError(f"There is no mask '{name}'. {suggest(name, names)}", (field, name))
    return given


def _spread(masks: Sources) -> dict[str, MaskSource]:
    """Masks from all over the set, whatever `limit` is, so that it never alters their reading."""
    rows: Sequence[int] = range(len(masks))
    if not isinstance(masks, np.ndarray):  # One mask may serve every image.
        rows = list({id(mask): row for row, mask in enumerate(masks) if mask is not None}.values())
    chosen = ((row, masks[row]) for row in rows[:: -(-len(rows) // MOST_TRIED) or 1])
    return {
        str(mask) if isinstance(mask, Path) else f"mask {row}": mask
        for row, mask in chosen
        if mask is not None
    }


def _notes(name: str, encoding: MaskEncoding) -> tuple[str, ...]:
    if encoding.background:
        return (
            f"In the masks '{name}', the lowest value, {encoding.background:g}, is taken for the "
            "background. If it is not, set 'mask_background'.",
        )
    if encoding.look == "classes":
        return (
            f"The masks '{name}' are read as classes: every value but 0 is fully inside. "
            "'mask_encoding: soft' makes grey a weight, and 'mask_background' leaves values out.",
        )
    return ()
