"""One unit of a stability check: score each explainer on each sample of a block."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import Tensor

from gapsight.checks.base import Job, Workspace
from gapsight.checks.stability.methods import Method
from gapsight.checks.stability.results import Example, LeastStable, SampleScore
from gapsight.checks.stability.settings import Neighbourhood
from gapsight.checks.stability.verdicts import of_map
from gapsight.checks.stability.view import Subject, as_grey, hidden_parts, without_resizing
from gapsight.core.fingerprint import fingerprint
from gapsight.core.record import Record
from gapsight.core.sample import Sample
from gapsight.core.streams import derive_seed
from gapsight.data.png import write_png
from gapsight.explain import Deletion, Insertion
from gapsight.explain.base import Explainer
from gapsight.explain.distances import is_blank
from gapsight.explain.faithfulness import HiddenParts
from gapsight.explain.metric import BLANK
from gapsight.explain.sanity import likeness, randomised
from gapsight.explain.survey import Neighbour
from gapsight.models import Model

MOST_EXAMPLES = 4

_SCORES_FILE = "scores.json"


class BlockScores(Record):
    """One explainer's scores on one block."""

    samples: list[SampleScore]
    least_stable: LeastStable | None
    examples: list[Example] = []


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
    faithfulness_samples: int

    def fingerprint(self) -> str | None:
        return fingerprint(*vars(self).values())

    def __call__(self, work: Workspace) -> None:
        scrambled = None
        if self.sanity:
            scrambled = randomised(without_resizing(work.model), self.seed)

        @cache
        def hidden(row: int, answer: int) -> HiddenParts:
            return hidden_parts(work, work.samples[row], answer, self.faithfulness_samples)

        blocks = [
            self._block(work, number, scrambled, hidden) for number in range(len(self.methods))
        ]
        (work.folder / _SCORES_FILE).write_bytes(_SCORES.dump_json(blocks))

    def _block(
        self,
        work: Workspace,
        number: int,
        scrambled: Model | None,
        hidden: Callable[[int, int], HiddenParts],
    ) -> BlockScores:
        method, scores, examples = self.methods[number], [], list[Example]()
        built: dict[tuple[int, int], list[Explainer]] = {}
        worst: tuple[float, Sample, Subject, Neighbour] | None = None
        for row, sample in enumerate(work.samples):
            subject = Subject.of(work.model, sample, method)
            if subject.size not in built:
                both = scrambled is not None and method.follows_the_model
                models = [subject.model, scrambled] if both else [subject.model]
                built[subject.size] = [
                    method.build(model, subject.size, work.batch_size) for model in models if model
                ]
            score, heat, neighbour = self._score(
                sample, subject, built[subject.size], work.batch_size
            )
            if heat is not None and self.faithfulness_samples:
                share = hidden(row, subject.answer_number).faithfulness(subject.in_view(heat))
                verdict = of_map(share, score.value, score.sanity)
                score = score.model_copy(update={"faithfulness": share, "verdict": verdict})
            scores.append(score)
            if heat is not None and len(examples) < MOST_EXAMPLES:
                examples.append(self._example(work.folder, number, sample, subject, heat))
            if neighbour and score.value is not None and (worst is None or score.value > worst[0]):
                worst = (score.value, sample, subject, neighbour)
            work.on_progress((number + (row + 1) / len(work.samples)) / len(self.methods))
        least_stable = worst and self._picture(work.folder, number, *worst)
        return BlockScores(samples=scores, least_stable=least_stable, examples=examples)

    def _score(
        self, sample: Sample, subject: Subject, explainers: list[Explainer], batch_size: int
    ) -> tuple[SampleScore, Tensor | None, Neighbour | None]:
        """With the map on the image's pixels, if there is one, and the worst neighbour."""
        if not subject.usable:
            reason = "the model's output is not finite"
            return SampleScore(sample=sample.id, reason=reason), None, None
        seed = derive_seed(self.seed, sample.id)
        given = (subject.model, subject.image, subject.target, batch_size)
        base = subject.map_by(explainers[0], seed)
        pixels = subject.on_pixels(base)
        # A layer's map may have more channels than `is_blank` takes for such.
        if base.ndim == 4 and is_blank(base.flatten(0, 1)).all():
            return SampleScore(sample=sample.id, reason=BLANK), None, None
        details = self.neighbourhood.metric(*given, seed).details(explainers[0], base)
        found: dict[str, Any] = {"value": details.score, "floor": details.floor}
        if not details.reasons[0]:
            found["unrelated"] = self.neighbourhood.unrelated(base, seed)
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
        return score, None if details.reasons[0] == BLANK else pixels, details.worst

    def _save(self, folder: Path, number: int, sample: Sample, what: str, image: Tensor) -> str:
        path = f"details/{self.folder_name}/{number + 1}-{what}/{sample.stem}.png"
        write_png(folder / path, image)
        return path

    def _example(
        self, folder: Path, number: int, sample: Sample, subject: Subject, heat: Tensor
    ) -> Example:
        save = partial(self._save, folder, number, sample)
        return Example(
            sample=sample.id,
            answer=subject.answer,
            image=save("image", subject.image[0]),
            map=save("example", as_grey(heat)[0]),
        )

    def _picture(
        self,
        folder: Path,
        number: int,
        value: float,
        sample: Sample,
        subject: Subject,
        worst: Neighbour,
    ) -> LeastStable:
        save = partial(self._save, folder, number, sample)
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
