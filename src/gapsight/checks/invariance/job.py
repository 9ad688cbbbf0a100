"""One unit of an invariance check: the engine's loop on a block of samples."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from gapsight.checks.base import Job, Workspace
from gapsight.checks.invariance.pull import write_logits
from gapsight.checks.invariance.results import Finding
from gapsight.core.fingerprint import fingerprint
from gapsight.engine import Examination, ImageWriter, Loop, MetamorphicTest, Oracle

_FINDINGS_FILE = "findings.json"
_WRITTEN, _READ = TypeAdapter(list[Examination]), TypeAdapter(list[Finding])


def read_findings(unit: Path) -> list[Finding]:
    return _READ.validate_json((unit / _FINDINGS_FILE).read_bytes())


@dataclass(frozen=True)
class InvarianceJob(Job):
    title: str
    folder_name: str
    test: MetamorphicTest

    def fingerprint(self) -> str | None:
        return fingerprint(self.title, self.folder_name, *vars(self.test).values())

    def __call__(self, work: Workspace) -> None:
        fused = work.fused_model() if work.fused_model else None
        oracle = Oracle(work.model, self.test.expect, work.batch_size, fused, work.cache)
        writer = ImageWriter(work.folder, self.folder_name)
        loop = Loop(self.test, oracle, writer, work.on_progress)
        found = [one.aligned() for one in loop.run(work.samples)]
        write_logits(loop.logits, work.folder)
        (work.folder / _FINDINGS_FILE).write_bytes(_WRITTEN.dump_json(found))
