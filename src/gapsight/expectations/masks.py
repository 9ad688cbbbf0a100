"""The expectation of a semantic segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from gapsight.core.answer import Answer, MaskRuns
from gapsight.core.claim import Assessment, Claim
from gapsight.core.errors import InputError, at_field
from gapsight.core.fields import ClassNames, Share
from gapsight.core.sample import Box, Sample
from gapsight.data import Data
from gapsight.expectations.base import Expectation, NothingToFollow, Unchanged
from gapsight.expectations.places import (
    cell_centres,
    contains,
    moved_points,
    region_in_input,
    sampled,
    seen_part,
)
from gapsight.models import Model

_BACKGROUND = ("background", "__background__")
_STORED_SIDE = 96
# A mask with less than this share still in view may rightly be lost.
_LEAST_IN_VIEW = 0.5
_FAR = 100.0
# What the count of wrong pixels weighs against their smooth stand-in when images are ranked.
_OVERLAP_WEIGHT = 10


@dataclass(frozen=True, kw_only=True)
class _MaskClaim(Claim):
    """`reference` is the boolean (h, w) mask of `classes` in the unchanged image."""

    seen: Tensor
    motion: Tensor | None = None

    def comparison(self) -> tuple[Tensor, Tensor] | None:
        """The mask to expect and the cells that can be judged; None if it has left the view."""
        cells = cell_centres(self.reference.shape, self.reference.device)
        judged = contains(self.seen, cells)
        if self.motion is None:
            return self.reference, judged
        targets = moved_points(cells[self.reference], self.motion)
        if contains(self.seen, targets).float().mean() < _LEAST_IN_VIEW:
            return None
        sources = moved_points(cells, torch.linalg.inv(self.motion))
        judged = judged & contains(self.seen, sources)
        moved = sampled(self.reference, sources)
        return (moved, judged) if (moved & judged).any() else None


class KeepsMask(Expectation):
    """The mask of each of `classes` overlaps the one predicted for the unchanged image."""

    kind: Literal["keeps_mask"] = "keeps_mask"
    classes: ClassNames | None = None
    """By default, every class but the background."""
    overlap: Annotated[Share, Field(gt=0)] = 0.5
    """The least intersection over union."""
    min_area: Share = 0.005
    """Follow only masks that cover this share of what the model sees."""

    tasks: ClassVar[tuple[str, ...]] = ("segmentation",)
    score_name: ClassVar[str] = "overlap of the mask"
    spatial: ClassVar[bool] = True

    def check(self, model: Model, data: Data) -> None:
        super().check(model, data)
        with at_field("classes"):
            if any(len(model.labels.find(one)) == len(model.labels) for one in self.classes or ()):
                raise InputError("These are all the model's classes, so nothing could fail.")

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        output, sample = unchanged.output, unchanged.sample
        seen = seen_part(model, sample).to(output)
        shown = contains(seen, cell_centres(output.shape[1:], output.device))
        region = unchanged.region
        if region is not None:
            region = region_in_input(model, sample, region, output.shape[1:]).to(output.device)
        winners, least = output.argmax(0), max(1, self.min_area * int(shown.sum()))
        claims: dict[str, Claim] = {}
        for name, indices in self._followed(model, winners):
            classes = torch.zeros(len(output), dtype=torch.bool, device=output.device)
            classes[indices] = True
            mask = classes[winners] & shown
            if mask.sum() >= least and (region is None or (mask & region).any()):
                claims[name] = _MaskClaim(
                    f"keeps the mask of {name}, with an overlap of {self.overlap:g}",
                    reference=mask,
                    classes=classes,
                    object=name,
                    seen=seen,
                )
        if not claims:
            what = " or ".join(map(model.labels.describe, self.classes or ())) or "any class"
            where = "" if region is None else " and touches the region"
            raise NothingToFollow(
                f"In the unchanged image, the model finds no mask of {what} that covers "
                f"{self.min_area:.1%}{where}."
            )
        return list(claims.values())

    def moved(self, claim: Claim, motion: Tensor) -> Claim:
        assert isinstance(claim, _MaskClaim)
        return replace(claim, motion=motion)

    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        rows = [
            self._assess_one(output, claim if motion is None else self.moved(claim, motion[row]))
            for row, (output, claim) in enumerate(zip(outputs, claims, strict=True))
        ]
        loss, score = torch.stack(rows).unbind(1)
        return Assessment(score.detach() - self.overlap, loss, score.detach())

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        assert isinstance(claim, _MaskClaim)
        assert claim.classes is not None
        winners = output.argmax(0)
        predicted = claim.classes[winners]
        mask = _runs(predicted.cpu(), model.preprocessing.frame(sample.size))
        if (comparison := claim.comparison()) is None:
            return Answer(text="out of view", mask=mask)
        expected, judged = comparison
        return Answer(
            text=f"{claim.object} (overlap {float(_overlap(predicted, *comparison)):.2f})",
            label=model.labels.name(int(winners[expected & judged].cpu().mode().values)),
            mask=mask,
        )

    def _followed(self, model: Model, winners: Tensor) -> list[tuple[str, list[int]]]:
        labels = model.labels
        if self.classes:
            return [(labels.describe(entry), labels.find(entry)) for entry in self.classes]
        background = (*_BACKGROUND, "0") if len(labels) == 2 else _BACKGROUND
        present = [(labels.name(index), [index]) for index in winners.unique().tolist()]
        return [entry for entry in present if entry[0].lower() not in background]

    def _assess_one(self, output: Tensor, claim: Claim) -> Tensor:
        """The loss and the overlap."""
        assert isinstance(claim, _MaskClaim)
        assert claim.classes is not None
        if not output.isfinite().all():
            return output.new_full((2,), torch.nan)
        predicted = claim.classes[output.argmax(0)]
        if (comparison := claim.comparison()) is None:
            return output.new_tensor([_FAR, 1])
        expected, judged = comparison
        lead = output[claim.classes].amax(0) - output[~claim.classes].amax(0)
        # It has a slope while a pixel is right, however sure the model is, and none once wrong.
        right = F.softplus(lead.where(expected, -lead))
        inside, outside = right[expected & judged], right[~expected & judged]
        smooth = sum(part.log1p().mean() for part in (inside, outside) if len(part))
        overlap = _overlap(predicted, expected, judged)
        return torch.stack([smooth + _OVERLAP_WEIGHT * overlap, overlap])


def _overlap(predicted: Tensor, expected: Tensor, judged: Tensor) -> Tensor:
    return (predicted & expected & judged).sum() / ((predicted | expected) & judged).sum()


def _runs(mask: Tensor, frame: Box) -> MaskRuns:
    shrink = min(1, _STORED_SIDE / max(mask.shape))
    height, width = (max(1, round(side * shrink)) for side in mask.shape)
    small = F.adaptive_avg_pool2d(mask[None].float(), (height, width)).flatten() >= 0.5
    runs = small.unique_consecutive(return_counts=True)[1].tolist()
    return MaskRuns(size=(height, width), runs=[0, *runs] if small[0] else runs, frame=frame)
