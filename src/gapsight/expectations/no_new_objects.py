"""A detector must not find what was not there."""

from collections.abc import Sequence
from typing import ClassVar, Literal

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
    moved_points,
    seen_part,
)
from gapsight.models import Model
from gapsight.models.detections import LEAST_SCORE, Candidates

# A box that reaches the score is a detection, so a tie must come out below zero.
_TIE = 1e-9


class NoNewObjects(OfDetector):
    """No object of `classes` is detected where the unchanged image showed none."""

    kind: Literal["no_new_objects"] = "no_new_objects"
    overlap: Overlap = 0.3
    """The intersection over union from which a box is an old object."""

    score_name: ClassVar[str] = "score of the surest new object"

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        found = self._usable(unchanged.output)
        seen = seen_part(model, unchanged.sample).to(unchanged.output)
        accepted = tuple(model.labels.find_all(self.classes)) if self.classes else None
        # What the model half saw already is no new object when it crosses the threshold.
        known = self._detected(found, max(LEAST_SCORE, self.score / 2))
        what = " or ".join(map(model.labels.describe, self.classes or ())) or "object"
        claim = BoxClaim(
            f"shows no new {what}",
            reference=clipped(found.boxes[known & of_classes(found, accepted)], seen),
            accepted=accepted,
            seen=seen,
            cropped=cropped_sides(model, unchanged.sample),
        )
        return [claim]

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
        boxes = found.boxes.detach()
        unmatched = claim.overlaps(boxes) < self.overlap
        new = claim.counts(found) & unmatched & (area(clipped(boxes, claim.window)) > 0)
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
