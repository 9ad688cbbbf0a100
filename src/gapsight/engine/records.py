"""What the phases measure, as findings store it. Paths are relative to the run's folder."""

from typing import Literal

from gapsight.core.answer import Answer
from gapsight.core.intervals import Rate
from gapsight.core.record import Record

Verdict = Literal["gap", "no_gap_found", "already_wrong", "inconclusive"]

Motion = tuple[tuple[float, ...], ...]
"""The 3 × 3 affine map from the original's pixels to those of a changed image."""


class Outcome(Record):
    """How one saved image fared, read back and sent through the real preprocessing."""

    answer: Answer
    score: float
    """What the expectation follows: for a classifier, the expected classes' probability."""
    margin: float
    """Below zero, the expectation is broken."""
    target_score: float | None = None
    """The probability of the search's target, if it had one."""


class Step(Record):
    """One image that a search tried. Step 0 is the unchanged image."""

    step: int
    score: float
    target_score: float | None = None


class Scatter(Record):
    """How jittered copies of one image fared."""

    broken: int
    total: int
    lowest: float | None
    """The range of their scores."""
    highest: float | None


class Control(Record):
    """The same search, with the same budget, on another part of the image."""

    about_region: bool | None
    """True if only the stated region gives a gap; None if the control cannot tell."""
    words: str
    area: float = 0
    """Its area, as a share of the region's."""
    verdict: Verdict | None = None
    queries: int = 0
    after: Outcome | None = None
    image: str | None = None
    region: str | None = None


class Smallest(Record):
    """The smallest change found that still fails, verified like the worst one."""

    words: str
    parameters: dict[str, float | str]
    after: Outcome
    image: str
    motion: Motion | None = None


class ScoreMap(Record):
    """The random draws, placed by the one or two parameters that the score depends on most."""

    axes: tuple[str, ...]
    places: tuple[tuple[float, ...], ...]
    scores: tuple[float, ...]
    broken: tuple[bool, ...]
    worst: tuple[float, ...]
    """The place of the worst image."""


class Evidence(Record):
    unchanged: Scatter
    """The unchanged image under jitter: the noise that a drop must stand out from."""
    draws: Rate
    """Plain random draws of the change that break the expectation."""
    survival: Scatter
    """The worst image under jitter."""
    control: Control | None = None
    smallest: Smallest | None = None
    score_map: ScoreMap | None = None


class Reach(Record):
    """Where in the network the worst image of a guided search went."""

    criterion: str
    new_cells: int
    """The cells that it hits and the suite's unchanged images do not."""
    corner_count: int
    """How many neurons it drives out of their profiled range."""
    corners: tuple[str, ...]
    """The first 50 of those, such as `conv2[7] above`."""
