"""The expectation of a regressor."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import torch
from pydantic import NonNegativeFloat, model_validator
from torch import Tensor

from gapsight.core.answer import Answer
from gapsight.core.claim import Assessment, Claim
from gapsight.core.errors import at_field
from gapsight.core.fields import ClassNames, Share
from gapsight.core.sample import Sample
from gapsight.core.spec import refuse_field
from gapsight.data import Data
from gapsight.expectations.base import Expectation, NothingToFollow, Unchanged
from gapsight.models import Model

_MOST_VALUES_STORED = 20


class StaysWithin(Expectation):
    """Each value stays within a tolerance of what the unchanged image gives."""

    kind: Literal["stays_within"] = "stays_within"
    tolerance: NonNegativeFloat = 0
    """In the output's own unit."""
    relative: Share = 0
    """As a share of the unchanged value. The wider of the two holds."""
    values: ClassNames | None = None
    """Which outputs to watch, by number or by their name in `labels`. By default, all."""
    direction: Literal["both", "up", "down"] = "both"

    tasks: ClassVar[tuple[str, ...]] = ("regression",)
    score_name: ClassVar[str] = "share of the tolerance used"

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if not (self.tolerance or self.relative):
            message = "Give a `tolerance` above zero in the output's unit, or a `relative` one."
            refuse_field(("tolerance",), message, self.tolerance)
        return self

    def check(self, model: Model, data: Data) -> None:
        super().check(model, data)
        with at_field("values"):
            model.labels.find_all(self.values or ())

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        output = unchanged.output
        watched = torch.full_like(output, not self.values, dtype=torch.bool)
        watched[model.labels.find_all(self.values or ())] = True
        allowed = self._allowed(output)[watched]
        if (allowed == 0).any():
            raise NothingToFollow(
                "The unchanged image gives 0, of which no share can be allowed. Add a `tolerance`."
            )
        least, most = float(allowed.min()), float(allowed.max())
        bound = f"{least:.3g}" if least == most else f"{least:.3g} to {most:.3g}"
        verb = {"both": "stays within", "up": "rises by at most", "down": "falls by at most"}
        return [Claim(f"{verb[self.direction]} {bound}", reference=output, classes=watched)]

    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        used = torch.stack([self._used(*pair) for pair in zip(outputs, claims, strict=True)])
        worst = used.max(1).values.where(outputs.isfinite().all(1), torch.nan)
        return Assessment(1 - worst.detach(), -worst, worst.detach().clamp(min=0))

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        index = int(self._used(output, claim).argmax())
        name = model.labels.name(index)
        prefix = f"{name} " if name != str(index) else f"value {name}: " * (len(output) > 1)
        values = tuple(float(f"{value:.7g}") for value in output[:_MOST_VALUES_STORED].tolist())
        text, was = (f"{prefix}{float(one[index]):.4g}" for one in (output, claim.reference))
        return Answer(text=text, values=values, was=was if len(output) > 1 else None)

    def _allowed(self, reference: Tensor) -> Tensor:
        return (self.relative * reference.abs()).clamp(min=self.tolerance)

    def _used(self, output: Tensor, claim: Claim) -> Tensor:
        assert claim.classes is not None
        allowed = self._allowed(claim.reference).where(claim.classes, 1)
        drift = (output - claim.reference) / allowed
        # Not `abs`, which has no slope at zero, where every search starts.
        used = {"both": drift.where(drift >= 0, -drift), "up": drift, "down": -drift}
        return used[self.direction].masked_fill(~claim.classes, -torch.inf)
