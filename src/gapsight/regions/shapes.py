"""Regions drawn by coordinates: the same on every sample, or given for each by its id."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar

import torch
from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from torch import Tensor

from gapsight.core.errors import InputError, suggest
from gapsight.core.sample import Sample
from gapsight.core.spec import refuse_field
from gapsight.regions.base import MissingRegion, Region

_Shape = TypeVar("_Shape")
_Outline = list[tuple[float, float]]


def _upright(box: tuple[float, ...]) -> tuple[float, ...]:
    if len(box) != 4 or box[0] >= box[2] or box[1] >= box[3]:
        raise InputError("Write [left, top, right, bottom], with right > left and bottom > top.")
    return box


def _ids_as_text(given: Any) -> Any:
    return {str(key): one for key, one in given.items()} if isinstance(given, Mapping) else given


Edges = Annotated[tuple[float, ...], AfterValidator(_upright)]
Points = Annotated[tuple[tuple[float, float], ...], Field(min_length=3)]
PerSample = Annotated[dict[str, _Shape], BeforeValidator(_ids_as_text)]


class _Drawn(Region):
    units: Literal["pixels", "fractions"] = "pixels"
    """Pixels of the full-size upright file, or fractions of its width and height."""

    def _require(self, field: str, shared: object, outlines: list[_Outline]) -> None:
        if not outlines:
            refuse_field((), f"Give '{field}', or 'samples' with an entry for each sample's id.")
        largest = max(value for outline in outlines for point in outline for value in point)
        place = (field if shared else "samples",)
        if self.units == "fractions" and largest > 1:
            refuse_field(place, f"{largest:g} is no fraction. For pixels, remove 'units'.")
        if largest <= 1 and "units" not in self.model_fields_set:
            refuse_field(place, "This covers one pixel at most. Add 'units: fractions'.")

    def _centres(self, sample: Sample) -> tuple[Tensor, Tensor]:
        """The x, (W,), and y, (H, 1), of the pixels' centres, in this region's units."""
        full = (1, 1) if self.units == "fractions" else sample.full_size or sample.size
        y, x = (
            (torch.arange(side, dtype=torch.float64) + 0.5) * whole / side
            for side, whole in zip(sample.size, full, strict=True)
        )
        return x, y[:, None]


def _for_sample(sample: Sample, own: Mapping[str, _Shape], shared: _Shape | None) -> _Shape:
    shape = own.get(sample.id, own.get(sample.stem, shared))
    if shape is None:
        raise MissingRegion(f"The region's 'samples' lack '{sample.id}'. {suggest(sample.id, own)}")
    return shape


class Box(_Drawn):
    """A rectangle, as [left, top, right, bottom]. An entry in `samples` overrides `box`."""

    kind: Literal["box"] = "box"
    box: Edges | None = None
    samples: PerSample[Edges] = {}

    @model_validator(mode="after")
    def _is_given(self) -> Self:
        boxes = [box for box in (self.box, *self.samples.values()) if box]
        self._require("box", self.box, [[(box[2], box[3])] for box in boxes])
        return self

    def mask(self, sample: Sample) -> Tensor:
        left, top, right, bottom = _for_sample(sample, self.samples, self.box)
        x, y = self._centres(sample)
        return ((top <= y) & (y < bottom) & (left <= x) & (x < right)).float()


class Polygon(_Drawn):
    """The inside of the outline through `points`, each [x, y]. `samples` overrides them."""

    kind: Literal["polygon"] = "polygon"
    points: Points | None = None
    samples: PerSample[Points] = {}

    @model_validator(mode="after")
    def _is_given(self) -> Self:
        outlines = [list(points) for points in (self.points, *self.samples.values()) if points]
        self._require("points", self.points, outlines)
        return self

    def mask(self, sample: Sample) -> Tensor:
        points = _for_sample(sample, self.samples, self.points)
        x, y = self._centres(sample)
        # A pixel is inside if an odd number of edges lie to its right.
        inside = torch.zeros(sample.size, dtype=torch.bool)
        for (x0, y0), (x1, y1) in pairwise([*points, points[0]]):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        return inside.float()
