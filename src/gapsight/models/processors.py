"""A differentiable copy of a Hugging Face image processor, checked against the processor."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from gapsight.core.streams import stream
from gapsight.models.preprocessing import Preprocessing, Size
from gapsight.models.resampling import FILTERS

_PROBE_SIZE = (150, 221)
# As a share of the input's range. Rounding gives under 0.002; a crop one pixel off, over 0.01.
_MOST_MEAN_ERROR = 0.006


def imitate(processor: Any, real: Callable[[Image.Image], Tensor], channels: int) -> Preprocessing:
    """Processors use the same settings in different ways, so each reading of them is tried."""
    coarse = torch.rand(1, channels, 20, 30, generator=stream("processor"))
    probe = (F.interpolate(coarse, _PROBE_SIZE, mode="bilinear") * 255).round() / 255
    base = replace(_values(processor), channels=channels, real=real)
    base = _as_measured(base, channels)
    wanted = base.exactly(probe, 255)

    def error(copy: Preprocessing) -> float:
        made = copy(probe, 255)
        if made.shape != wanted.shape:
            return math.inf
        return float((made - wanted).abs().mean() / (wanted.max() - wanted.min()))

    best = min(_geometries(processor, base), key=error)
    return best if error(best) < _MOST_MEAN_ERROR else replace(best, faithful=False)


def _as_measured(base: Preprocessing, channels: int) -> Preprocessing:
    """Some processors normalise otherwise than their settings say. Flat images show how."""
    colours = torch.tensor([[0, 0, 0], [255, 255, 255], [51, 102, 204]])[:, :channels] / 255
    flat = colours[:, :, None, None]
    made = base.exactly(flat.expand(-1, -1, *_PROBE_SIZE), 255).flatten(2)
    # Any pixel that is no padding.
    wanted = made[:, :, (made[1] - made[0]).abs().sum(0).argmax()]
    black, white = wanted[:2]
    std = 1 / (white - black)
    measured = replace(base, scale=1, mean=tuple((-black * std).tolist()), std=tuple(std.tolist()))
    for values in (base, measured, replace(measured, bgr=not base.bgr)):
        error = (values.normalise(flat).flatten(1) - wanted).abs().max()
        if error < _MOST_MEAN_ERROR * (white - black).abs().max():
            return values
    return replace(base, faithful_values=False)


def _values(processor: Any) -> Preprocessing:
    def per_channel(name: str) -> tuple[float, ...] | None:
        if not getattr(processor, "do_normalize", False):
            return None
        return tuple(torch.tensor(getattr(processor, name), dtype=torch.float64).view(-1).tolist())

    factor = processor.rescale_factor if getattr(processor, "do_rescale", False) else 1
    names: dict[Any, str] = {int(code): name for name, code in FILTERS.items()}
    resample = getattr(processor, "resample", None)
    resample = getattr(resample, "value", resample)
    return Preprocessing(
        mean=per_channel("image_mean"),
        std=per_channel("image_std"),
        scale=round(255 * factor, 6),
        bgr=bool(getattr(processor, "do_flip_channel_order", False)),
        interpolation=resample if resample in FILTERS else names.get(resample, "bilinear"),
    )


def _geometries(processor: Any, base: Preprocessing) -> Iterator[Preprocessing]:
    size = _sides(processor.size) if getattr(processor, "do_resize", False) else {}
    cropped = getattr(processor, "do_center_crop", False)
    crop = _height_and_width(_sides(processor.crop_size)) if cropped else None
    short = size.get("shortest_edge")
    resize = _height_and_width(size) or short
    readings = [replace(base, resize=resize, longest=size.get("longest_edge"), crop=crop)]
    if short:
        wider = int(short / (getattr(processor, "crop_pct", None) or 0.875))
        readings.append(replace(base, resize=wider, crop=crop or (short, short)))
        readings.append(replace(base, resize=(short, short), crop=crop))
    for reading in readings:
        yield replace(reading, crop_rounds_down=True)


def _sides(size: Any) -> dict[str, int]:
    names = ("height", "width", "shortest_edge", "longest_edge")
    return {name: side for name in names if (side := size.get(name))}


def _height_and_width(sides: dict[str, int]) -> Size | None:
    return (sides["height"], sides["width"]) if "height" in sides else None
