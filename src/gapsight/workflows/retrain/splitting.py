"""Read the data once, and split it by source image before anything is changed."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from gapsight.core.errors import InputError
from gapsight.core.hashing import digest, digest_tensors
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.data import Data
from gapsight.data.subset import Subset
from gapsight.engine import predict
from gapsight.models import Model
from gapsight.runner.context import RunContext
from gapsight.workflows.retrain.generating import Example

_BYTES_KEPT = 1 << 30


@dataclass(frozen=True)
class Source:
    """One image of the data, and what is right for it."""

    row: int
    id: str
    label: Label
    classes: tuple[int, ...]
    model_labelled: bool
    content: str
    """A hash of its pixels."""


class Sources:
    """The readable images of the data. As many as fit stay in memory."""

    def __init__(self, context: RunContext, stated: Callable[[Sample], Collection[int]]) -> None:
        """`stated` gives the classes that the suite allows an image, if it names any."""
        self._stated = stated
        self.data, self._model, self._batch_size = context.data, context.model, context.batch_size
        self.all: list[Source] = []
        self.unreadable: list[Unreadable] = []
        self._kept: dict[int, Sample] = {}
        self._room = _BYTES_KEPT
        context.progress.start("Reading", len(self.data))
        for first in range(0, len(self.data), self._batch_size):
            rows = range(first, min(first + self._batch_size, len(self.data)))
            self._survey(rows)
            context.progress.advance(len(rows))

    def examples(self, sources: Sequence[Source]) -> list[Example]:
        samples = [self._kept.get(one.row) or self._read_again(one) for one in sources]
        pairs = zip(samples, sources, strict=True)
        return [Example(sample, sample.image, one.classes) for sample, one in pairs]

    def answers_right(self, model: Model, sources: Sequence[Source]) -> list[bool]:
        """Whether the model's first answer is right, through its real preprocessing."""
        right = []
        for batch in batches(sources, self._batch_size):
            outputs = self._outputs(model, [one.sample for one in self.examples(batch)])
            for one, output in zip(batch, outputs, strict=True):
                right.append(not output.isnan().any() and int(output.argmax()) in one.classes)
        return right

    def _survey(self, rows: range) -> None:
        entries = self.data.read(rows, self._model.preprocessing.input_side)
        self.unreadable += [entry for entry in entries if isinstance(entry, Unreadable)]
        pairs = zip(rows, entries, strict=True)
        samples = {row: self._model.adapt(one) for row, one in pairs if isinstance(one, Sample)}
        classes = {row: self._classes(sample.label) for row, sample in samples.items()}
        bare = [row for row in samples if not classes[row]]
        outputs = self._outputs(self._model, [samples[row] for row in bare])
        answers = {k: self._answer(samples[k], one) for k, one in zip(bare, outputs, strict=True)}
        for row, sample in samples.items():
            label = answers.get(row, sample.label)
            assert label is not None
            right = tuple(classes[row] or [answers[row]])
            content = digest_tensors({"image": sample.image})
            self.all.append(Source(row, sample.id, label, right, row in answers, content))
            self._room -= sample.image.nbytes + sum(mask.nbytes for mask in sample.masks.values())
            if self._room >= 0:
                self._kept[row] = sample

    def _answer(self, sample: Sample, output: torch.Tensor) -> int:
        allowed = sorted(self._stated(sample)) or list(range(len(output)))
        return allowed[int(output[allowed].argmax())]

    def _classes(self, label: Label | None) -> list[int]:
        # A suite whose checks name their classes may hold labels that the model lacks.
        with suppress(InputError):
            return [] if label is None else self._model.labels.find(label)
        return []

    def _outputs(self, model: Model, samples: Sequence[Sample]) -> list[torch.Tensor]:
        images, levels = [one.image for one in samples], [one.levels for one in samples]
        with model.measuring():
            return predict(model, images, levels, self._batch_size)

    def _read_again(self, source: Source) -> Sample:
        rows = range(source.row, source.row + 1)
        (entry,) = self.data.read(rows, self._model.preprocessing.input_side)
        if isinstance(entry, Unreadable):
            raise InputError(f"{source.id} can no longer be read: {entry.reason}")
        return self._model.adapt(entry)


def batches(sources: Sequence[Source], size: int) -> Iterator[Sequence[Source]]:
    return (sources[first : first + size] for first in range(0, len(sources), size))


def split(sources: Sequence[Source], share: float, seed: int) -> tuple[list[Source], list[Source]]:
    """The part to train on and the held-out `share`, which takes evenly from every class.

    It depends on ids, labels and `seed`, and not on the order. Copies of an image stay together.
    """
    copies = defaultdict(list)
    for source in sorted(sources, key=lambda one: digest(seed, "split", one.id)):
        copies[source.content].append(source)
    if len(copies) < 2:
        raise InputError(
            "Retraining needs images to train on and others to test on, and the data has only "
            "one. Add more."
        )
    # Model labels are left out of it, so that another model gets the same split.
    by_class = sorted(
        copies.values(),
        key=lambda same: digest(seed, "split", None if same[0].model_labelled else same[0].classes),
    )
    count = min(max(round(share * len(by_class)), 1), len(by_class) - 1)
    places = (math.floor((k + 0.5) * len(by_class) / count) for k in range(count))
    held = {source.row for place in places for source in by_class[place]}
    return [s for s in sources if s.row not in held], [s for s in sources if s.row in held]


class HeldOut(Subset):
    """Some of the data. A sample without a label gets the answer of the original model.

    Otherwise a retrained model that gave one answer to everything would keep it perfectly.
    """

    def __init__(self, whole: Data, sources: Sequence[Source]) -> None:
        self._labels = [source.label for source in sources]
        super().__init__(whole, [one.row for one in sources], list(dict.fromkeys(self._labels)))
        self.name = f"{len(sources):,} held out of {whole.name}"

    def row_labels(self) -> Sequence[Label | None]:
        return self._labels

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        return [
            replace(entry, label=self._labels[row]) if isinstance(entry, Sample) else entry
            for row, entry in zip(rows, super().read(rows, input_side), strict=True)
        ]

    def fingerprint(self, rows: range) -> str | None:
        images = super().fingerprint(rows)
        return images and digest(images, [self._labels[row] for row in rows])
