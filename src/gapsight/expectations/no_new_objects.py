"""A detector must not find what was not there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor

from gapsight.core.answer import Answer
from gapsight.core.claim import Claim
from gapsight.core.sample import Sample
from gapsight.expectations.base import Unchanged
from gapsight.expectations.objects import (
    FAR,
    BoxClaim,
    OfDetector,
    Overlap,
    as_stored,
    in_words,
    of_classes,
    surest,
)
from gapsight.expectations.places import (
    area,
    centres,
    clipped,
    contains,
    cropped_sides,
    in_input,
    moved_points,
    seen_part,
    shares_inside,
)
from gapsight.expectations.truth import NONE, class_of
from gapsight.models import Model
from gapsight.models.detections import LEAST_SCORE, Candidates

# A box that reaches the score is a detection, so a tie must come out below zero.
_TIE = 1e-9
_MOSTLY = 0.5


class _Known(NamedTuple):
    """(M, 4) boxes at which a detection of `classes`, or with None of any, is nothing new."""

    classes: tuple[int, ...] | None
    is_zone: bool
    """Whether they mark crowds or unlabelled areas, which hold whatever lies mostly inside."""
    boxes: Tensor


@dataclass(frozen=True, kw_only=True)
class _NothingNew(BoxClaim):
    known: tuple[_Known, ...]


class NoNewObjects(OfDetector):
    """No object of `classes` is detected where the unchanged image showed none of its class.

    An annotated object is there, so finding it only after the change is no gap.
    """

    kind: Literal["no_new_objects"] = "no_new_objects"
    overlap: Overlap = 0.3
    """The intersection over union from which a box is an old object of its class."""

    score_name: ClassVar[str] = "score of the surest new object"

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        found, sample = self._usable(unchanged.output), unchanged.sample
        seen = seen_part(model, sample).to(unchanged.output)
        accepted = tuple(model.labels.find_all(self.classes)) if self.classes else None
        # What the model half saw already is no new object when it crosses the threshold.
        old = self._detected(found, max(LEAST_SCORE, self.score / 2)) & of_classes(found, accepted)
        reference = clipped(found.boxes[old], seen)
        what = " or ".join(map(model.labels.describe, self.classes or ())) or "object"
        claim = _NothingNew(
            f"shows no new {what}",
            reference=reference,
            accepted=accepted,
            seen=seen,
            cropped=cropped_sides(model, sample),
            known=self._known(model, sample, found.classes[old].tolist(), reference, seen),
            annotations=tuple(map(as_stored, sample.objects)),
        )
        return [claim]

    def _known(
        self, model: Model, sample: Sample, classes: list[int], boxes: Tensor, seen: Tensor
    ) -> tuple[_Known, ...]:
        """The model's own `boxes` and the annotations, by the classes that they excuse."""
        groups: dict[tuple[tuple[int, ...] | None, bool], list[Tensor]] = defaultdict(list)

        def alike(index: int) -> tuple[int, ...]:
            return tuple(model.labels.find_all(self._group_of(model, index))) or (index,)

        for index, box in zip(classes, boxes, strict=True):
            groups[alike(index), False].append(box)
        drawn = in_input(model, sample, [one.box for one in sample.objects]).to(seen)
        for one, box in zip(sample.objects, clipped(drawn, seen), strict=True):
            if area(box) <= 0:
                continue
            if one.ignore == "dont_care":
                groups[None, True].append(box)
            elif (index := class_of(model.labels, one.label)) != NONE:
                groups[alike(index), one.ignore == "crowd"].append(box)
        return tuple(_Known(*key, torch.stack(own)) for key, own in groups.items())

    def is_responsive(self, outputs: Sequence[Tensor]) -> bool:
        return any(bool(self._detected(Candidates.of(output)).any()) for output in outputs)

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        assert isinstance(claim, BoxClaim)
        found = Candidates.of(output)
        new = surest(found, self._new(found, claim) & self._detected(found))
        boxes = self._stored(model, sample, found, new)
        if new is None:
            return Answer(text="nothing new", boxes=boxes)
        label = model.labels.name(int(found.classes[new]))
        return Answer(text=f"new {in_words(model, found, new)}", label=label, boxes=boxes)

    def _new(self, found: Candidates, claim: BoxClaim) -> Tensor:
        assert isinstance(claim, _NothingNew)
        boxes = found.boxes.detach()
        in_view = clipped(boxes, claim.window)
        new = claim.counts(found) & (area(in_view) > 0)
        for known in claim.known:
            if not len(rows := (new & of_classes(found, known.classes)).nonzero()[:, 0]):
                continue
            there = replace(claim, reference=known.boxes)
            if known.is_zone:
                new[rows] = shares_inside(in_view[rows], there.places) < _MOSTLY
            else:
                new[rows] = there.overlaps(boxes[rows]) < self.overlap
        if claim.motion is None:
            return new
        # A motion brings things into view that were cropped away, or mirrors them at the edge.
        sources = moved_points(centres(boxes), torch.linalg.inv(claim.motion))
        return new & contains(claim.seen, sources)

    def _assess_one(self, found: Candidates, claim: BoxClaim) -> tuple[Tensor, Tensor, Tensor]:
        new = self._new(found, claim)
        score = (found.scores * (new & found.reported)).amax()
        loss = -found.logits[new].logsumexp(0) if new.any() else score.new_full((), FAR)
        return self.score - score - _TIE, loss, score
