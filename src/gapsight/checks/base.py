"""The family of checks, and what the runner offers them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol

from pydantic import Field

from gapsight.checks.results import CheckResult
from gapsight.core.sample import Sample
from gapsight.core.spec import Kind
from gapsight.data import Data
from gapsight.engine import PredictionCache
from gapsight.models import Model

_LONGEST_FOLDER_NAME = 60


@dataclass(frozen=True)
class Workspace:
    """Where a job does one unit of work."""

    model: Model
    samples: Sequence[Sample]
    folder: Path
    """Empty, and the job's own. What it puts below `images/` and `details/` is published at the
    same path in the run's folder."""
    batch_size: int
    on_progress: Callable[[float], None] = lambda share: None
    fused_model: Callable[[], Model] | None = None
    """Gives a faster copy of the model, for a search. Its layers differ, so read no activations."""
    cache: PredictionCache = field(default_factory=PredictionCache)


class Job(ABC):
    """Work that is done block by block. It may be sent to another process."""

    title: str
    batches_per_block: int = 1
    """A block is this many default batches. Raise it where a sample is little work."""

    @abstractmethod
    def fingerprint(self) -> str | None:
        """A hash of all it depends on besides model and samples; None forbids reuse."""

    @abstractmethod
    def __call__(self, work: Workspace) -> None:
        """Write the results for `bench.samples` into `bench.folder`."""


class Context(Protocol):
    model: Model
    data: Data
    seed: int
    folder: Path
    batch_size: int
    first_sample: Sample
    """The first of the data that could be read."""
    checks: Sequence["Check"]
    results: Mapping[str, CheckResult]
    """Of the checks that have run so far."""

    @property
    def probe_samples(self) -> Sequence[Sample]:
        """A few samples from all over the data."""

    def units(self, job: Job, data: Data | None = None) -> Iterator[Path]:
        """Do or reuse the job's units on `data` or the suite's, and give their folders in order.

        Unreadable samples are left out, and the runner adds them to the check's result.
        """


class Check(Kind):
    name: str = Field(min_length=1)
    statement: str | None = None

    result_type: ClassVar[type[CheckResult]] = CheckResult

    @property
    def folder_name(self) -> str:
        """The name, made safe for any file system."""
        safe = re.sub(r"[^\w.+-]+", "_", self.name).strip(".")[:_LONGEST_FOLDER_NAME]
        return safe or "_"

    @property
    def needs(self) -> tuple[str, ...]:
        """The names of checks that must run first."""
        return ()

    @abstractmethod
    def prepare(self, context: Context) -> None:
        """Refuse whatever cannot work, before any check has begun."""

    @abstractmethod
    def run(self, context: Context) -> CheckResult: ...
