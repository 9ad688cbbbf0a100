"""Before any search: which samples can prove something, and why the others cannot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from gapsight.core.claim import Claim
from gapsight.core.errors import InputError
from gapsight.core.rounding import round_to_levels
from gapsight.core.sample import Box, Sample
from gapsight.core.streams import derive_seed
from gapsight.engine.cases import Case, Picture
from gapsight.engine.prediction import Oracle
from gapsight.engine.records import Outcome, Verdict
from gapsight.expectations.base import NothingToFollow, Unchanged
from gapsight.expectations.objects import BoxClaim
from gapsight.regions.base import MissingRegion, Region

NOT_FINITE = "The model's output is not finite (NaN or infinite)"


@dataclass(frozen=True)
class Screened:
    """A case that is ready for a search, unless it has a verdict already."""

    sample: Sample
    region: Tensor | None = None
    visible: float | None = None
    case: Case | None = None
    before: Outcome | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    logits: Tensor | None = None
    """A classifier's, for the unchanged image."""

    def settled(self, verdict: Verdict, reason: str) -> "Screened":
        return replace(self, verdict=verdict, reason=reason)


def screen(
    samples: Sequence[Sample], region: Region | None, oracle: Oracle, target: int | None, seed: int
) -> list[Screened]:
    """One entry per finding to come, in the samples' order."""
    samples = [replace(s, image=round_to_levels(s.image, s.levels)) for s in samples]
    outputs = oracle.unchanged(samples)
    entries = [
        (entry, output)
        for sample, output in zip(samples, outputs, strict=True)
        for entry in _claim(_locate(sample, region, oracle), output, oracle, target, seed)
    ]
    claimed = [(Picture(e.case, e.sample.image), output) for e, output in entries if e.case]
    befores = iter(oracle.outcomes([p for p, _ in claimed], [output for _, output in claimed]))
    return [_weigh(entry, next(befores)) if entry.case else entry for entry, _ in entries]


def visible_share(region: Tensor, frame: Box) -> float:
    """The share of a region that lies in the model's frame."""
    left, top = (max(0, math.floor(edge)) for edge in frame[:2])
    return float(region[top : math.ceil(frame[3]), left : math.ceil(frame[2])].sum() / region.sum())


def _locate(sample: Sample, region: Region | None, oracle: Oracle) -> Screened:
    if region is None:
        return Screened(sample)
    try:
        mask = region.mask(sample)
    except MissingRegion as missing:
        return Screened(sample).settled("inconclusive", " ".join([str(missing), *sample.notes]))
    if not mask.any():
        return Screened(sample).settled("inconclusive", "The region is empty.")
    entry = Screened(
        sample, mask, visible_share(mask, oracle.model.preprocessing.frame(sample.size))
    )
    if entry.visible == 0:
        return entry.settled("inconclusive", "The model's crop hides all of the region.")
    return entry


def _claim(
    entry: Screened, output: Tensor, oracle: Oracle, target: int | None, seed: int
) -> list[Screened]:
    if entry.verdict:
        return [entry]
    if output.isnan().any():
        return [entry.settled("inconclusive", f"{NOT_FINITE} on the unchanged image.")]
    try:
        claims = oracle.expect.claims(oracle.model, Unchanged(entry.sample, entry.region, output))
    except NothingToFollow as nothing:
        return [entry.settled("already_wrong", str(nothing))]
    except InputError as error:  # Labels that could not be checked up front.
        return [entry.settled("inconclusive", str(error))]
    if oracle.model.task == "classification":
        entry = replace(entry, logits=output)
    return [
        replace(entry, case=_case(entry, replace(claim, target=target), number, seed))
        for number, claim in enumerate(claims)
    ]


def _case(entry: Screened, claim: Claim, number: int, seed: int) -> Case:
    sample = entry.sample
    stem = sample.stem if claim.object is None else f"{sample.stem}.{number + 1}"
    # One seed for all its objects, so that their searches and evidence draw the same pictures.
    return Case(sample, entry.region, claim, derive_seed(seed, sample.id, None), stem)


def _weigh(entry: Screened, before: Outcome | None) -> Screened:
    assert entry.case is not None
    claim = entry.case.claim
    if before is None:
        return entry.settled("inconclusive", f"{NOT_FINITE} on the unchanged image.")
    if isinstance(claim, BoxClaim):
        before = before.model_copy(update={"match": claim.match, "annotations": claim.annotations})
    entry = replace(entry, before=before)
    if isinstance(claim, BoxClaim) and claim.already_wrong:
        return entry.settled("already_wrong", claim.already_wrong)
    if before.margin < 0:
        reason = f"The unchanged image gives {before.answer.text}, which breaks “{claim.text}”."
        return entry.settled("already_wrong", reason)
    if claim.target is not None and claim.classes is not None and claim.classes[claim.target]:
        return entry.settled("inconclusive", "The search's target is an expected class here.")
    return entry
