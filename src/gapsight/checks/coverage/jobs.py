"""The units of a coverage check: a block's profile, or its neuron values."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gapsight.checks.base import Bench, Job
from gapsight.core.hashing import digest
from gapsight.coverage import Activations, Profile, Recorder
from gapsight.coverage.layout import Layout
from gapsight.coverage.storage import reading_arrays, write_arrays

_FILE = "coverage.safetensors"
_UNUSABLE = "unusable"
_ACTIVATIONS = "activations"


@dataclass(frozen=True)
class _LayerJob(Job):
    title: str
    layout: Layout

    def fingerprint(self) -> str:
        return digest(type(self).__name__, self.layout.model_dump(include={"layers", "weights"}))

    def _batches(self, bench: Bench) -> Iterator[Activations]:
        recorder, count = Recorder(bench.model, self.layout), len(bench.samples)
        for first in range(0, count, bench.batch_size):
            yield recorder.read(bench.samples[first : first + bench.batch_size])
            bench.on_progress(min(1, (first + bench.batch_size) / count))


class ProfileJob(_LayerJob):
    batches_per_block = 8

    def __call__(self, bench: Bench) -> None:
        profile = Profile(self.layout)
        for activations in self._batches(bench):
            if not activations.finite.all():
                (bench.folder / _UNUSABLE).touch()
                return
            profile.update(activations)
        profile.save(bench.folder / _FILE)

    def read(self, unit: Path) -> Profile | None:
        """None if an activation was no number."""
        return None if (unit / _UNUSABLE).exists() else Profile.load(unit / _FILE, self.layout)


class RecordJob(_LayerJob):
    """Keeps values and not cells: they are smaller than KMNC's table, and serve any criterion."""

    batches_per_block = 4

    def __call__(self, bench: Bench) -> None:
        whole = Activations.join(list(self._batches(bench)))
        arrays = {"values": whole.values, "least": whole.least, "greatest": whole.greatest}
        samples = [sample.id for sample in bench.samples]
        write_arrays(bench.folder / _FILE, _ACTIVATIONS, arrays, samples=samples)

    def read(self, unit: Path) -> tuple[list[str], Activations]:
        """The samples' ids, and their activations."""
        with reading_arrays(unit / _FILE, _ACTIVATIONS) as (arrays, facts):
            return facts["samples"], Activations(self.layout, **arrays)
