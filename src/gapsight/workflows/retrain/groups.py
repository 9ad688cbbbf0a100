"""Accuracy by group, which is a class with or without a cue, for two models on the same photos."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from gapsight.checks.shortcuts.results import Estimate
from gapsight.core.intervals import Rate
from gapsight.cues.versions import StatedCue, Version, Versions
from gapsight.engine import predict
from gapsight.models import Model
from gapsight.runner.context import RunContext
from gapsight.workflows.retrain.generating import Example
from gapsight.workflows.retrain.results import BeforeAndAfter, GroupAccuracy
from gapsight.workflows.retrain.splitting import Source, Sources, batches

OTHERS = "other classes"

_MOST_CLASSES = 5
_ENOUGH_REAL = 20
_FEWEST = 5
_DRAWS = 2000
_MOST_PICTURES = 12


@dataclass(frozen=True)
class Answered:
    """One image, and what the two models say."""

    source: Source
    has: tuple[bool, ...]
    edit: int | None
    """The position of the cue that was put in or taken out."""
    answers: tuple[int, int]
    """-1 for scores that are not finite."""
    image: Tensor | None = None
    """Kept for the first few that became wrong."""

    @property
    def right(self) -> tuple[bool, bool]:
        return self.answers[0] in self.source.classes, self.answers[1] in self.source.classes

    @property
    def lost(self) -> bool:
        return self.right == (True, False)


def answered(
    models: tuple[Model, Model],
    cues: Sequence[StatedCue],
    context: RunContext,
    sources: Sources,
    chosen: Sequence[Source],
) -> list[Answered]:
    """Each photo as it is, and with each cue put in or taken out."""

    def images(clean: Example) -> list[tuple[int | None, Version]]:
        versions = Versions(cues, clean.sample, context.model, context.seed, "testing")
        carried = versions.original.has
        flipped = ((k, versions.having({k: not has})) for k, has in enumerate(carried))
        return [(None, versions.original), *((k, one) for k, one in flipped if one.edited)]

    found, pictures = [], 0
    context.progress.start("Testing by group", len(chosen))
    for batch in batches(chosen, max(1, context.batch_size // 2)):
        pairs = zip(batch, sources.examples(batch), strict=True)
        rows = [(one, clean, *made) for one, clean in pairs for made in images(clean)]
        given = [row[3].image for row in rows], [row[1].sample.levels for row in rows]
        before, after = (predict(model, *given, context.batch_size) for model in models)
        for (source, _, edit, version), *outputs in zip(rows, before, after, strict=True):
            old, new = (-1 if one.isnan().any() else int(one.argmax()) for one in outputs)
            shown = old in source.classes and new not in source.classes
            pictures += shown
            image = version.image if shown and pictures <= _MOST_PICTURES else None
            found.append(Answered(source, version.has, edit, (old, new), image))
        context.progress.advance(len(batch))
    return found


class Groups:
    """A group with few real photos is filled up with edited ones."""

    def __init__(self, images: Sequence[Answered], cues: Sequence[StatedCue], model: Model) -> None:
        few = len({one.source.classes for one in images}) <= _MOST_CLASSES
        self._members: dict[tuple[str, str, bool], list[Answered]] = {}
        for position, cue in enumerate(cues):
            by_class = defaultdict(list)
            own = set(cue.toward)
            for one in sorted(images, key=lambda one: own.isdisjoint(one.source.classes)):
                named = few or not own.isdisjoint(one.source.classes)
                if one.edit in (None, position):
                    by_class[_name(one.source, model) if named else OTHERS].append(one)
            for label, members in by_class.items():
                for has in (True, False):
                    alike = [one for one in members if one.has[position] == has]
                    real = [one for one in alike if one.edit is None]
                    self._members[cue.id, label, has] = real if len(real) >= _ENOUGH_REAL else alike
        filled = [members for members in self._members.values() if members]
        # One stray photo would decide the worst group.
        self._counted = [one for one in filled if len(one) >= _FEWEST] or filled

    def accuracies(self) -> tuple[GroupAccuracy, ...]:
        return tuple(
            GroupAccuracy(
                cue=cue,
                label=label,
                with_cue=has,
                edited=sum(one.edit is not None for one in members),
                accuracy=accuracy(members),
                gain=gains([members])[0] if members else None,
                counted=any(members is one for one in self._counted),
            )
            for (cue, label, has), members in self._members.items()
        )

    def worst(self) -> BeforeAndAfter:
        """Each model's own worst group."""
        rates = [accuracy(members) for members in self._counted]
        return BeforeAndAfter(
            before=min((one.before for one in rates), key=lambda rate: rate.value),
            after=min((one.after for one in rates), key=lambda rate: rate.value),
        )

    def means(self) -> tuple[float, float]:
        before, after = np.mean([_rights(members).mean(0) for members in self._counted], axis=0)
        return float(before), float(after)

    def gains(self) -> tuple[Estimate, Estimate]:
        return gains(self._counted)


def accuracy(members: Sequence[Answered]) -> BeforeAndAfter:
    before, after = (Rate.of(int(count), len(members)) for count in _rights(members).sum(0))
    return BeforeAndAfter(before=before, after=after)


def gains(groups: Sequence[Sequence[Answered]]) -> tuple[Estimate, Estimate]:
    """How much the worst group's accuracy rose, and the mean over the groups.

    The 95% intervals come from a Bayesian bootstrap over photos, so both models and all versions
    of a photo move together. Each group gets half an image of each of the four outcomes, as in
    Agresti and Min (2005): a few photos that all agree then prove nothing.
    """
    photos = sorted({one.source.row for members in groups for one in members})
    random, place = np.random.default_rng(0), {row: k for k, row in enumerate(photos)}
    weights = random.standard_exponential((_DRAWS, len(photos)), dtype=np.float32)
    measured, drawn = [], []
    for members in groups:
        own = weights[:, [place[one.source.row] for one in members]]
        own = np.hstack([own, random.gamma(0.5, size=(_DRAWS, 4))])
        outcomes = np.vstack([_rights(members), [[0, 0], [0, 1], [1, 0], [1, 1]]])
        measured.append(_rights(members).mean(0))
        drawn.append(own @ outcomes / own.sum(1, keepdims=True))
    estimates = []
    for summary in (np.min, np.mean):
        value, values = (np.diff(summary(one, axis=0)) for one in (measured, drawn))
        low, high = np.quantile(values, [0.025, 0.975])
        ends = np.round([value[0], min(low, value[0]), max(high, value[0])], 4).tolist()
        estimates.append(Estimate(value=ends[0], low=ends[1], high=ends[2]))
    return estimates[0], estimates[1]


def _rights(members: Sequence[Answered]) -> np.ndarray:
    return np.array([one.right for one in members], dtype=float).reshape(-1, 2)


def _name(source: Source, model: Model) -> str:
    return model.labels.describe(source.label)
