"""What an export holds, and where each of its images came from."""

from typing import Any, Literal

from gapsight.core.record import Record
from gapsight.core.sample import Box
from gapsight.core.version import FORMAT
from gapsight.engine import Grade, Motion

MANIFEST_FILE = "manifest.json"
COCO_FILE = "annotations.json"

Labelling = Literal["data", "model-labelled"]


class LabelledBox(Record):
    label: str
    class_number: int
    box: Box
    crowd: bool = False


class Gap(Record):
    """One image of the training set."""

    file: str
    """Its path in the export."""
    size: tuple[int, int]
    """Its height and width."""
    sample: str
    """The source image. Keep all the gaps of one on the same side of a split."""
    check: str
    object: str | None
    image: str
    """Its path in the run."""
    grade: Grade | None
    change: dict[str, Any]
    words: str | None
    parameters: dict[str, float | str]
    motion: Motion | None
    mistaken_as: str
    """What the model answered."""
    labelling: Labelling
    """Whether its label or boxes are the data's own, or the model's on the unchanged image."""
    label: str | None = None
    class_number: int | None = None
    """The model's class that a classifier should learn to give."""
    boxes: tuple[LabelledBox, ...] | None = None


class BalancedImage(Record):
    """One image of a set that is balanced over a suite's cues."""

    file: str
    sample: str
    """The source image. Keep all the versions of one on the same side of a split."""
    label: str
    class_number: int | None
    cues: tuple[str, ...]
    """The ids of those that it shows."""
    edited: bool


class Manifest(Record):
    format: int = FORMAT
    kind: Literal["export"] = "export"
    layout: Literal["class_folders", "coco"]
    run: str
    suite: str | None
    model: str
    data: str
    gaps: tuple[Gap, ...]
    balanced: tuple[BalancedImage, ...] = ()
    notes: tuple[str, ...] = ()
    sha256: dict[str, str] = {}
    """Of each file that was written, so that a later export replaces only these."""
