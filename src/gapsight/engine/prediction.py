"""The only road to a verdict: finished images, through the model's real preprocessing."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.core.claim import Assessment, Claim
from gapsight.core.sample import Sample
from gapsight.core.threads import in_threads
from gapsight.engine.cache import PredictionCache, content_key
from gapsight.engine.cases import Picture, group_by, motion_in_input
from gapsight.engine.records import Outcome
from gapsight.expectations import Expectation
from gapsight.models import Model
from gapsight.models.memory_format import forward

_VALUES_AT_ONCE = 250_000
"""Small images are preprocessed together, and photos one by one."""


def predict(
    model: Model,
    images: Sequence[Tensor],
    levels: Sequence[int] | int,
    batch_size: int,
    cache: PredictionCache | None = None,
) -> list[Tensor]:
    """The model's output for each (C, H, W) image, whatever their sizes."""
    each = [levels] * len(images) if isinstance(levels, int) else levels
    values = max((image.numel() for image in images), default=1)
    size = max(1, _VALUES_AT_ONCE // values)
    pieces = list(_batches(zip((image.shape for image in images), each, strict=True), size))

    def prepared(rows: list[int]) -> Tensor:
        return _inputs(model, [images[k] for k in rows], each[rows[0]])

    inputs: dict[int, Tensor] = {}
    for rows, batch in zip(pieces, in_threads(prepared, pieces, values), strict=True):
        inputs.update(zip(rows, batch, strict=True))
    return _forward(model, [inputs[k] for k in range(len(images))], batch_size, cache)


def _inputs(model: Model, images: Sequence[Tensor], levels: int) -> Tensor:
    batch = images[0][None] if len(images) == 1 else torch.stack(list(images))
    return model.preprocessing.exactly(batch.detach().to(model.device), levels)


def _forward(
    model: Model, inputs: Sequence[Tensor], batch_size: int, cache: PredictionCache | None
) -> list[Tensor]:
    found: dict[int, Tensor] = {}
    for rows in _batches((one.shape for one in inputs), batch_size):
        batch = torch.stack([inputs[k] for k in rows])
        with torch.no_grad():
            outputs = cache.forward(model, batch) if cache else forward(model, batch)
        found.update(zip(rows, outputs, strict=True))
    return [found[k] for k in range(len(inputs))]


def _batches(kinds: Iterable[Hashable], size: int) -> Iterator[list[int]]:
    for alike in group_by(kinds):
        for first in range(0, len(alike), size):
            yield alike[first : first + size]


@dataclass(frozen=True)
class Oracle:
    """The test oracle: the user's model, and the expectation that its outputs are held to."""

    model: Model
    expect: Expectation
    batch_size: int
    fused_model: Model | None = None
    """What searches run on, in place of the model that judges."""
    cache: PredictionCache | None = None

    def outputs(self, images: Sequence[Tensor], levels: Sequence[int]) -> list[Tensor]:
        return predict(self.model, images, levels, self.batch_size, self.cache)

    def unchanged(self, samples: Sequence[Sample]) -> list[Tensor]:
        """The outputs for samples as they are, which every check of a run asks for."""
        keys = [("unchanged", content_key(one.image), one.levels) for one in samples]
        return self.remembered(keys, samples, lambda at: samples[at].image)

    def remembered(
        self, keys: Sequence[Hashable], samples: Sequence[Sample], make: Callable[[int], Tensor]
    ) -> list[Tensor]:
        """Outputs by key. `make` gives the picture of the sample at a position, if that is new."""

        def prepared(at: int) -> Tensor:
            return _inputs(self.model, [make(at)], samples[at].levels)[0]

        def compute(new: list[int]) -> list[Tensor]:
            values, outputs = max(samples[at].image.numel() for at in new), []
            for first in range(0, len(new), self.batch_size):
                inputs = in_threads(prepared, new[first : first + self.batch_size], values)
                outputs += _forward(self.model, inputs, self.batch_size, self.cache)
            return outputs

        return (self.cache or PredictionCache()).outputs(self.model, keys, compute)

    def assess(
        self, pictures: Sequence[Picture], outputs: Sequence[Tensor] | None = None
    ) -> Assessment:
        """Each picture against its case's claim."""
        outputs = self.outputs_of(pictures) if outputs is None else outputs
        parts, order = [], []
        for rows in _batches((one.shape for one in outputs), self.batch_size):
            claims = [pictures[k].case.claim for k in rows]
            motion = self._motion([pictures[k] for k in rows])
            parts.append(
                self.expect.assess(torch.stack([outputs[k] for k in rows]), claims, motion)
            )
            order += rows
        return Assessment.join(parts, torch.tensor(order).argsort())

    def outcomes(
        self, pictures: Sequence[Picture], outputs: Sequence[Tensor] | None = None
    ) -> list[Outcome | None]:
        """As `assess`, with the answers in words. None stands for an output that is not finite."""
        if not pictures:
            return []
        outputs = self.outputs_of(pictures) if outputs is None else outputs
        assessed = self.assess(pictures, outputs)
        aimed = assessed.target_score
        targets = [None] * len(pictures) if aimed is None else aimed.tolist()
        columns = pictures, outputs, assessed.score.tolist(), assessed.margin.tolist(), targets
        return [
            Outcome(
                answer=self.expect.answer(
                    self.model, picture.case.sample, output, self._claim(picture)
                ),
                score=score,
                margin=margin,
                target_score=target,
            )
            if math.isfinite(margin) and math.isfinite(score)
            else None
            for picture, output, score, margin, target in zip(*columns, strict=True)
        ]

    def _claim(self, picture: Picture) -> Claim:
        claim, motion = picture.case.claim, self._motion([picture])
        return claim if motion is None else self.expect.moved(claim, motion[0])

    def outputs_of(self, pictures: Sequence[Picture]) -> list[Tensor]:
        return self.outputs([p.image for p in pictures], [p.case.sample.levels for p in pictures])

    def _motion(self, pictures: Sequence[Picture]) -> Tensor | None:
        if not self.expect.spatial or all(picture.motion is None for picture in pictures):
            return None
        still = torch.eye(3)
        motions = [motion_in_input(self.model, p.case.sample.size, p.motion) for p in pictures]
        return torch.stack([still if m is None else m.cpu() for m in motions]).to(self.model.device)
