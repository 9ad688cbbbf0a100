"""The expectation of a multi-label classifier."""

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from gapsight.core.answer import Answer, ClassScore
from gapsight.core.claim import Assessment, Claim
from gapsight.core.errors import at_field
from gapsight.core.fields import ClassNames, Share
from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.expectations.base import Expectation, Unchanged
from gapsight.models import Model

_TOP = 10
_MOST_NAMED = 4


class SameLabels(Expectation):
    """Each of `classes` stays present, or stays absent, as it is in the unchanged image."""

    kind: Literal["same_labels"] = "same_labels"
    classes: ClassNames | None = None
    threshold: Annotated[Share, Field(gt=0, lt=1)] = 0.5
    """The probability above which a class is present."""

    tasks: ClassVar[tuple[str, ...]] = ("multilabel",)
    score_name: ClassVar[str] = "probability of the weakest decision"

    def check(self, model: Model, data: Data) -> None:
        super().check(model, data)
        with at_field("classes"):
            model.labels.find_all(self.classes or ())

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        output = unchanged.output
        watched = torch.full_like(output, not self.classes, dtype=torch.bool)
        watched[model.labels.find_all(self.classes or ())] = True
        present = output > self._edge
        text = f"keeps its labels ({_listed(model, output, present & watched)})"
        return [Claim(text, reference=present, classes=watched)]

    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        present = torch.stack([claim.reference for claim in claims])
        watched = torch.stack([claim.classes for claim in claims if claim.classes is not None])
        side = 2 * present.float() - 1
        lead = (side * (outputs - self._edge)).masked_fill(~watched, torch.inf)
        loss, weakest = lead.min(1, keepdim=True)
        probability = outputs.detach().sigmoid().gather(1, weakest)
        margin = side.gather(1, weakest) * (probability - self.threshold)
        score = probability.where(present.gather(1, weakest), 1 - probability)
        usable = outputs.isfinite().all(1)
        return Assessment(margin[:, 0].where(usable, torch.nan), loss[:, 0], score[:, 0])

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        assert claim.classes is not None
        present = output > self._edge
        probabilities, indices = output.sigmoid().topk(min(_TOP, len(output)))
        top = tuple(
            ClassScore(
                label=model.labels.name(index),
                probability=round(p, 6),
                expected=bool(claim.reference[index]),
            )
            for index, p in zip(indices.tolist(), probabilities.tolist(), strict=True)
        )
        flipped = (present != claim.reference) & claim.classes
        parts = [
            f"{verb} {_listed(model, output, among)}"
            for verb, among in (("loses", flipped & ~present), ("gains", flipped & present))
            if among.any()
        ]
        return Answer(text="; ".join(parts) or _listed(model, output, present), top=top)

    @property
    def _edge(self) -> float:
        return math.log(self.threshold / (1 - self.threshold))


def _listed(model: Model, output: Tensor, among: Tensor) -> str:
    ranked = output.argsort(descending=True)
    order = ranked[among[ranked]].tolist()
    names = [model.labels.name(index) for index in order[:_MOST_NAMED]]
    return ", ".join([*names, "..."] if len(order) > _MOST_NAMED else names) or "none"
