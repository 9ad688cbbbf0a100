"""The images to train on and those to test on: one set that is split, or two."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gapsight.checks import Invariance
from gapsight.core.errors import InputError, at_field
from gapsight.cues.versions import StatedCue, Versions
from gapsight.data import Data, load_data
from gapsight.data.listing import some_of
from gapsight.report.exports.carriers import Carrier
from gapsight.runner import Suite
from gapsight.runner.context import RunContext
from gapsight.runner.suite_cues import marked_invalid, stated_cues
from gapsight.workflows.retrain.generating import Generator
from gapsight.workflows.retrain.splitting import Source, Sources, batches, split

_FEW_HELD_OUT = 100


@dataclass(frozen=True)
class Opened:
    """One set of images, and the checks to train on as they apply to it."""

    context: RunContext
    invalid: Mapping[str, Collection[str]]
    cues: Sequence[StatedCue]
    generator: Generator
    """For the checks that are about no cue."""
    sources: Sources

    @classmethod
    def of(
        cls, suite: Suite, trained: Sequence[Invariance], context: RunContext, steps: int, own: bool
    ) -> "Opened":
        """The baseline's samples are those of the suite's `own` data."""
        invalid = marked_invalid(suite) if own else {}
        cues = stated_cues(suite, trained, context, invalid)
        generator = Generator([one for one in trained if not one.cue], context, steps, invalid)
        return cls(context, invalid, cues, generator, Sources(context, generator.stated_classes))

    def carriers(self) -> list[Carrier]:
        context = self.context
        return [
            Carrier(
                cue.id,
                one.sample.id,
                context.model.labels.describe(source.label),
                context.data.name,
            )
            for batch in batches(self.sources.all, context.batch_size)
            for source, one in zip(batch, self.sources.examples(batch), strict=True)
            for cue, has in zip(
                self.cues, Versions(self.cues, one.sample, context.model).original.has, strict=True
            )
            if has
        ]


@dataclass(frozen=True)
class Parts:
    training: Opened
    testing: Opened
    trained_on: Sequence[Source]
    held_out: Sequence[Source]

    @classmethod
    def of(cls, training: Opened, testing: Opened, share: float) -> "Parts":
        if training is testing:
            with at_field("data"):
                part, held = split(training.sources.all, share, training.context.seed)
            return cls(training, testing, part, held)
        tested = {one.content for one in testing.sources.all}
        if not (part := [one for one in training.sources.all if one.content not in tested]):
            raise InputError(
                "Every image to train on is in the test data too. Give two different sets, or "
                "only one, which is then split."
            )
        return cls(training, testing, part, testing.sources.all)

    @property
    def sets(self) -> list[Opened]:
        return [self.training] if self.training is self.testing else [self.training, self.testing]

    def notes(self) -> list[str]:
        notes = [note for one in self.sets for note in one.context.data.notes]
        if unreadable := [s.sample for one in self.sets for s in one.sources.unreadable]:
            notes.append(f"Left out, as unreadable: {some_of(unreadable)}.")
        everything = [source for one in self.sets for source in one.sources.all]
        if copies := len(everything) - len(self.trained_on) - len(self.held_out):
            notes.append(f"Left out of training, as copies of test images: {copies:,}.")
        if bare := sum(source.model_labelled for source in everything):
            notes.append(
                f"Images without a label of the model's classes: {bare:,}. They are model-labelled "
                "with its original answer (under `stays_in`, the likeliest of those classes), so "
                "accuracy on them means agreement with that."
            )
        notes += [
            f"Marked invalid for '{name}', and left out of it: {len(samples):,}."
            for one in self.sets
            for name, samples in one.invalid.items()
            if samples
        ]
        if len(self.held_out) < _FEW_HELD_OUT:
            notes.append("Few images are held out, so mind the intervals.")
        return notes


def other_data(given: Any, role: str) -> tuple[Data | None, list[Path]]:
    """Data that takes the place of the suite's, and the path that it is read from."""
    try:
        data = None if given is None else load_data(given)
    except InputError as error:
        raise InputError(f"The {role} data: {error}") from None
    return data, [Path(given).absolute()] if isinstance(given, str | Path) else []
