"""Fine-tune on clean images and on worst cases that are searched afresh for every batch."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch

from gapsight.core.errors import InputError
from gapsight.core.intervals import Rate
from gapsight.core.streams import stream
from gapsight.models import Model
from gapsight.runner.context import RunContext
from gapsight.workflows.retrain.balancing import BalancedLoss, Balancer
from gapsight.workflows.retrain.generating import Example, Generator
from gapsight.workflows.retrain.learning import Learner
from gapsight.workflows.retrain.results import Epoch
from gapsight.workflows.retrain.splitting import Source, Sources, batches

NOTHING_CHANGED = (
    "No statement could change any image of the training part: every region is missing or empty, "
    "or marked invalid. See them with `gapsight preview`."
)

_RATES = (3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
_TRIAL_STEPS = 8
_TRIAL_IMAGES = 128
_HARMLESS_LOSS = 0.1
_HARMLESS_ACCURACY = 0.04
_BATCH_SIZES = 8, 32
_LEAST_STEPS_PER_EPOCH = 16
_EPOCHS = 3, 10
_STEPS_WANTED = 250
_WARM_UP = 0.1
_PULL_IN_A_BATCH = 1
"""A few photos show a cue's pull so roughly that more would reward one answer for everything."""


@dataclass(frozen=True)
class Training:
    context: RunContext
    sources: Sources
    part: Sequence[Source]
    """The images to train on. No other is looked at here."""
    balancer: Balancer | None = None

    @property
    def batch_size(self) -> int:
        """Source images per step. Few images get small batches, and so more steps."""
        least, most = _BATCH_SIZES
        return min(max(len(self.part) // _LEAST_STEPS_PER_EPOCH, least), most)

    @property
    def usual_epochs(self) -> int:
        least, most = _EPOCHS
        return min(max(math.ceil(_STEPS_WANTED * self.batch_size / len(self.part)), least), most)

    def choose_rate(self, start: Model) -> float:
        """The greatest rate at which a few steps on clean images do other clean images no harm.

        Adam's steps have the same length whatever the gradient, so this finds how much the
        weights can bear: much in a small network, and little in a pretrained one. With cues, the
        photos' versions stand for them, since a shortcut stays right in a wrecked network, and a
        tenth of that rate is taken.
        """
        context, order = self.context, self._shuffled("trial")
        count = min(_TRIAL_IMAGES, max(1, len(order) // 3))
        aside, rest = self.sources.examples(order[:count]), order[count:] or order
        if self.balancer:
            aside = [version for photo in aside for version in self.balancer.versions(photo)]
        steps = list(batches(rest, self.batch_size))
        loss, accuracy = Learner(start, context.batch_size).measure(aside)
        context.progress.start("Choosing a learning rate", _TRIAL_STEPS * 3)

        def harms(rate: float) -> bool:
            learner = Learner(start, context.batch_size)
            for step in range(_TRIAL_STEPS):
                clean = self.sources.examples(steps[step % len(steps)])
                examples = self._with_cues(clean, [None] * len(clean), epoch=0)
                learner.step(examples, rate * (step + 1) / _TRIAL_STEPS, self._loss)
                context.progress.advance(1)
            new_loss, new_accuracy = learner.measure(aside)
            calm = new_loss <= loss + _HARMLESS_LOSS * max(loss, 1)
            return not (calm and new_accuracy >= accuracy - _HARMLESS_ACCURACY)

        place = bisect_left(_RATES[1:], True, key=harms)
        # The versions are soon learnt by heart, which at the full rate costs the general features.
        return _RATES[max(0, place - 2) if self.balancer else place]

    def run(
        self, learner: Learner, generator: Generator | None, epochs: int, rate: float
    ) -> list[Epoch]:
        """The rate rises over the first tenth of the steps, and then falls along a cosine."""
        progress, seed = self.context.progress, self.context.seed
        total, step = epochs * math.ceil(len(self.part) / self.batch_size), 0
        progress.start("Training", epochs * len(self.part))
        history = []
        for epoch in range(epochs):
            on_clean: list[bool] = []
            on_changed: list[bool] = []
            for batch in batches(self._shuffled(epoch), self.batch_size):
                clean = self.sources.examples(batch)
                worst = (
                    generator(learner.model, clean, seed, "training", epoch) if generator else None
                )
                examples = self._with_cues(clean, worst or [None] * len(clean), epoch)
                right = learner.step(examples, rate * _share_of_rate(step, total), self._loss)
                for one, hit in zip(examples, right or (), strict=False):
                    (on_clean if one.image is one.sample.image else on_changed).append(hit)
                step += 1
                progress.advance(len(batch))
            if not (on_clean or on_changed):
                raise InputError(
                    f"The loss was not finite in all of epoch {epoch + 1}, so nothing was saved. "
                    f"Give a --learning-rate below {rate:g}."
                )
            if not on_changed:
                raise InputError(NOTHING_CHANGED)
            history.append(Epoch(clean=_rate(on_clean), worst=_rate(on_changed)))
        return history

    def _with_cues(
        self, clean: Sequence[Example], worst: Sequence[Example | None], epoch: int
    ) -> list[Example]:
        """The examples of a step. Where there are cues, two of its versions stand for a photo."""
        if not self.balancer:
            return [*clean, *filter(None, worst)]
        pairs, single = list[Example](), list[Example]()
        for number, (photo, searched) in enumerate(zip(clean, worst, strict=True), 1):
            versions = self.balancer.versions(photo, epoch)
            single += [replace(searched, has=versions[0].has)] if searched else []
            random = stream(self.context.seed, "versions", epoch, photo.sample.id)
            drawn = torch.randperm(len(versions), generator=random)[:2].tolist()
            own = [replace(versions[place], pair=number) for place in drawn]
            (pairs if len(own) > 1 else single).extend(own)
        return pairs + single

    @cached_property
    def _loss(self) -> BalancedLoss | None:
        if not (balancer := self.balancer):
            return None
        groups = (
            (version.classes, version.has)
            for batch in batches(self.part, self.batch_size)
            for photo in self.sources.examples(batch)
            for version in balancer.versions(photo)
        )
        return BalancedLoss(balancer.cues, groups, self.context.model, _PULL_IN_A_BATCH)

    def _shuffled(self, key: object) -> list[Source]:
        order = torch.randperm(len(self.part), generator=stream(self.context.seed, "order", key))
        return [self.part[place] for place in order.tolist()]


def _share_of_rate(step: int, total: int) -> float:
    rising = math.ceil(_WARM_UP * total)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * (step + 1 - rising) / (total + 1 - rising))) / 2


def _rate(right: Sequence[bool]) -> Rate:
    return Rate.of(sum(right), len(right))
