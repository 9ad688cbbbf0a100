"""Score a detector's boxes against the annotations, or against its boxes in the unchanged image."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gapsight.checks.sweep.average_precision import AREAS, MOST_PER_CLASS, OVERLAPS
from gapsight.checks.sweep.outcomes import BITS, Counted
from gapsight.checks.sweep.scoring import Count, LeftOut, Score, Scored, Scorer, Seen
from gapsight.core.sample import Sample
from gapsight.data.reduction import Array
from gapsight.expectations import Unchanged
from gapsight.expectations.places import (
    area,
    centres,
    clipped,
    contains,
    moved_boxes,
    moved_points,
    overlap_of,
)
from gapsight.expectations.truth import NONE, Truth
from gapsight.expectations.unusable_boxes import refuse_unusable
from gapsight.models import Model
from gapsight.models.detections import Candidates

# An object with less than this share of its box still in view may rightly be lost.
_LEAST_IN_VIEW = 0.8
_SIDES = [[0, 1, 2, 1], [2, 3, 0, 3], [0, 3, 0, 1], [2, 1, 2, 3]]


@dataclass(frozen=True)
class _Boxes:
    """A detector's reported boxes in the sample's pixels, the surest first."""

    boxes: Tensor
    classes: Tensor
    scores: Tensor

    @classmethod
    def of(cls, model: Model, sample: Sample, output: Tensor, least: float) -> Self:
        found = Candidates.of(output.cpu())
        refuse_unusable(found.boxes[found.reported & (found.scores >= least)])
        rows = found.logits.argsort(descending=True, stable=True)
        rows = rows[(found.reported & (found.classes >= 0))[rows]]
        frame = torch.tensor(model.preprocessing.frame(sample.size), dtype=torch.float64)
        boxes = frame[:2].repeat(2) + found.boxes[rows] * (frame[2:] - frame[:2]).repeat(2)
        if model.preprocessing.letterbox:  # As such detectors' own post-processing does.
            boxes = clipped(boxes, _photo(sample))
        return cls(boxes, found.classes[rows], found.scores[rows])

    def where(self, kept: Tensor) -> Self:
        return type(self)(self.boxes[kept], self.classes[kept], self.scores[kept])


class Objects(Scorer):
    classes: tuple[int, ...] | None
    """Those that are scored; None for all."""
    score: float
    """From which a box counts for recall and precision. mAP takes every box."""

    @property
    def counted(self) -> Counted:
        return "objects"

    def for_image(self, model: Model, unchanged: Unchanged) -> Score:
        sample = unchanged.sample
        if self.labelled and not sample.annotated:
            raise LeftOut("There are no usable annotations.")
        if self.labelled:
            truth = Truth.of(sample, model.labels)
        else:
            found = self._boxes(model, sample, unchanged.output)
            found = found.where(found.scores >= self.score)
            count = len(found.boxes)
            truth = Truth(
                found.boxes.numpy(), found.classes.numpy(), np.full(count, NONE), np.full(count, "")
            )
        if self.classes is not None:
            scored = np.isin(truth.classes, self.classes)
            truth = replace(truth, classes=np.where(scored, truth.classes, NONE))

        def score(output: Tensor, motion: Tensor | None) -> Scored:
            found, there = self._boxes(model, sample, output), truth
            if motion is not None:
                found = _in_view(found, sample, motion.cpu().double())
                there = _moved(truth, found, sample, motion.cpu().double())
            return self._scored(model, sample, there, found)

        return score

    def _boxes(self, model: Model, sample: Sample, output: Tensor) -> _Boxes:
        found = _Boxes.of(model, sample, output, self.score)
        kept = torch.zeros(len(found.classes), dtype=torch.bool)
        for number in found.classes.unique().tolist():
            if self.classes is None or number in self.classes:
                kept[(found.classes == number).nonzero()[:MOST_PER_CLASS, 0]] = True
        return found.where(kept)

    def _scored(self, model: Model, sample: Sample, truth: Truth, found: _Boxes) -> Scored:
        classes, scores = found.classes.numpy(), found.scores.numpy()
        # Sizes are those in the file, whose copy may be reduced.
        shrunk = np.prod(sample.size) / np.prod(sample.full_size or sample.size)
        by_size = [
            truth.match(found.boxes.numpy(), classes, OVERLAPS, (low * shrunk, high * shrunk))
            for low, high in AREAS
        ]
        bits = [BITS @ (one.objects != NONE) for one in by_size]
        table = np.column_stack([scores, *bits, *(BITS @ one.ignored for one in by_size)])
        sure, counts, boxes = scores >= self.score, [], {}
        for number in np.union1d(classes, truth.classes[truth.counted]).tolist():
            name, own = model.labels.spelling(number), classes == number
            boxes[name] = table[own]
            for size, matches in enumerate(by_size):
                total = int((matches.counted & (truth.classes == number)).sum())
                said = own & sure & ~matches.ignored[0]
                if total or said.any():
                    right = int((matches.objects[0, said] != NONE).sum())
                    counts.append(Count(name, right, total, int(said.sum()), size))
        return Scored(counts, self._seen(model, truth, by_size[0].objects[0], scores), boxes)

    def _seen(self, model: Model, truth: Truth, objects: Array, scores: Array) -> dict[int, Seen]:
        finders, seen = dict(zip(objects.tolist(), scores.tolist(), strict=True)), {}
        for number in np.flatnonzero(truth.counted).tolist():
            name, score = model.labels.name(int(truth.classes[number])), finders.get(number, 0)
            held, box = score >= self.score, tuple(truth.boxes[number].tolist())
            text = f"{name} ({score:.2f})" if score >= 0.005 else "not found"
            seen[number] = Seen(name, held, text, score, box)
        return seen


def _photo(sample: Sample) -> Tensor:
    return torch.tensor([0, 0, *sample.size[::-1]], dtype=torch.float64)


def _in_view(found: _Boxes, sample: Sample, motion: Tensor) -> _Boxes:
    """Without what was found in the mirror image that fills the rest of a moved picture."""
    photo = _photo(sample)
    found = replace(found, boxes=clipped(found.boxes, clipped(moved_boxes(photo, motion), photo)))
    sources = moved_points(centres(found.boxes), torch.linalg.inv(motion))
    return found.where(contains(photo, sources) & (area(found.boxes) > 0))


def _moved(truth: Truth, found: _Boxes, sample: Sample, motion: Tensor) -> Truth:
    """Where the objects are now.

    A box does not tell the box of its turned object, which lies within the turned box and meets
    each of its sides. Of all such boxes, each object gets the one that suits a detection best.
    """
    boxes, photo = torch.from_numpy(truth.boxes), _photo(sample)
    widest = moved_boxes(boxes, motion)
    gone = area(clipped(widest, photo)) < _LEAST_IN_VIEW * area(widest)
    fitted = clipped(widest, photo)
    if len(found.boxes) and len(boxes):
        sides = moved_points(boxes[:, _SIDES].view(-1, 4, 2, 2), motion)
        narrowest = torch.cat([sides.amax(2).amin(1), sides.amin(2).amax(1)], 1)
        least, most = widest.minimum(narrowest), widest.maximum(narrowest)
        choices = clipped(found.boxes[:, None].clamp(least, most), photo)
        own = found.classes[:, None] == torch.from_numpy(truth.classes)
        fit = overlap_of(found.boxes[:, None], choices) * own
        best, rows = (fit * (fit >= OVERLAPS[0]) * found.scores[:, None]).max(0)
        suited = (best > 0) & torch.from_numpy(truth.counted)
        fitted[suited] = choices[rows, torch.arange(len(boxes))][suited]
    ignore = np.where(gone.numpy() & truth.counted, "crowd", truth.ignore)
    return replace(truth, boxes=fitted.numpy(), ignore=ignore)
