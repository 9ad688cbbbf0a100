"""What the phases measure, as findings store it. Paths are relative to the run's folder."""

from typing import Any, Literal, Self

from gapsight.core.answer import AnnotatedBox, Answer, Match
from gapsight.core.intervals import Rate
from gapsight.core.record import Record
from gapsight.core.sample import Box
from gapsight.engine.grading import Grade, is_failing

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
    match: Match | None = None
    """Of an unchanged image whose objects of this class are annotated."""
    annotations: tuple[AnnotatedBox, ...] = ()
    """Of an unchanged image: the annotations that its claim rests on."""

    def beside(self, after: "Outcome | None") -> Self:
        """This unchanged image's outcome, in words about the output that `after` speaks of."""
        if after is None or after.answer.was is None:
            return self
        answer = self.answer.model_copy(update={"text": after.answer.was})
        return self.model_copy(update={"answer": answer})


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


class Rung(Record):
    """What one change of a ladder gave."""

    change: str
    verdict: Verdict
    grade: Grade | None
    queries: int


class Examination(Record):
    """All that the engine found out about one claim on one sample."""

    sample: str
    verdict: Verdict
    grade: Grade | None = None
    """Of a gap, unless no evidence was gathered for it."""
    reason: str | None = None
    """Why it is `inconclusive` or `already_wrong`."""
    object: str | None = None
    """Which object of the sample was followed, where each gets its own finding."""
    label: str | None = None
    expected: str | None = None
    """What had to hold, in words that follow "the answer": `stays in vehicle`."""
    classes: tuple[int, ...] | None = None
    """The classes that a classifier was expected to stay in, by the model's numbers."""
    change: dict[str, Any]
    words: str | None = None
    """The worst change in words: `hue +140°`."""
    parameters: dict[str, float | str] = {}
    search: dict[str, Any] | None = None
    queries: int = 0
    """Changed images that the search tried."""
    broken_share: float = 0
    """The share of those that broke the expectation."""
    stopped: str | None = None
    """Why the search ended: `budget`, `goal`, `plateau`, `exhausted` or `no_gradient`."""
    before: Outcome | None = None
    after: Outcome | None = None
    image: str | None = None
    """The worst image."""
    motion: Motion | None = None
    """How the change moved it, if it did."""
    original: str | None = None
    region: str | None = None
    """The region as a grey image; None if the whole image could change."""
    size: tuple[int, int] | None = None
    """The height and width of the saved images, which may be a reduced copy's."""
    frame: Box | None = None
    """The part of the image that the model sees. Padding makes it reach past the edges."""
    input_size: tuple[int, int] | None = None
    """The height and width that `frame` is resized to."""
    visible: float | None = None
    """The share of the region that lies inside `frame`."""
    steps: tuple[Step, ...] = ()
    """The score at each step, thinned to at most 100."""
    strip: str | None = None
    """Small pictures of equal width, side by side: the worst so far at each of `strip_steps`."""
    strip_steps: tuple[Step, ...] = ()
    evidence: Evidence | None = None
    reach: Reach | None = None
    ladder: tuple[Rung, ...] = ()
    """Each change that was tried, where the check lists several."""
    notes: tuple[str, ...] = ()

    def aligned(self) -> Self:
        """With `before` and `after` about the same output."""
        return self.model_copy(update={"before": self.before and self.before.beside(self.after)})

    def fails(self, fail_on: Grade) -> bool:
        return is_failing(self.verdict, self.grade, fail_on)
