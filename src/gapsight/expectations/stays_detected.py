"""Each object that a detector finds must still be found."""

import math
from collections import Counter
from typing import ClassVar, Literal

import torch
from torch import Tensor

from gapsight.core.answer import Answer
from gapsight.core.claim import Claim
from gapsight.core.sample import Box, Sample
from gapsight.expectations.base import NothingToFollow, Unchanged
from gapsight.expectations.objects import (
    FAR,
    BoxClaim,
    OfDetector,
    Overlap,
    Score,
    in_words,
    of_classes,
    surest,
    surest_first,
)
from gapsight.expectations.places import (
    area,
    clipped,
    cropped_sides,
    in_photo,
    moved_boxes,
    overlaps,
    seen_part,
)
from gapsight.models import Model
from gapsight.models.detections import Candidates

# An object with less than this share of its box still in view may rightly be lost.
_LEAST_IN_VIEW = 0.8
# What a whole overlap weighs against the score's log-odds, so that a search pushes on both.
_OVERLAP_WEIGHT = 4


class StaysDetected(OfDetector):
    """Each object of `classes` that touches the region keeps its class, its place and its score."""

    kind: Literal["stays_detected"] = "stays_detected"
    overlap: Overlap = 0.5
    """The least intersection over union with its box in the unchanged image."""
    follow_from: Score | None = None
    """Follow only objects that the unchanged image gives this score. By default, `score`."""
    interchangeable: bool = False
    """Whether an object may turn into any other of `classes`."""

    score_name: ClassVar[str] = "score of the object"

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        found, sample = self._usable(unchanged.output), unchanged.sample
        seen = seen_part(model, sample).to(unchanged.output)
        boxes = clipped(found.boxes, seen)
        wanted = model.labels.find_all(self.classes) if self.classes else None
        sure = self._detected(found, max(self.score, self.follow_from or 0))
        rows = surest_first(found, sure & of_classes(found, wanted) & (area(boxes) > 0))
        claims: list[Claim] = []
        numbers: Counter[str] = Counter()
        followed: list[int] = []
        for row in rows:
            index = int(found.classes[row])
            name, box = model.labels.name(index), in_photo(model, sample, boxes[row])
            numbers[name] += 1
            # Without suppression, as in DETR, one object may have several boxes.
            alike = boxes[[other for other in followed if found.classes[other] == index]]
            repeated = overlaps(boxes[row, None], alike) >= self.overlap
            if _touches(box, unchanged.region) and not repeated:
                followed.append(row)
                accepted, words = self._accepted(model, index)
                claims.append(
                    BoxClaim(
                        f"stays detected as {words}",
                        reference=boxes[row, None],
                        object=f"{name} {numbers[name]}",
                        box=box,
                        accepted=accepted,
                        seen=seen,
                        cropped=cropped_sides(model, sample),
                    )
                )
        if not claims:
            what = " or ".join(map(model.labels.describe, self.classes or ())) or "object"
            where = " that touches the region" if rows else ""
            raise NothingToFollow(f"The model finds no {what} in the unchanged image{where}.")
        return claims

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        assert isinstance(claim, BoxClaim)
        found = Candidates.of(output)
        there = found.reported & (claim.overlaps(found.boxes) >= self.overlap)
        best = surest(found, there & claim.counts(found))
        if best is not None and found.scores[best] >= self.score:
            boxes = self._stored(model, sample, found, best)
            label = model.labels.name(int(found.classes[best]))
            return Answer(text=in_words(model, found, best), label=label, boxes=boxes)
        if _left_the_view(claim):
            return Answer(text="out of view", boxes=self._stored(model, sample, found, None))
        other = surest(found, there & self._detected(found))
        if other is not None:
            text, label = (
                in_words(model, found, other),
                model.labels.name(int(found.classes[other])),
            )
        else:
            faint = best is not None and found.scores[best] >= 0.005
            text = f"lost: {in_words(model, found, best or 0)}" if faint else "lost"
            label = "nothing"
        return Answer(
            text=text,
            label=label,
            boxes=self._stored(model, sample, found, other),
            missing=in_photo(model, sample, claim.places[0]),
        )

    def _accepted(self, model: Model, index: int) -> tuple[tuple[int, ...], str]:
        """An object keeps its class, or stays in the group by which `classes` names it."""
        entries = [
            entry
            for entry in self.classes or ()
            if self.interchangeable or index in model.labels.find(entry)
        ]
        if not entries:
            return (index,), model.labels.name(index)
        words = " or ".join(map(model.labels.describe, entries))
        return tuple(model.labels.find_all(entries)), words

    def _assess_one(self, found: Candidates, claim: BoxClaim) -> tuple[Tensor, Tensor, Tensor]:
        overlap = claim.overlaps(found.boxes) * claim.counts(found)
        matching = overlap >= self.overlap
        score = (found.scores * (matching & found.reported)).amax()
        if _left_the_view(claim):
            return score.new_ones(()), score.new_full((), FAR), score
        if not matching.any():
            return score - self.score, overlap.amax() - FAR, score
        # Suppressed boxes count too: the next one would step in as soon as the best fell.
        loss = (found.logits + _OVERLAP_WEIGHT * overlap)[matching].logsumexp(0)
        return score - self.score, loss, score


def _left_the_view(claim: BoxClaim) -> bool:
    if claim.motion is None:
        return False
    box = moved_boxes(claim.reference[0], claim.motion, rounded=True)
    return bool(area(clipped(box, claim.seen)) < _LEAST_IN_VIEW * area(box))


def _touches(box: Box, region: Tensor | None) -> bool:
    if region is None:
        return True
    left, top, right, bottom = box
    rows, columns = slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))
    return bool(torch.any(region[rows, columns]))
