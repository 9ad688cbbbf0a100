"""Match a detector's boxes to an image's annotations, as the data sets' own evaluators do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gapsight.core.errors import InputError
from gapsight.core.sample import Sample
from gapsight.models.labels import Labels

NONE = -1
"""In place of a class or an object."""

_Floats = NDArray[np.float64]
_Numbers = NDArray[np.int64]
_Flags = NDArray[np.bool_]


def class_of(labels: Labels, name: str | None) -> int:
    """The model's class for an annotation's label, or NONE."""
    try:
        return NONE if name is None else labels.find_one(name)
    except InputError:
        return NONE


@dataclass(frozen=True)
class Matches:
    """Of D detections and G annotations, at each of T overlaps."""

    objects: _Numbers
    """(T, D): the counted object that a detection found, or NONE."""
    ignored: _Flags
    """(T, D): whether a detection is neither right nor wrong."""
    counted: _Flags
    """(G,): the objects that should have been found."""

    @property
    def false(self) -> _Flags:
        """(T, D): the false positives."""
        false: _Flags = (self.objects == NONE) & ~self.ignored
        return false

    @property
    def found(self) -> _Flags:
        """(T, G): the objects that were found."""
        found: _Flags = (self.objects[:, :, None] == np.arange(len(self.counted))).any(1)
        return found


@dataclass(frozen=True)
class Truth:
    """The G annotations of a sample, in its order. Replace `boxes` if the image was moved."""

    boxes: _Floats
    """(G, 4): left, top, right and bottom, in the sample's pixels."""
    classes: _Numbers
    """The model's class for each, or NONE if it has no such class."""
    resembles: _Numbers
    ignore: NDArray[np.str_]
    """`Annotation.ignore`, or the empty text."""
    least_height: float = 0

    @classmethod
    def of(cls, sample: Sample, labels: Labels) -> Self:
        objects = sample.objects
        names = {name for one in objects for name in (one.label, one.resembles)}
        numbers = {name: class_of(labels, name) for name in names}
        return cls(
            np.array([one.box for one in objects], np.float64).reshape(-1, 4),
            np.array([numbers[one.label] for one in objects], np.int64),
            np.array([numbers[one.resembles] for one in objects], np.int64),
            np.array([one.ignore or "" for one in objects], np.str_),
            sample.least_height,
        )

    @property
    def counted(self) -> _Flags:
        """The objects that the model should find."""
        counted: _Flags = (self.classes != NONE) & (self.ignore == "")
        return counted

    def match(
        self,
        boxes: ArrayLike,
        classes: ArrayLike,
        overlaps: Sequence[float] = (0.5,),
        areas: tuple[float, float] = (0, np.inf),
    ) -> Matches:
        """Match (D, 4) detections, the surest first, at each least intersection over union.

        Each takes the free object of its class that it overlaps most, as in pycocotools. Objects
        outside `areas` are excluded, and so are detections outside it that find nothing.
        """
        boxes, classes = np.asarray(boxes, np.float64).reshape(-1, 4), np.asarray(classes)[:, None]
        least = np.asarray(overlaps, np.float64)[:, None]
        counted = self.counted & _within(self.boxes, areas)
        is_zone = np.isin(self.ignore, ("crowd", "dont_care"))
        is_difficult = self.ignore == "difficult"
        own = (classes == self.classes) & (classes != NONE)
        akin = (classes == self.resembles) & (classes != NONE) | (self.ignore == "dont_care")
        shared = np.where(own | akin, _overlaps(boxes, self.boxes, is_zone), 0)
        too_low = boxes[:, 3] - boxes[:, 1] < self.least_height

        objects = np.full((len(least), len(boxes)), NONE)
        ignored = np.zeros(objects.shape, bool)
        free = np.ones((len(least), len(self.boxes)), bool)
        steps = np.arange(len(least))
        near = np.flatnonzero((shared >= least.min()).any(1))
        # In KITTI, a box that is too low gets an object only if no other box wants it.
        for row in near[np.argsort(too_low[near], kind="stable")]:
            enough = shared[row] >= least
            # In Pascal VOC, a detection belongs to the object that it overlaps most.
            if is_difficult[nearest := np.where(is_zone, 0, shared[row]).argmax()]:
                ignored[:, row] = enough[:, nearest]
            offered = free & enough & ~is_difficult & ~ignored[:, row, None]
            scoring = counted & own[row]
            ranks = np.where(offered, shared[row] + scoring, 0)
            best = ranks.shape[1] - 1 - ranks[:, ::-1].argmax(1)  # The last of equals, as in COCO.
            took = offered.any(1)
            objects[:, row] = np.where(took & scoring[best], best, NONE)
            ignored[:, row] |= took & ~scoring[best]
            free[steps, best] &= ~(took & ~is_zone[best] & (own[row] | ~counted)[best])
        ignored |= (objects == NONE) & (too_low | ~_within(boxes, areas))
        return Matches(objects, ignored, counted)


def _area(boxes: _Floats) -> _Floats:
    area: _Floats = (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)
    return area


def _within(boxes: _Floats, areas: tuple[float, float]) -> _Flags:
    area = _area(boxes)
    return (areas[0] <= area) & (area <= areas[1])


def _overlaps(boxes: _Floats, others: _Floats, is_zone: _Flags) -> _Floats:
    """(D, G) intersections: over the union, or for a zone over the detection alone."""
    starts = np.maximum(boxes[:, None, :2], others[:, :2])
    ends = np.minimum(boxes[:, None, 2:], others[:, 2:])
    shared, own = _area(np.concatenate([starts, ends], -1)), _area(boxes)[:, None]
    whole = np.where(is_zone, own, own + _area(others) - shared)
    overlap: _Floats = shared / whole.clip(1e-12)
    return overlap
