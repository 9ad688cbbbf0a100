"""Each object that a detector finds must still be found."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import BeforeValidator
from torch import Tensor

from gapsight.core.answer import Answer, Match
from gapsight.core.claim import Claim
from gapsight.core.errors import at_field
from gapsight.core.fields import ClassName, ClassNames
from gapsight.core.sample import Annotation, Box, Sample
from gapsight.data import Data
from gapsight.expectations.base import NothingToFollow, Unchanged
from gapsight.expectations.objects import (
    FAR,
    BoxClaim,
    OfDetector,
    Overlap,
    Score,
    as_stored,
    in_words,
    of_classes,
    surest,
    surest_first,
)
from gapsight.expectations.places import (
    area,
    clipped,
    cropped_sides,
    in_input,
    in_photo,
    moved_boxes,
    overlaps,
    seen_part,
)
from gapsight.expectations.truth import NONE, Truth, class_of
from gapsight.models import Model
from gapsight.models.detections import Candidates

# An object with less than this share of its box still in view may rightly be lost.
_LEAST_IN_VIEW = 0.8
# What a whole overlap weighs against the score's log-odds, so that a search pushes on both.
_OVERLAP_WEIGHT = 4
# As in Pascal VOC. A stricter `overlap` is about the model's own box, not about how one was drawn.
_ANNOTATION_OVERLAP = 0.5


def _listed(given: Any) -> Any:
    if isinstance(given, bool):
        return None if given else ()
    return (given,) if isinstance(given, str | int) else given


@dataclass(frozen=True)
class _Object:
    """A detection or a missed annotation: its class, and its box in the model's input."""

    index: int
    box: Tensor
    match: Match | None = None
    annotation: Annotation | None = None
    ignored: bool = False
    """Whether it is neither right nor wrong, as in a crowd."""


