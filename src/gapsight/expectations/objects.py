"""What the expectations of a detector share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from gapsight.core.answer import AnnotatedBox, Detection, Match
from gapsight.core.claim import Assessment, Claim
from gapsight.core.errors import at_field
from gapsight.core.fields import ClassNames, Share
from gapsight.core.sample import Annotation, Sample
from gapsight.data import Data
from gapsight.expectations.base import Expectation
from gapsight.expectations.outlines import overlaps_after
from gapsight.expectations.places import clipped, in_photo, moved_boxes, overlaps
from gapsight.expectations.unusable_boxes import refuse_unusable
from gapsight.models import Model
from gapsight.models.detections import LEAST_SCORE, Candidates

Score = Annotated[Share, Field(ge=LEAST_SCORE, lt=1)]
Overlap = Annotated[Share, Field(gt=0, lt=1)]

FAR = 100.0
"""A loss beyond the log-odds of any score."""

MOST_BOXES_STORED = 100


@dataclass(frozen=True, kw_only=True)
class BoxClaim(Claim):
    """`reference` holds (M, 4) boxes of the unchanged image."""

    accepted: tuple[int, ...] | None
    """The classes that count; None for all."""
    seen: Tensor
    """The part of the input that shows the photo."""
    cropped: tuple[bool, ...] = (False,) * 4
    """Whether the photo goes on past the left, top, right and bottom of that part."""
    motion: Tensor | None = None
    match: Match | None = None
    annotations: tuple[AnnotatedBox, ...] = ()
    already_wrong: str | None = None
    """Why the annotations leave nothing to search for, if so."""

    @property
    def window(self) -> Tensor:
        """The part of the input that shows what was in view before the motion, too."""
        if self.motion is None:
            return self.seen
        return clipped(moved_boxes(self.seen, self.motion), self.seen)

    @property
    def places(self) -> Tensor:
        """Where the reference objects are now, if they filled their boxes or are round."""
        if self.motion is None:
            return clipped(self.reference, self.seen)
        boxes = [moved_boxes(self.reference, self.motion, rounded=r) for r in (False, True)]
        return clipped(torch.cat(boxes), self.window)

    def overlaps(self, boxes: Tensor) -> Tensor:
        """Each box's greatest overlap with any box that a reference object may rightly have now."""
        window = self.window
        boxes = clipped(boxes, window)
        usual = overlaps(boxes, self.places)
        if self.motion is None:
            return usual
        moved = overlaps_after(boxes, self.reference, self.motion, self.seen, window, self.cropped)
        return usual.maximum(moved)

    def counts(self, found: Candidates) -> Tensor:
        return of_classes(found, self.accepted)


def of_classes(found: Candidates, classes: Sequence[int] | None) -> Tensor:
    if classes is None:
        return found.classes >= 0
    return torch.isin(found.classes, found.classes.new_tensor(classes))


class OfDetector(Expectation):
    classes: ClassNames | None = None
    score: Score = 0.5
    """The score from which a box counts as a detection."""

    tasks: ClassVar[tuple[str, ...]] = ("detection",)
    spatial: ClassVar[bool] = True

    def check(self, model: Model, data: Data) -> None:
        super().check(model, data)
        with at_field("classes"):
            model.labels.find_all(self.classes or ())

    def moved(self, claim: Claim, motion: Tensor) -> Claim:
        assert isinstance(claim, BoxClaim)
        return replace(claim, motion=motion)

    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        rows = []
        for row, (output, still) in enumerate(zip(outputs, claims, strict=True)):
            claim = still if motion is None else self.moved(still, motion[row])
            assert isinstance(claim, BoxClaim)
            if output.isfinite().all():
                rows.append(torch.stack(self._assess_one(self._usable(output), claim)))
            else:
                rows.append(output.new_full((3,), torch.nan))
        margin, loss, score = torch.stack(rows).unbind(1)
        return Assessment(margin.detach(), loss, score.detach())

    @abstractmethod
    def _assess_one(self, found: Candidates, claim: BoxClaim) -> tuple[Tensor, Tensor, Tensor]:
        """One image's margin, loss and score."""

    def _group_of(self, model: Model, index: int) -> list[str | int]:
        """The entries of `classes` that name a class. Within them it stays the same object."""
        return [entry for entry in self.classes or () if index in model.labels.find(entry)]

    def _usable(self, output: Tensor) -> Candidates:
        """One image's boxes. An unusable detection would hide a new object, or read as lost."""
        found = Candidates.of(output)
        refuse_unusable(found.boxes[self._detected(found)])
        return found

    def _detected(self, found: Candidates, least: float | None = None) -> Tensor:
        return found.reported & (found.scores >= (self.score if least is None else least))

    def _stored(
        self, model: Model, sample: Sample, found: Candidates, followed: int | None
    ) -> tuple[Detection, ...]:
        rows = surest_first(found, self._detected(found))[:MOST_BOXES_STORED]
        if followed is not None and followed not in rows:
            rows.append(followed)
        return tuple(
            Detection(
                label=model.labels.name(int(found.classes[row])),
                score=round(float(found.scores[row]), 6),
                box=in_photo(model, sample, found.boxes[row]),
                followed=row == followed,
            )
            for row in rows
        )


def as_stored(annotation: Annotation) -> AnnotatedBox:
    return AnnotatedBox(label=annotation.label, box=annotation.box, ignore=annotation.ignore)


def surest_first(found: Candidates, among: Tensor) -> list[int]:
    rows = among.nonzero()[:, 0]
    return rows[found.logits[rows].argsort(descending=True, stable=True)].tolist()


def surest(found: Candidates, among: Tensor) -> int | None:
    return int(found.logits.masked_fill(~among, -torch.inf).argmax()) if among.any() else None


def in_words(model: Model, found: Candidates, row: int) -> str:
    return f"{model.labels.name(int(found.classes[row]))} ({float(found.scores[row]):.2f})"
