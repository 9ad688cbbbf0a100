"""Heat maps for the gaps that a report shows first: before the change, and after it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter
from torch import Tensor

from gapsight.checks.base import Check, Context, Job, Workspace
from gapsight.checks.invariance.findings import Brief, Findings
from gapsight.checks.invariance.results import Finding
from gapsight.checks.stability.results import Explanation, Heat
from gapsight.checks.stability.settings import Neighbourhood
from gapsight.checks.stability.verdicts import of_map
from gapsight.checks.stability.view import HIDDEN_PASSES, Subject, as_grey, hidden_parts, seen_mask
from gapsight.core.errors import InputError
from gapsight.core.fingerprint import fingerprint
from gapsight.core.hashing import digest, digest_tensors
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.core.streams import derive_seed
from gapsight.data import Data
from gapsight.data.png import read_png
from gapsight.engine import WEAKEST_FIRST, ImageWriter
from gapsight.explain import GradCAM, Saliency
from gapsight.explain.base import Explainer
from gapsight.explain.distances import is_blank

MOST_EXPLAINED = 3

# Noise undoes most fragile gaps, so neighbours count whatever the model takes them for.
_NEIGHBOURHOOD = Neighbourhood(nb_samples=4, same_prediction=False)
_HEATS_FILE = "heats.json"
_HEATS = TypeAdapter(list[Heat])


def explained(findings: Findings, check: Check, context: Context) -> Findings:
    """`findings`, with an explanation on the first few gaps if the model can give one."""
    model = context.model
    if model.task != "classification" or "gradients" not in model.gives:
        return findings
    first = findings.positions_by(_precedence)[:MOST_EXPLAINED]
    chosen = [row for row in first if findings[row].evidence]
    if not chosen:
        return findings
    images = _Images([each for row in chosen for each in _both(findings[row], row, context.folder)])
    job = HeatMapJob(
        f"{check.name}: heat maps", check.folder_name, derive_seed(context.seed, check.name)
    )
    heats = [
        heat
        for unit in context.units(job, images)
        for heat in _HEATS.validate_json((unit / _HEATS_FILE).read_bytes())
    ]
    updated = {}
    for row, before, after in zip(chosen, heats[::2], heats[1::2], strict=True):
        explanation = Explanation(
            before=before,
            after=after,
            settings=_NEIGHBOURHOOD.in_words(),
            procedure=_NEIGHBOURHOOD.in_sentences(),
        )
        updated[row] = findings[row].model_copy(update={"explanation": explanation})
    return findings.replaced(updated)


def _precedence(brief: Brief) -> tuple[bool, int]:
    """The report's order: gaps first, by grade."""
    return brief.verdict != "gap", -WEAKEST_FIRST.index(brief.grade or "fragile")


def _both(gap: Finding, number: int, folder: Path) -> tuple[Sample, Sample]:
    assert gap.original is not None
    assert gap.image is not None
    masks = {"region": read_png(folder / gap.region)[0]} if gap.region else {}
    name = f"{gap.sample} {gap.object}"
    return (
        Sample(f"{name} before", read_png(folder / gap.original), f"{number}-before", masks=masks),
        # Once the image has moved, the region no longer lies where it did.
        Sample(
            f"{name} after",
            read_png(folder / gap.image),
            f"{number}-after",
            masks={} if gap.motion else masks,
        ),
    )


class _Images(Data):
    """The gaps' saved images as data, so that their maps are stored and reused as units."""

    name = "gaps"

    def __init__(self, samples: list[Sample]) -> None:
        self._samples = samples

    def __len__(self) -> int:
        return len(self._samples)

    def distinct_labels(self) -> Sequence[Label]:
        return ()

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        return [self._samples[row] for row in rows]

    def fingerprint(self, rows: range) -> str:
        samples = (self._samples[row] for row in rows)
        return digest([(s.id, s.stem, digest_tensors({"": s.image, **s.masks})) for s in samples])


@dataclass(frozen=True)
class HeatMapJob(Job):
    title: str
    folder_name: str
    seed: int

    def fingerprint(self) -> str | None:
        return fingerprint(*vars(self).values(), _NEIGHBOURHOOD, HIDDEN_PASSES)

    def __call__(self, work: Workspace) -> None:
        subjects = [Subject.of(work.model, sample) for sample in work.samples]
        explainer = _explainer(subjects[0], work.batch_size)
        heats = [
            self._heat(sample, subject, explainer, work)
            for sample, subject in zip(work.samples, subjects, strict=True)
        ]
        (work.folder / _HEATS_FILE).write_bytes(_HEATS.dump_json(heats))

    def _heat(
        self, sample: Sample, subject: Subject, explainer: Explainer, work: Workspace
    ) -> Heat:
        writer, seed = ImageWriter(work.folder, self.folder_name), derive_seed(self.seed, sample.id)
        fields = {
            "explainer": type(explainer).__name__,
            "answer": subject.answer,
            "image": writer.save("seen", sample.stem, subject.image[0]),
        }
        maps = subject.map_by(explainer, seed)
        if is_blank(maps).all():
            return Heat.model_validate(fields)
        metric = _NEIGHBOURHOOD.metric(
            subject.model, subject.image, subject.target, work.batch_size, seed
        )
        stability = metric.scores(explainer, maps).score
        hidden = hidden_parts(work, sample, subject.answer_number, HIDDEN_PASSES)
        faithfulness = hidden.faithfulness(maps)
        found = {
            "map": writer.save("heat", sample.stem, as_grey(maps)[0]),
            "stability": stability if math.isfinite(stability) else None,
            "unrelated": _NEIGHBOURHOOD.unrelated(maps, seed),
            "faithfulness": faithfulness,
            "verdict": of_map(faithfulness),
        }
        if "region" in sample.masks:
            region = seen_mask(work.model, sample.masks["region"])
            found |= {
                "region": writer.save("seen-region", sample.stem, region[None]),
                "inside": _share_inside(maps[0, 0], region),
                "area": float(region.mean()),
            }
        return Heat.model_validate(fields | found)


def _explainer(subject: Subject, batch_size: int) -> Explainer:
    if "activations" in subject.model.gives:
        gradcam = GradCAM(subject.model, batch_size=batch_size, layout="NCHW")
        with suppress(InputError):  # Not every network has a layer that GradCAM can read.
            subject.map_by(gradcam, 0)
            return gradcam
    return Saliency(subject.model, batch_size=batch_size, layout="NCHW")


def _share_inside(heat: Tensor, region: Tensor) -> float:
    support = heat.clamp(min=0)
    return float((support * region).sum() / support.sum())
