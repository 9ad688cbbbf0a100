"""One unit of a stability check: score each explainer on each sample of a block."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import Tensor

from gapsight.checks.base import Job, Workspace
from gapsight.checks.stability.methods import Method
from gapsight.checks.stability.results import LeastStable, SampleScore
from gapsight.checks.stability.settings import Neighbourhood
from gapsight.checks.stability.view import Subject, as_grey, without_resizing
from gapsight.core.fingerprint import fingerprint
from gapsight.core.record import Record
from gapsight.core.sample import Sample
from gapsight.core.streams import derive_seed
from gapsight.data.png import write_png
from gapsight.explain import Deletion, Insertion
from gapsight.explain.base import Explainer
from gapsight.explain.distances import is_blank
from gapsight.explain.metric import BLANK
from gapsight.explain.sanity import likeness, randomised
from gapsight.explain.survey import Neighbour
from gapsight.models import Model

_SCORES_FILE = "scores.json"


class BlockScores(Record):
    """One explainer's scores on one block."""

    samples: list[SampleScore]
    least_stable: LeastStable | None


_SCORES = TypeAdapter(list[BlockScores])


def read_scores(unit: Path) -> list[BlockScores]:
    return _SCORES.validate_json((unit / _SCORES_FILE).read_bytes())


@dataclass(frozen=True)
class StabilityJob(Job):
    title: str
    folder_name: str
    seed: int
    methods: tuple[Method, ...]
    neighbourhood: Neighbourhood
    fidelity_steps: int
    sanity: bool

    def fingerprint(self) -> str | None:
        return fingerprint(*vars(self).values())

    def __call__(self, work: Workspace) -> None:
        scrambled = None
        if self.sanity:
            scrambled = randomised(without_resizing(work.model), self.seed)
        blocks = [self._block(work, number, scrambled) for number in range(len(self.methods))]
        (work.folder / _SCORES_FILE).write_bytes(_SCORES.dump_json(blocks))

    def _block(self, work: Workspace, number: int, scrambled: Model | None) -> BlockScores:
        method, scores = self.methods[number], []
        built: dict[tuple[int, int], list[Explainer]] = {}
        worst: tuple[float, Sample, Subject, Neighbour] | None = None
        for done, sample in enumerate(work.samples, 1):
            subject = Subject.of(work.model, sample, method)
            if subject.size not in built:
                both = scrambled is not None and method.follows_the_model
                models = [subject.model, scrambled] if both else [subject.model]
                built[subject.size] = [
                    method.build(model, subject.size, work.batch_size) for model in models if model
                ]
            score, neighbour = self._score(sample, subject, built[subject.size], work.batch_size)
            scores.append(score)
            if neighbour and score.value is not None and (worst is None or score.value > worst[0]):
                worst = (score.value, sample, subject, neighbour)
            work.on_progress((number + done / len(work.samples)) / len(self.methods))
        least_stable = worst and self._picture(work.folder, number, *worst)
        return BlockScores(samples=scores, least_stable=least_stable)

    def _score(
        self, sample: Sample, subject: Subject, explainers: list[Explainer], batch_size: int
    ) -> tuple[SampleScore, Neighbour | None]:
        if not subject.usable:
            return SampleScore(sample=sample.id, reason="the model's output is not finite"), None
        seed = derive_seed(self.seed, sample.id)
        given = (subject.model, subject.image, subject.target, batch_size)
        base = subject.map_by(explainers[0], seed)
        pixels = subject.on_pixels(base)
        # A layer's map may have more channels than `is_blank` takes for such.
        if base.ndim == 4 and is_blank(base.flatten(0, 1)).all():
            return SampleScore(sample=sample.id, reason=BLANK), None
        details = self.neighbourhood.metric(*given, seed).details(explainers[0], base)
        found: dict[str, Any] = {"value": details.score, "floor": details.floor}
        if not details.reasons[0]:
            if self.fidelity_steps and pixels is not None:
                for name, metric in (("deletion", Deletion), ("insertion", Insertion)):
                    curve = metric(
                        *given, steps=self.fidelity_steps, activation="softmax", layout="NCHW"
                    )
                    found[name] = curve.details(pixels).score
            for other in explainers[1:]:
                found["sanity"] = float(likeness(base, subject.map_by(other, seed)))
        known = {name: v for name, v in found.items() if v is not None and math.isfinite(v)}
        score = SampleScore(
            sample=sample.id, reason=details.reasons[0], changed=details.changed, **known
        )
        return score, details.worst

    def _picture(
        self,
        folder: Path,
        number: int,
        value: float,
        sample: Sample,
        subject: Subject,
        worst: Neighbour,
    ) -> LeastStable:
        def save(subfolder: str, image: Tensor) -> str:
            path = f"details/{self.folder_name}/{number + 1}-{subfolder}/{sample.stem}.png"
            write_png(folder / path, image)
            return path

        maps = subject.on_pixels(torch.stack([worst.base_map, worst.map]))
        grey = None if maps is None else as_grey(maps)
        return LeastStable(
            sample=sample.id,
            value=value,
            distance=worst.distance,
            answer=subject.answer,
            image=save("image", subject.image[0]),
            map=None if grey is None else save("map", grey[0]),
            neighbour=save("neighbour", worst.input),
            neighbour_map=None if grey is None else save("neighbour-map", grey[1]),
        )
