"""Can a verdict be believed? The model must answer alike twice, and the test be able to fail."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.core.rounding import round_to_levels
from gapsight.core.sample import Sample
from gapsight.core.streams import stream
from gapsight.data.stock import stock_photos
from gapsight.engine.cases import Case, Picture
from gapsight.engine.prediction import Oracle, predict
from gapsight.models import Model

# Wide enough for a GPU, whose sums may come in another order each time.
_TOLERANCE = 1e-3
_REPEATS = 8
_BLOCKS = 4


def answers_at_random(model: Model, sample: Sample) -> bool:
    def output() -> Tensor:
        return predict(model, [sample.image], sample.levels, 1)[0]

    first = output()
    # Two random answers that are bare classes often agree by chance.
    bare = model.task == "classification" and first.softmax(0).max() == 1
    return not all(_agree(first, output()) for _ in range(_REPEATS if bare else 1))


def _agree(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and one.allclose(other, _TOLERANCE, _TOLERANCE, equal_nan=True)


def margin_noise(cases: Sequence[Case], oracle: Oracle) -> float:
    """How far the margin of an unchanged image moves from pass to pass. `oracle` has no cache."""
    if not cases:
        return math.inf
    pictures = [Picture(case, case.sample.image) for case in cases]
    margins = torch.stack([oracle.assess(pictures).margin for _ in range(_REPEATS)])
    return float((margins.amax(0) - margins.amin(0)).nan_to_num(math.inf).max())


def can_fail(cases: Sequence[Case], others: Callable[[], Sequence[Sample]], oracle: Oracle) -> bool:
    """Whether a claim on one sample breaks when its whole image is destroyed or replaced.

    Where nothing new may appear, it is enough that the model finds something somewhere. The region
    is never erased alone: a model that ignores it is just what a pass means.
    """
    sample = cases[0].sample
    outputs = oracle.outputs([sample.image], [sample.levels])
    for probe in _probes(sample.image, others):
        if oracle.expect.is_responsive(outputs):
            return True
        image = round_to_levels(probe, sample.levels)
        outputs += oracle.outputs([image], [sample.levels])
        pictures = [Picture(case, image) for case in cases]
        if (oracle.assess(pictures, outputs[-1:] * len(cases)).margin < 0).any():
            return True
    return oracle.expect.is_responsive(outputs)


def _probes(image: Tensor, others: Callable[[], Sequence[Sample]]) -> Iterator[Tensor]:
    """Images of the same shape, the likeliest to break an expectation first.

    They are varied, since the data may hold one class only, or nothing to detect.
    """
    generator = stream("health check")
    yield torch.full_like(image, 0.5)
    yield torch.rand(image.shape, generator=generator)
    yield from (_shaped_like(image, other.image) for other in others())
    yield from (_shaped_like(image, photo) for photo in stock_photos())
    yield 1 - image
    yield image.flip(1, 2)
    for colour in product((0.0, 1.0), repeat=len(image)):
        plain = torch.tensor(colour).view(-1, 1, 1)
        yield plain.expand_as(image)
        # A shape on a contrasting ground, for a model that finds nothing in one flat colour.
        middle = F.pad(torch.ones(1, 1, 1), (1, 1, 1, 1))
        yield _shaped_like(image, torch.where(middle > 0, plain, float(not any(colour))), "nearest")
    for _ in range(_BLOCKS):
        blocks = torch.rand(len(image), _BLOCKS, _BLOCKS, generator=generator).round()
        yield _shaped_like(image, blocks, "nearest")


def _shaped_like(image: Tensor, other: Tensor, mode: str = "area") -> Tensor:
    other = other if len(other) == len(image) else other.mean(0, keepdim=True)
    return F.interpolate(other[None], image.shape[1:], mode=mode)[0].expand_as(image)
