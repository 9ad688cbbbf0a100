"""A work unit: one job on one fixed block of samples."""

import json
import shutil
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from gapsight.checks.base import Job, Workspace
from gapsight.core.files import naming_the_file
from gapsight.core.sample import Sample, Unreadable
from gapsight.core.version import FORMAT
from gapsight.data import Data
from gapsight.engine import PredictionCache
from gapsight.models import Model
from gapsight.runner.dependencies import Dependencies

_UNIT_FILE = "unit.json"


@dataclass(frozen=True)
class Unit:
    job: Job
    data: Data
    rows: range
    place: Path
    dependencies: Dependencies

    @property
    def done(self) -> bool:
        return (self.place / _UNIT_FILE).is_file()

    def compute(
        self,
        model: Model,
        fused_model: Callable[[], Model],
        batch_size: int,
        on_progress: Callable[[float], None],
        cache: PredictionCache,
    ) -> None:
        """Do the work. The unit appears at its place whole, or not at all."""
        read = self.data.read(self.rows, model.preprocessing.input_side)
        samples = [model.adapt(entry) for entry in read if isinstance(entry, Sample)]
        unreadable = [entry for entry in read if isinstance(entry, Unreadable)]
        passing = (f"{one.sample} could not be read then" for one in unreadable if one.passing)
        partial = self.place.with_suffix(f".{uuid.uuid4().hex[:8]}")
        work = Workspace(model, samples, partial, batch_size, on_progress, fused_model, cache)
        partial.mkdir()
        try:
            with naming_the_file(self.place.parent):
                if samples:
                    with model.measuring():
                        self.job(work)
                facts = {
                    "format": FORMAT,
                    "samples": len(samples),
                    "unreadable": list(map(asdict, unreadable)),
                    "depends_on": self.dependencies.record(next(passing, None)),
                }
                (partial / _UNIT_FILE).write_text(json.dumps(facts))
            try:
                partial.rename(self.place)
            except OSError:
                if not self.done:  # Else another worker was faster, and its unit is as good.
                    raise
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def objection(self) -> str | None:
        """Why the unit that an earlier run left at this place may not be reused, if so."""
        try:
            facts = json.loads((self.place / _UNIT_FILE).read_bytes())
        except (OSError, ValueError):  # A power cut can leave an empty file.
            return "its files are damaged"
        return self.dependencies.objection(facts.get("depends_on"))

    def contents(self) -> tuple[int, list[Unreadable]]:
        """How many samples the finished unit holds, and those that could not be read."""
        facts = json.loads((self.place / _UNIT_FILE).read_bytes())
        return facts["samples"], [Unreadable(**entry) for entry in facts["unreadable"]]
