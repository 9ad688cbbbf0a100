"""What a retraining reports, as `retraining.json` stores it."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from gapsight.checks.results import Status
from gapsight.checks.shortcuts.results import Estimate
from gapsight.core.intervals import Rate
from gapsight.core.record import Record
from gapsight.core.version import FORMAT

REPORT_FILE = "retraining.json"
WEIGHTS_FILE = "model.safetensors"
PAGE_FILE = "report.html"
DISCOVERY = "discovery"

Method = Literal["last-layer", "fine-tune"]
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


class GroupAccuracy(Record):
    """On the held-out photos of one class that have a cue, or that lack it."""

    cue: str
    label: str
    with_cue: bool
    edited: int
    """How many of them had the cue put in or taken out. The rest are as they were taken."""
    accuracy: BeforeAndAfter
    gain: Estimate | None
    """Paired by photo. None for a group without photos."""
    counted: bool
    """Whether it has photos enough to be the worst group."""


class Mistake(Record):
    """An image that the model got right before."""

    sample: str
    edit: str | None
    """What was put in or taken out, if anything."""
    before: str
    after: str


class RepairedCue(Record):
    id: str
    name: str
    toward: str
    checks: dict[str, tuple[Status, Status]]
    """How each of its checks ends on the held-out photos, before and after."""


class Rediscovery(Record):
    """A new discovery, on the repaired model."""

    status: Status
    sentences: tuple[str, ...]
    ran: bool = True


class Repair(Record):
    """What became of the shortcuts of a suite from `discover`."""

    verdict: Literal["improved", "not_proven", "worse"]
    sentence: str
    warnings: tuple[str, ...]
    cues: tuple[RepairedCue, ...]
    groups: tuple[GroupAccuracy, ...]
    worst_group: BeforeAndAfter
    """Each model's own."""
    worst_gain: Estimate
    mean_gain: Estimate
    """Of the mean over the groups."""
    accuracy_gain: Estimate
    """On the photos as they are."""
    now_wrong: tuple[Mistake, ...]
    now_right: int
    rediscovery: Rediscovery | None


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
    method: Method = "fine-tune"
    repair: Repair | None = None
    learning_rate: float
    """0 for the last layer alone, which has no `epochs` either."""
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
