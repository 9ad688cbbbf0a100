"""What a retraining reports, as `retraining.json` stores it."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from gapsight.core.intervals import Rate
from gapsight.core.record import Record
from gapsight.core.version import FORMAT

REPORT_FILE = "retraining.json"
WEIGHTS_FILE = "model.safetensors"

Role = Literal["trained", "not_trained", "probe"]


class BeforeAndAfter(Record):
    before: Rate
    after: Rate


class Fates(Record):
    """What became of the gaps of the original model."""

    repaired: int = 0
    remain: int = 0
    now_wrong: int = 0
    """The unchanged image is wrong now. That takes it out of the gap rate, and is no repair."""
    inconclusive: int = 0


class Statement(Record):
    """How one check fared on the held-out images."""

    name: str
    role: Role
    """A probe is a built-in statement, for a suite that has none left over."""
    gap_rate: BeforeAndAfter
    """Verified gaps of any grade, among the images that were searched to a verdict."""
    holds: BeforeAndAfter
    """Images that are right and gave no gap, among all that were tried."""
    inconclusive: BeforeAndAfter
    earlier_gaps: Fates
    new_gaps: int


class Epoch(Record):
    """Right answers on the training images, as each batch came."""

    clean: Rate
    worst: Rate


class Retraining(Record):
    format: int = FORMAT
    kind: Literal["retraining"] = "retraining"
    model: str
    data: str
    seed: int
    search_seed: int
    """Of the searches before and after, which training never used."""
    accuracy: BeforeAndAfter
    """On the clean held-out images."""
    statements: tuple[Statement, ...]
    learning_rate: float
    steps: int
    """The budget of each search while training."""
    queries: int
    """The images that those searches tried."""
    epochs: tuple[Epoch, ...]
    trained_on: tuple[str, ...]
    held_out: tuple[str, ...]
    notes: tuple[str, ...] = ()
    folder: Path = Field(default=Path(), exclude=True)

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS_FILE
