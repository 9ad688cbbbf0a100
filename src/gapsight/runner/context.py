"""What checks see of a run: the model, the data, and a way to get their units done."""

import math
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from gapsight.checks import Check
from gapsight.checks.base import Job
from gapsight.checks.results import CheckResult
from gapsight.core.errors import InputError, at_field
from gapsight.core.hashing import digest
from gapsight.core.sample import Sample, Unreadable
from gapsight.core.user_code import NamedCode
from gapsight.core.version import __version__
from gapsight.data import Data
from gapsight.models import Model
from gapsight.runner.progress import Progress
from gapsight.runner.reuse import Reuse
from gapsight.runner.store import Store
from gapsight.runner.unit import Unit
from gapsight.runner.worker import Executor, Worker

# Sixteen photos at 224 px. More gains nothing on a CPU, and makes each unit a greater loss.
_PIXELS_PER_BATCH = 16 * 224 * 224
_LARGEST_BATCH = 256
_PROBE_SAMPLES = 8


class RunContext:
    def __init__(
        self,
        model: Model,
        data: Data,
        checks: Sequence[Check],
        seed: int,
        folder: Path,
        batch_size: int | None,
        progress: Progress,
        model_code: NamedCode | None = None,
    ) -> None:
        self.model, self.data, self.checks, self.seed = model, data, checks, seed
        self.folder, self.progress = folder, progress
        self.results: Mapping[str, CheckResult] = {}
        self.unreadable: list[Unreadable] = []
        self.store: Store | None = None
        self.inputs: set[Path] = set()
        """The files and folders that the run reads, and so must not replace."""
        self.notes: list[str] = []
        with at_field("data"):
            first = _first_readable(data, model)
        with at_field("model"):
            probe = model.inspect(first, lambda: self.probe_samples)
        self.first_sample = model.adapt(first)
        pixels = math.prod(model.preprocessing.input_size(first.size))
        # Blocks ignore --batch-size, so that a run can resume with another.
        self.block = max(1, min(_LARGEST_BATCH, _PIXELS_PER_BATCH // pixels))
        self.batch_size = batch_size or self.block
        self.executor: Executor = Worker(model, self.first_sample, self.batch_size)
        self.weights = model.weights_fingerprint()
        self.model_fingerprint = self.weights and digest(self.weights, model.origin, probe)
        self.reuse = Reuse(model, model_code or {})

    @cached_property
    def probe_samples(self) -> tuple[Sample, ...]:
        """A few samples from all over the data, to try the model on."""
        count, side = min(_PROBE_SAMPLES, len(self.data)), self.model.preprocessing.input_side
        rows = (number * len(self.data) // count for number in range(count))
        read = (entry for row in rows for entry in self.data.read(range(row, row + 1), side))
        return tuple(entry for entry in read if isinstance(entry, Sample))

    def units(self, job: Job, data: Data | None = None) -> Iterator[Path]:
        assert self.store is not None, "Units are for `run`, not for `prepare`."
        data = self.data if data is None else data
        told = 0.0

        def tell(unit: Unit, share: float) -> None:
            nonlocal told
            reached = max(told, unit.rows.start + share * len(unit.rows))
            self.progress.advance(reached - told)
            told = reached

        self.progress.start(job.title, len(data))
        for unit in self.executor.complete(self._plan(job, data, self.store), tell):
            tell(unit, 1)
            self.store.publish(unit.place)
            count, unreadable = unit.contents()
            self.unreadable += unreadable
            if count:
                yield unit.place

    def _plan(self, job: Job, data: Data, store: Store) -> Iterator[Unit]:
        size, recipe = self.block * job.batches_per_block, job.fingerprint()
        dependencies = self.reuse.dependencies()
        for first in range(0, len(data), size):
            rows = range(first, min(first + size, len(data)))
            parts = {
                "the model": self.model.origin and self.model_fingerprint,
                f"a part of '{job.title}'": recipe,
                "the data": self.model.origin and recipe and data.fingerprint(rows),
            }
            live = next((name for name, part in parts.items() if part is None), None)
            # A stale pass is worse than lost time, so anything live gets a key that never recurs.
            key = uuid.uuid4().hex if live else digest(__version__, *parts.values())[:32]
            unit = Unit(job, data, rows, store.place(key), dependencies)
            self.reuse.vet(unit, store, live)
            yield unit


def _first_readable(data: Data, model: Model) -> Sample:
    reason = "it holds none"
    for row in range(len(data)):
        (entry,) = data.read(range(row, row + 1), model.preprocessing.input_side)
        if isinstance(entry, Sample):
            return entry
        reason = entry.reason
    raise InputError(f"No image of {data.name} could be read: {reason}")
