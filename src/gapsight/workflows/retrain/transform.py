"""The generator of worst cases, for the user's own training loop."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gapsight.checks import Invariance
from gapsight.core.errors import InputError
from gapsight.core.sample import Sample
from gapsight.data import Data, load_data
from gapsight.models import load_model
from gapsight.models.modes import plain_autograd
from gapsight.runner.context import RunContext
from gapsight.runner.progress import Progress
from gapsight.workflows.retrain.generating import (
    STEPS,
    Example,
    Generator,
    require_classifier,
    require_steps,
)


class WorstCases:
    """A batch transform: each image becomes the worst that a short search finds for `model` now.

    `model` is the live module that is being trained, or `load_model(module, mean=...)` of it. It
    is searched in eval mode and left as it was. Each image gets one of `checks`, drawn at random,
    and `steps` tries. Every call draws anew, and the same `seed` repeats the same calls.
    """

    def __init__(
        self,
        model: Any,
        checks: Invariance | Sequence[Invariance],
        *,
        steps: int = STEPS,
        seed: int = 0,
    ) -> None:
        given = checks if isinstance(checks, list | tuple) else [checks]
        self._checks = [check for check in given if isinstance(check, Invariance)]
        if not self._checks:
            raise InputError("Give an invariance check, as in Invariance(name=..., change=...).")
        require_steps(steps)
        self._model, self._steps, self._seed = load_model(model), steps, seed
        self._generator: Generator | None = None
        self._calls = 0

    def __call__(
        self, images: Tensor, labels: Any, masks: Tensor | Mapping[str, Tensor] | None = None
    ) -> Tensor:
        """`images` are (N, C, H, W) in [0, 1], and `labels` are N class numbers or names.

        `masks` maps the names that the checks' regions use to (N, H, W); a single one may be bare.
        """
        if not (isinstance(images, Tensor) and images.ndim == 4 and images.is_floating_point()):
            raise InputError("Give the images as one float tensor, (N, C, H, W) in [0, 1].")
        if len(images) == 0:
            return images.clone()
        if not (images.min() >= 0 and images.max() <= 1):
            raise InputError(
                "The images must lie in [0, 1]. Normalise them afterwards, and give the model as "
                "load_model(module, mean=..., std=...)."
            )
        with plain_autograd():
            data = load_data(images.detach().float().cpu(), labels=labels, masks=self._named(masks))
            generator = self._generator = self._generator or self._begin(data)
            examples = [self._example(entry) for entry in data.read(range(len(data)))]
            worst = generator(self._model, examples, self._seed, self._calls)
        self._calls += 1
        pairs = zip(images.detach(), worst, strict=True)
        return torch.stack([one.image.to(image) if one else image for image, one in pairs])

    def _begin(self, data: Data) -> Generator:
        context = RunContext(self._model, data, self._checks, self._seed, Path(), None, Progress())
        require_classifier(self._model)
        return Generator(self._checks, context, self._steps)

    def _example(self, sample: object) -> Example:
        if not isinstance(sample, Sample) or sample.label is None:
            raise InputError("Give a readable image and a label for each row of the batch.")
        return Example(sample, sample.image, tuple(self._model.labels.find(sample.label)))

    def _named(self, masks: Tensor | Mapping[str, Tensor] | None) -> Mapping[str, Tensor]:
        if masks is None or isinstance(masks, Mapping):
            return masks or {}
        regions = [check.region.stated() for check in self._checks if check.region]
        names = sorted(set(_mask_names(regions)))
        if len(names) > 1:
            raise InputError(f"The checks use the masks {', '.join(names)}. Give them in a dict.")
        return dict.fromkeys(names, masks)


def _mask_names(stated: object) -> Iterator[str]:
    if isinstance(stated, dict):
        if stated.get("kind") == "mask":
            yield stated["name"]
        stated = list(stated.values())
    for part in stated if isinstance(stated, list) else ():
        yield from _mask_names(part)
