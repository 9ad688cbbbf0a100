"""A model's output for one image, in a form that people and files can read."""

from typing import Literal

from gapsight.core.record import Record
from gapsight.core.sample import Box, Ignore

Match = Literal["found", "missed", "false_box"]
"""How a detector's answer to an unchanged image stands to one annotation, or to none."""


class ClassScore(Record):
    label: str
    probability: float
    expected: bool = False
    """Whether the expectation accepts this class."""


class Detection(Record):
    label: str
    score: float
    box: Box
    """In the pixels of the saved image."""
    followed: bool = False
    """Whether this is the box that the finding is about."""


class AnnotatedBox(Record):
    label: str
    box: Box
    """In the pixels of the saved image."""
    ignore: Ignore | None = None


class MaskRuns(Record):
    """A small copy of a predicted mask."""

    size: tuple[int, int]
    """Its height and width."""
    runs: tuple[int, ...]
    """Lengths of alternating runs, row by row, starting with one outside the mask."""
    frame: Box
    """The part of the saved image that it spans."""


class Answer(Record):
    text: str
    """The output in a few words, such as `tabby (0.82)`."""
    label: str | None = None
    """What the model took the image for, to count mistakes by."""
    top: tuple[ClassScore, ...] = ()
    """The ten likeliest classes of a classifier."""
    boxes: tuple[Detection, ...] = ()
    """What a detector found, the surest first."""
    missing: Box | None = None
    """Where the followed object should have been found, if it was not."""
    mask: MaskRuns | None = None
    values: tuple[float, ...] = ()
    """A regressor's first outputs."""
    was: str | None = None
    """Where `text` picks one of several outputs: that same one, for the unchanged image."""
