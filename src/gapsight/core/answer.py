"""A model's output for one image, in a form that people and files can read."""

from gapsight.core.record import Record


class ClassScore(Record):
    label: str
    probability: float
    expected: bool = False
    """Whether the expectation accepts this class."""


class Answer(Record):
    text: str
    """The output in a few words, such as `tabby (0.82)`."""
    label: str | None = None
    """What the model took the image for, to count mistakes by."""
    top: tuple[ClassScore, ...] = ()
    """The ten likeliest classes of a classifier."""