class StaysDetected(OfDetector):
    """Each object of `classes` that touches the region keeps its class, its place and its score."""

    kind: Literal["stays_detected"] = "stays_detected"
    overlap: Overlap = 0.5
    """The least intersection over union with its box in the unchanged image."""
    follow_from: Score | None = None
    """Follow only objects that the unchanged image gives this score. By default, `score`."""
    interchangeable: bool = False
    """Whether an object may turn into any other of `classes`."""
    annotated: Annotated[
        tuple[ClassName, ...] | None,
        BeforeValidator(_listed, json_schema_input_type=ClassNames | bool | None),
    ] = None
    """The classes whose every object is annotated, so that any other box of theirs is a false
    one. By default, those of the data's annotations. `false` follows every box."""

    score_name: ClassVar[str] = "score of the object"

    def check(self, model: Model, data: Data) -> None:
        super().check(model, data)
        with at_field("annotated"):
            model.labels.find_all(self.annotated or ())

    def fitted(self, model: Model, data: Data) -> Self:
        """With `annotated` filled in from the data."""
        if self.annotated is not None or not data.declared_labels:
            return self
        classes = {class_of(model.labels, name) for name in data.declared_labels} - {NONE}
        return self.model_copy(update={"annotated": tuple(sorted(classes))})

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        found, sample = self._usable(unchanged.output), unchanged.sample
        seen = seen_part(model, sample).to(unchanged.output)
        boxes = clipped(found.boxes, seen)
        wanted = model.labels.find_all(self.classes) if self.classes else None
        sure = self._detected(found, max(self.score, self.follow_from or 0))
        rows = surest_first(found, sure & of_classes(found, wanted) & (area(boxes) > 0))
        detected = [_Object(int(found.classes[row]), boxes[row]) for row in rows]
        annotated = self._annotated(model, sample, wanted)
        objects = self._matched(model, sample, detected, annotated, seen) if annotated else detected
        claims: list[Claim] = []
        numbers: Counter[str] = Counter()
        followed: list[_Object] = []
        for one in objects:
            name, box = model.labels.name(one.index), in_photo(model, sample, one.box)
            numbers[name] += 1
            place = one.annotation.box if one.annotation else box
            if one.ignored or not _touches(place, unchanged.region) or self._repeats(one, followed):
                continue
            followed.append(one)
            accepted, words = self._accepted(model, one.index)
            claims.append(
                BoxClaim(
                    f"stays detected as {words}",
                    reference=one.box[None],
                    object=f"{name} {numbers[name]}",
                    box=box,
                    accepted=accepted,
                    seen=seen,
                    cropped=cropped_sides(model, sample),
                    match=one.match,
                    annotations=(as_stored(one.annotation),) if one.annotation else (),
                    already_wrong=self._already_wrong(one.match, name),
                )
            )
        # Where the annotations show that there is nothing to find, the model is not wrong.
        if not claims and not annotated:
            what = " or ".join(map(model.labels.describe, self.classes or ())) or "object"
            where = " that touches the region" if rows else ""
            raise NothingToFollow(f"The model finds no {what} in the unchanged image{where}.")
        return claims

    def _annotated(self, model: Model, sample: Sample, wanted: list[int] | None) -> set[int]:
        """The watched classes of which this sample's annotations hold every object."""
        if not sample.annotated:
            return set()
        if self.annotated is None:  # Data that is read as a stream tells no classes beforehand.
            classes = {class_of(model.labels, one.label) for one in sample.objects} - {NONE}
        else:
            classes = set(model.labels.find_all(self.annotated))
        return classes if wanted is None else classes.intersection(wanted)

    def _matched(
        self,
        model: Model,
        sample: Sample,
        detected: list[_Object],
        annotated: set[int],
        seen: Tensor,
    ) -> list[_Object]:
        """`detected` as the annotations judge them, and then the objects that were missed."""

        def groups(classes: Iterable[int]) -> list[int]:
            return [self._accepted(model, int(index))[0][0] for index in classes]

        truth = Truth.of(sample, model.labels)
        whole = in_input(model, sample, [one.box for one in sample.objects]).to(seen)
        in_view = clipped(whole, seen)
        own = [int(index) if index in annotated else NONE for index in truth.classes]
        matches = replace(
            truth,
            boxes=np.array([in_photo(model, sample, box) for box in in_view]).reshape(-1, 4),
            classes=np.array(groups(own), np.int64),
            resembles=np.array(groups(truth.resembles), np.int64),
        ).match(
            [in_photo(model, sample, one.box) for one in detected],
            groups(one.index for one in detected),
            [min(self.overlap, _ANNOTATION_OVERLAP)],
        )
        objects = []
        for one, at, ignored in zip(detected, matches.objects[0], matches.ignored[0], strict=True):
            if at != NONE:
                objects.append(replace(one, match="found", annotation=sample.objects[at]))
            elif ignored or one.index not in annotated:
                objects.append(replace(one, ignored=bool(ignored)))
            else:
                objects.append(replace(one, match="false_box"))
        for at in np.flatnonzero(matches.counted & ~matches.found[0]).tolist():
            if area(in_view[at]) >= _LEAST_IN_VIEW * area(whole[at]) > 0:
                objects.append(_Object(own[at], in_view[at], "missed", sample.objects[at]))
        return objects

    def _repeats(self, one: _Object, followed: list[_Object]) -> bool:
        """Without suppression, as in DETR, one object may have several boxes."""
        alike = [other.box for other in followed if other.index == one.index]
        if one.annotation or not alike:
            return False
        return bool(overlaps(one.box[None], torch.stack(alike)) >= self.overlap)

    def _already_wrong(self, match: Match | None, name: str) -> str | None:
        if match == "false_box":
            return f"No {name} is annotated where the model finds one in the unchanged image."
        if match == "missed":
            least = max(self.score, self.follow_from or 0)
            return f"The model misses this annotated {name} already, at a score of {least:g}."
        return None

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
        entries = self._group_of(model, index)
        if entries and self.interchangeable:
            entries = list(self.classes or ())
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
