"""The units behind any use of coverage: a block's profile, or its neuron values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gapsight.checks.base import Context, Job, Workspace
from gapsight.core.errors import InputError
from gapsight.core.hashing import digest
from gapsight.coverage import Activations, CoverageState, Criterion, Profile, Recorder
from gapsight.coverage.layout import Layout
from gapsight.coverage.storage import reading_arrays, write_arrays
from gapsight.data import Data

_FILE = "coverage.safetensors"
_UNUSABLE = "unusable"
_ACTIVATIONS = "activations"


@dataclass(frozen=True)
class _LayerJob(Job):
    title: str
    layout: Layout

    def fingerprint(self) -> str:
        return digest(type(self).__name__, self.layout.model_dump(include={"layers", "weights"}))

    def _batches(self, work: Workspace) -> Iterator[Activations]:
        recorder, count = Recorder(work.model, self.layout), len(work.samples)
        for first in range(0, count, work.batch_size):
            yield recorder.read(work.samples[first : first + work.batch_size])
            work.on_progress(min(1, (first + work.batch_size) / count))


class ProfileJob(_LayerJob):
    batches_per_block = 8

    def __call__(self, work: Workspace) -> None:
        profile = Profile(self.layout)
        for activations in self._batches(work):
            if not activations.finite.all():
                (work.folder / _UNUSABLE).touch()
                return
            profile.update(activations)
        profile.save(work.folder / _FILE)

    def read(self, unit: Path) -> Profile | None:
        """None if an activation was no number."""
        return None if (unit / _UNUSABLE).exists() else Profile.load(unit / _FILE, self.layout)


class RecordJob(_LayerJob):
    """Keeps values and not cells: they are smaller than KMNC's table, and serve any criterion."""

    batches_per_block = 4

    def __call__(self, work: Workspace) -> None:
        whole = Activations.join(list(self._batches(work)))
        arrays = {"values": whole.values, "least": whole.least, "greatest": whole.greatest}
        samples = [sample.id for sample in work.samples]
        write_arrays(work.folder / _FILE, _ACTIVATIONS, arrays, samples=samples)

    def read(self, unit: Path) -> tuple[list[str], Activations]:
        """The samples' ids, and their activations."""
        with reading_arrays(unit / _FILE, _ACTIVATIONS) as (arrays, facts):
            return facts["samples"], Activations(self.layout, **arrays)


def profile_of(training: Profile | Data, layout: Layout, title: str, context: Context) -> Profile:
    """For work that cannot go on without a profile, so that one it cannot make is refused."""
    if isinstance(training, Profile):
        return training
    job, profile = ProfileJob(f"{title}: profile", layout), Profile(layout)
    for unit in context.units(job, training):
        if (part := job.read(unit)) is None:
            raise InputError(f"{training.name} gives NaN or infinite activations. Mend the model.")
        profile.merge(part)
    return profile


def covered_by(
    data: Data, criteria: Sequence[Criterion], profile: Profile, title: str, context: Context
) -> CoverageState:
    job = RecordJob(f"{title}: the data", profile.layout)
    state = CoverageState(profile.layout, criteria, profile)
    for unit in context.units(job, data):
        activations = job.read(unit)[1]
        state.update(activations[activations.finite])
    return state
