"""Run a coverage check's jobs, and merge their units into its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gapsight.checks.base import Check, Context
from gapsight.checks.coverage.added import ControlImages, MadeImages, worst_images
from gapsight.checks.coverage.results import Added, CoverageResult, LayerFacts, Score
from gapsight.checks.invariance.check import Invariance
from gapsight.checks.invariance.results import InvarianceResult
from gapsight.checks.recording import ProfileJob, RecordJob
from gapsight.checks.results import Status
from gapsight.core.streams import derive_seed
from gapsight.coverage import CoverageState, Criterion, Profile
from gapsight.coverage.layout import Layout
from gapsight.data import Data

_MOST_NAMED = 3


@dataclass
class Measurement:
    check: Check
    context: Context
    layout: Layout
    criteria: Sequence[Criterion]
    doubts: list[str] = field(default_factory=list)
    """Why a figure is missing. Any makes the check inconclusive."""

    def take(
        self, training: Profile | Data | None, sources: Sequence[Invariance]
    ) -> CoverageResult:
        profile, file = training, None
        if isinstance(profile, Data):
            profile, file = self._profile(profile)
        state = None
        if not self.doubts:
            empty = CoverageState(self.layout, self.criteria, profile)
            state = self._feed(empty, self.context.data, "the data")
        scores = self._scores(state)
        added = tuple(self._added(state, source) for source in sources) if state else ()
        inputs = state.inputs if state else 0
        status, summary = self._verdict(scores, inputs)
        return CoverageResult(
            name=self.check.name,
            statement=self.check.statement,
            status=status,
            summary=summary,
            notes=self._notes(training),
            rule=self.layout.rule,
            neurons=self.layout.neurons,
            layers=tuple(LayerFacts(name=x.name, neurons=x.width) for x in self.layout.layers),
            left_out=self.layout.left_out,
            inputs=inputs,
            profiled=profile.inputs if profile else None,
            profile=file,
            scores=scores,
            added=added,
        )

    def _profile(self, data: Data) -> tuple[Profile | None, str | None]:
        job, profile = ProfileJob(f"{self.check.name}: profile", self.layout), Profile(self.layout)
        for unit in self.context.units(job, data):
            if (part := job.read(unit)) is None:
                self.doubts.append("The profile's images give NaN or infinite activations.")
                return None, None
            profile.merge(part)
        if not profile.inputs:
            self.doubts.append("No image of the profile could be used.")
            return None, None
        file = f"details/{self.check.folder_name}/profile.safetensors"
        profile.save(self.context.folder / file)
        return profile, file

    def _feed(self, state: CoverageState, data: Data, title: str) -> CoverageState | None:
        job, unusable = RecordJob(f"{self.check.name}: {title}", self.layout), []
        for unit in self.context.units(job, data):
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
        basis = f"{self.layout.neurons:,} neurons ({self.layout.rule})"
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

    def _notes(self, training: Profile | Data | None) -> tuple[str, ...]:
        notes = (
            [f"Profile: {note}" for note in training.notes] if isinstance(training, Data) else []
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
