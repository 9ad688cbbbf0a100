"""Run a coverage check's jobs, and merge their units into its result."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gapsight.checks.base import Check, Context
from gapsight.checks.coverage.added import ControlImages, MadeImages, worst_images
from gapsight.checks.coverage.results import (
    Added,
    CoverageResult,
    LayerFacts,
    Scale,
    Score,
    Untested,
)
from gapsight.checks.coverage.scale import scales
from gapsight.checks.coverage.untested import untested
from gapsight.checks.invariance.check import Invariance
from gapsight.checks.invariance.results import InvarianceResult
from gapsight.checks.recording import (
    RecordJob,
    Tests,
    Training,
    UnusableProfile,
    most_kept,
    read_training,
)
from gapsight.checks.results import Status
from gapsight.core.streams import derive_seed
from gapsight.coverage import CoverageState, Criterion, Profile
from gapsight.coverage.layout import Layout
from gapsight.coverage.surprise import TooFewTraces
from gapsight.data import Data
from gapsight.data.subset import drawn_from

_MOST_NAMED = 3
_FEWEST_TO_HOLD_OUT = 10

_STATE_THEM = "State the training images, as in `profile: {images: train}`."
_NO_IMAGES = f"The check has no training images to compare with. {_STATE_THEM}"
_SAVED_PROFILE = f"A saved profile holds figures about the neurons, and no images. {_STATE_THEM}"
_TOO_FEW = "The profile has too few images to hold some out. Give it more."


@dataclass
class Measurement:
    check: Check
    context: Context
    layout: Layout
    criteria: Sequence[Criterion]
    doubts: list[str] = field(default_factory=list)
    """Why a figure is missing. Any makes the check inconclusive."""
    cannot_show: str | None = None

    def take(self, source: Profile | Data | None, others: Sequence[Invariance]) -> CoverageResult:
        training = self._training(source) if isinstance(source, Data) else None
        profile, file = source if isinstance(source, Profile) else None, None
        if training and self._needs_profile:
            profile, file = training.profile(), f"{self._details}/profile.safetensors"
            profile.source = training.data.fingerprint(range(len(training.data)))
            profile.save(self.context.folder / file)
        state, units = self._empty(profile), list[Path]()
        state = state and self._feed(state, self.context.data, "the data", units)
        scores, usual, missing = self._scores(state), tuple[Scale, ...](), tuple[Untested, ...]()
        if state and training:
            usual, missing = self._beside_training(state, training, units)
        elif state and self.cannot_show is None:
            self.cannot_show = _SAVED_PROFILE if profile else _NO_IMAGES
        added = tuple(self._added(state, other) for other in others) if state else ()
        inputs = state.inputs if state else 0
        status, summary = self._verdict(scores, inputs)
        return CoverageResult(
            name=self.check.name,
            statement=self.check.statement,
            status=status,
            summary=summary,
            notes=self._notes(source, profile),
            rule=self.layout.rule,
            neurons=self.layout.neurons,
            layers=tuple(LayerFacts(name=x.name, neurons=x.width) for x in self.layout.layers),
            left_out=self.layout.left_out,
            inputs=inputs,
            profiled=profile.inputs if profile else None,
            profile=file,
            scores=scores,
            added=added,
            scales=usual,
            untested=missing,
            cannot_show=self.cannot_show,
            profile_source=profile.source if profile else None,
        )

    @property
    def _details(self) -> str:
        return f"details/{self.check.folder_name}"

    @property
    def _needs_profile(self) -> bool:
        return any(criterion.needs_profile for criterion in self.criteria)

    def _training(self, data: Data) -> Training | None:
        keep, name = most_kept(self.layout), self.check.name
        if not self._needs_profile:
            data = drawn_from(data, keep, self.context.seed)
        try:
            return read_training(data, self.layout, self.criteria, name, self.context, keep=keep)
        except UnusableProfile as error:
            if self._needs_profile:
                self.doubts.append(str(error))
            self.cannot_show = str(error)
            return None

    def _empty(self, profile: Profile | None) -> CoverageState | None:
        try:
            return None if self.doubts else CoverageState(self.layout, self.criteria, profile)
        except TooFewTraces as error:
            self.doubts.append(str(error))
            return None

    def _beside_training(
        self, state: CoverageState, training: Training, units: list[Path]
    ) -> tuple[tuple[Scale, ...], tuple[Untested, ...]]:
        tests = Tests(RecordJob(self.check.name, self.layout), units, state.inputs)
        random = np.random.default_rng(derive_seed(self.context.seed, self.check.name))
        if len(training.kept) >= _FEWEST_TO_HOLD_OUT:
            with suppress(TooFewTraces):
                return (
                    scales(state, training, tests, random),
                    untested(state, training, tests, self._details, self.context, random),
                )
        self.cannot_show = _TOO_FEW
        return (), ()

    def _feed(
        self, state: CoverageState, data: Data, title: str, units: list[Path] | None = None
    ) -> CoverageState | None:
        """`units` gains the folders that hold the activations."""
        job, unusable = RecordJob(f"{self.check.name}: {title}", self.layout), []
        for unit in self.context.units(job, data):
            if units is not None:
                units.append(unit)
            samples, activations = job.read(unit)
            unusable += [s for s, fine in zip(samples, activations.finite, strict=True) if not fine]
            if not unusable:
                state.update(activations)
        if unusable:
            self.doubts.append(
                f"In {title}, activations are NaN or infinite for {_first_few(unusable)}."
            )
        elif not state.inputs:
            self.doubts.append(f"No image of {title} could be used.")
        return state if state.inputs and not unusable else None

    def _added(self, state: CoverageState, source: Invariance) -> Added:
        context, result = self.context, self.context.results[source.name]
        assert isinstance(result, InvarianceResult)
        made = worst_images(result.findings, source.changes, context.folder)
        seed = derive_seed(context.seed, source.name)
        scores, control = (
            self._scores(self._feed(state.copy(), data, f"the {title} of '{source.name}'"))
            for title, data in (
                ("images", MadeImages(context.data, made)),
                ("control", ControlImages(context.data, made, seed)),
            )
        )
        return Added(
            check=source.name,
            inputs=state.inputs,
            changed=len(made),
            scores=scores,
            control=control,
        )

    def _scores(self, state: CoverageState | None) -> tuple[Score, ...]:
        return tuple(map(Score.of, state) if state else map(Score.unmeasured, self.criteria))

    def _verdict(self, scores: Sequence[Score], inputs: int) -> tuple[Status, str]:
        basis = f"{self.layout.neurons:,} neurons (by the rule '{self.layout.rule}')"
        short = [
            f"{s.label} is {s.written(s.value)}, below its minimum of {s.written(s.minimum)}"
            for s in scores
            if s.falls_short
        ]
        if short:
            return "failed", " ".join([f"Of {basis}: {'; '.join(short)}.", *self.doubts])
        if self.doubts:
            return "inconclusive", " ".join(self.doubts)
        figures = _first_few([f"{score.label} {score.written(score.value)}" for score in scores])
        summary = f"Coverage of {basis} by {inputs:,} input{'s' * (inputs != 1)}: {figures}."
        if any(score.minimum is not None for score in scores):
            return "passed", f"{summary} Every minimum is met."
        return "measured", summary

    def _notes(self, source: Profile | Data | None, profile: Profile | None) -> tuple[str, ...]:
        notes = [f"Profile: {note}" for note in source.notes] if isinstance(source, Data) else []
        if profile and 0 < len(profile.traces) < profile.inputs:
            notes.append(
                f"Surprise is measured against {len(profile.traces):,} of the {profile.inputs:,} "
                "training images, drawn at random, to save memory."
            )
        if self.layout.left_out:
            notes.append(
                "These layers never ran, or have no values of one image alone, and are not "
                f"counted: {_first_few(self.layout.left_out)}."
            )
        return tuple(notes)


def _first_few(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
