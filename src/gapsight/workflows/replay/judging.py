"""Judge the saved images of one check's findings again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gapsight.checks.invariance.results import Finding, InvarianceResult
from gapsight.core.errors import InputError
from gapsight.core.sample import Annotation, Sample
from gapsight.data.images import read_image
from gapsight.engine import NOT_FINITE, Case, Oracle, Picture, Smallest, reaches
from gapsight.expectations.base import NothingToFollow, Unchanged
from gapsight.models import Model
from gapsight.workflows.replay.claims import Question
from gapsight.workflows.replay.results import Replayed


@dataclass(frozen=True)
class _Saved:
    original: Sample
    region: Tensor | None
    changed: list[tuple[Finding | Smallest, Sample]]
    """The worst image, then the smallest failing change if it is another."""

    @property
    def samples(self) -> list[Sample]:
        return [self.original, *(sample for _, sample in self.changed)]


def read_saved(folder: Path, path: str | None, name: str) -> Sample:
    if path is None or not (folder / path).is_file():
        raise InputError(f"The saved image {path} is missing. `gapsight report` may restore it.")
    try:
        return read_image(folder / path, name)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def judge_again(
    findings: Sequence[Finding],
    check: InvarianceResult,
    folder: Path,
    question: Question,
    oracle: Oracle,
) -> list[Replayed]:
    fields: dict[int, dict[str, Any]] = {}
    read: dict[int, _Saved] = {}
    for at, finding in enumerate(findings):
        try:
            read[at] = _read(finding, folder, oracle.model)
        except InputError as error:
            fields[at] = {"state": "inconclusive", "reason": str(error)}
    samples = [sample for saved in read.values() for sample in saved.samples]
    outputs = iter(oracle.outputs([s.image for s in samples], [s.levels for s in samples]))
    for at, saved in read.items():
        own = [next(outputs) for _ in saved.samples]
        try:
            fields[at] = _judged(findings[at], saved, own, question, oracle)
        except NothingToFollow as nothing:
            fields[at] = {"state": "already_wrong", "reason": str(nothing)}
        except InputError as error:
            fields[at] = {"state": "inconclusive", "reason": str(error)}
    return [
        Replayed(
            check=check.name,
            sample=finding.sample,
            object=finding.object,
            was_gap=finding.verdict == "gap",
            grade=finding.grade,
            tolerated=finding.verdict == "gap"
            and (finding.review == "accepted" or not reaches(finding.grade, check.fail_on)),
            **fields[at],
        )
        for at, finding in enumerate(findings)
    ]


def _read(finding: Finding, folder: Path, model: Model) -> _Saved:
    def image(path: str | None) -> Sample:
        return model.adapt(read_saved(folder, path, finding.sample))

    sources: list[Finding | Smallest] = [finding]
    smallest = finding.evidence and finding.evidence.smallest
    if smallest and smallest.image != finding.image:
        sources.append(smallest)
    region = read_saved(folder, finding.region, finding.sample).image[0] if finding.region else None
    original = replace(image(finding.original), label=finding.label)
    # They tell a real object from a new one. A followed object is known by its place alone.
    if finding.before and not finding.object:
        drawn = (Annotation(a.label, a.box, ignore=a.ignore) for a in finding.before.annotations)
        original = replace(original, objects=tuple(drawn))
    return _Saved(original, region, [(source, image(source.image)) for source in sources])


def _judged(
    finding: Finding, saved: _Saved, outputs: list[Tensor], question: Question, oracle: Oracle
) -> dict[str, Any]:
    if outputs[0].isnan().any():
        raise InputError(f"{NOT_FINITE} on the unchanged image.")
    claim = question.claim(finding, Unchanged(saved.original, saved.region, outputs[0]))
    case = Case(saved.original, saved.region, claim, seed=0, stem="")
    pictures = [
        Picture(case, sample.image, None if source.motion is None else torch.tensor(source.motion))
        for source, sample in saved.changed
    ]
    (before,) = oracle.outcomes([Picture(case, saved.original.image)], outputs[:1])
    if before is None:
        raise InputError(f"{NOT_FINITE} on the unchanged image.")
    if reason := question.disagreement(finding, before):
        return {"state": "already_wrong", "reason": reason, "before": before}
    afters = oracle.outcomes(pictures, outputs[1:])
    broken = [at for at, after in enumerate(afters) if after and after.margin < 0]
    if not broken and None in afters:
        raise InputError(f"{NOT_FINITE} on a changed image.")
    if finding.verdict == "gap":
        state = "still_failing" if broken else "fixed"
    else:
        state = "newly_failing" if broken else "still_holding"
    telling = broken[0] if broken else 0
    source = saved.changed[telling][0]
    shown = {"after": afters[telling], "image": source.image, "words": source.words}
    return {"state": state, "before": before.beside(afters[telling]), **shown}
