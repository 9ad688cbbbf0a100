"""The statements that a scan can make about a model and its data, unasked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gapsight import changes
from gapsight.changes import Change
from gapsight.checks import Invariance
from gapsight.checks.base import Context
from gapsight.core.errors import InputError, suggest
from gapsight.core.scene import Scene
from gapsight.core.space import Space
from gapsight.data import Data
from gapsight.expectations import Expectation, KeepsAnswer
from gapsight.models import Model
from gapsight.regions import Foreground, Grow, Mask, Objects, Outside, Region
from gapsight.search import CMA, Random

MIN_SAMPLES = 20
"""No gap in fewer images than this leaves room for a gap rate above one in six."""
SWAP = "swap"

_OF_THE_WHOLE: tuple[Change, ...] = (
    *(changes.Hue(), changes.Lighting(), changes.Shadow()),
    *(changes.Fog(), changes.Rain(), changes.Snow()),
    *(changes.Rotation(), changes.Shift(), changes.Scale(), changes.Shear()),
    *(changes.Blur(), changes.MotionBlur(), changes.LowResolution()),
    *(changes.Noise(), changes.Jpeg(), changes.Patch()),
)
_OF_AN_OBJECT = {"hue": changes.Hue(), "repaint": changes.Repaint(), "wrap": changes.Wrap()}
_OF_A_BACKGROUND = {
    "hue": changes.Hue(),
    "plain": changes.Background(),
    "blur": changes.Background(blur=0.03),
}
# With more parameters than this, a few steps teach a search nothing that chance would not.
_MOST_TO_STEER = 12
_FEWEST_STEPS_TO_STEER = 8
# These work on the photo's own pixels, so a smaller copy would be changed otherwise.
_TIED_TO_SIZE = ("low_resolution", "noise", "jpeg")
# Nothing is gentle about a new coat or a new backdrop, so an equal rate is a little less alarming.
_WEIGHT_OF_REPLACING = 0.75
_MOST_SWAPPED = 4
_MOST_NAMED = 3


@dataclass(frozen=True)
class Candidate:
    name: str
    subject: str
    """The change and its place, as the subject of a sentence."""
    change: Change
    region: Region | None
    expect: Expectation | None
    space: Space
    by_object: bool
    """Whether an image can hold several findings."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """More of its check's fields."""

    @property
    def weight(self) -> float:
        """Less for a change that is always at full strength, with only its manner searched."""
        replaces = all(one.idle or one.count == 1 for one in self.space.ranges.values())
        return _WEIGHT_OF_REPLACING if replaces else 1

    def check(self, steps: int, survey: dict[str, Any] | None, **fields: Any) -> Invariance:
        # No search with gradients, so that a step costs one pass and any model can be scanned.
        steers = steps >= _FEWEST_STEPS_TO_STEER and self.space.free_size <= _MOST_TO_STEER
        if survey is not None and self.region is None and self.change.kind not in _TIED_TO_SIZE:
            survey = survey | {"downscale": True}
        return Invariance(
            name=self.name,
            statement=f"{self.subject} must not change the answer.",
            region=self.region,
            change=self.change,
            expect=self.expect,
            search=(CMA if steers else Random)(steps=steps),
            min_samples=MIN_SAMPLES,
            **{"survey": survey, **self.fields, **fields},
        )


class _Statement(NamedTuple):
    name: str
    subject: str
    change: Change
    region: Region | None = None
    fields: Mapping[str, Any] = {}


def candidates_for(
    context: Context, only: Sequence[str], folder: Path | None = None
) -> tuple[list[Candidate], list[str]]:
    """Those whose name or kind of change is in `only`, or all; and what the user should know.

    `folder` is where the images lie, if they are files.
    """
    expect, notes = _expectation(context.model, context.data)
    classifies = context.model.task == "classification"
    found = list(_statements(context.data))
    swaps = list(_swaps(context.data, folder)) if classifies and folder else []
    if SWAP in only and not swaps:
        raise InputError(
            "To swap backgrounds, a scan needs a classifier, and a folder of photos for each class."
        )
    known = [word for one in found for word in (one.name, one.change.kind)]
    known += [word for one in swaps for word in (one.name, SWAP)]
    for word in only:
        if word not in known:
            raise InputError(f"A scan of this data has no change '{word}'. {suggest(word, known)}")
    if only:
        found = [one for one in found if one.name in only or one.change.kind in only]
        found += [one for one in swaps if one.name in only or SWAP in only]
    elif not (context.data.mask_names or context.data.object_labels):
        notes.append("With --masks or --coco, objects and backgrounds would be tried too.")
    if classifies and not only:
        swap = f"`--only {SWAP}` swaps backgrounds between classes, with no masks. " * bool(swaps)
        notes.append(
            f"{swap}To look for a shortcut, such as a logo or the snow behind a wolf, "
            "run `gapsight discover` on the same model and photos."
        )
    if context.model.preprocessing.channels == 1:
        found = [one for one in found if one.change.kind != "hue"]
        notes.append("The model takes grey images, so hue was not tried.")
    scene = Scene.of([context.first_sample], [0])
    return [
        Candidate(name, subject, change, region, expect, change.space(scene), not classifies, more)
        for name, subject, change, region, more in found
    ], notes


def _statements(data: Data) -> Iterator[_Statement]:
    yield from (_Statement(change.kind, change.phrase, change) for change in _OF_THE_WHOLE)
    regions: dict[str, Region] = {name: Mask(name=name) for name in data.mask_names}
    if data.object_labels:
        regions["annotated objects"] = Objects()
    for name, region in regions.items():
        words = f"the region '{name}'" if isinstance(region, Mask) else f"the {name}"
        stem = name.replace(" ", "_")
        for word, change in _OF_AN_OBJECT.items():
            yield _Statement(f"{stem}_{word}", f"{change.phrase} on {words}", change, region)
        for word, change in _OF_A_BACKGROUND.items():
            subject = f"{change.phrase} around {words}"
            yield _Statement(f"around_{stem}_{word}", subject, change, Outside(region=region))


def _swaps(data: Data, folder: Path) -> Iterator[_Statement]:
    """The largest classes' backgrounds behind the others, and as a control behind themselves."""
    sizes = Counter(label for label in data.row_labels() if label is not None)
    labels = [label for label, _ in sizes.most_common() if (folder / str(label)).is_dir()]
    around = Outside(region=Grow(region=Foreground(), by="2%"))
    for label in labels[:_MOST_SWAPPED] if len(labels) > 1 else ():
        change = changes.Background(folder=folder / str(label), erase_foreground=True)
        for name, whom, choice in (
            (f"{SWAP}_to_{label}", "another class", "except_classes"),
            (f"{SWAP}_within_{label}", f"another '{label}', as a control,", "classes"),
        ):
            # Not every photo has a clear foreground.
            fields = {choice: (label,), "allow_inconclusive": 0.5}
            subject = f"The background of a '{label}' behind {whom}"
            yield _Statement(name, subject, change, around, fields)


def _expectation(model: Model, data: Data) -> tuple[Expectation | None, list[str]]:
    if model.task != "classification":
        return None, []
    labels = data.distinct_labels()
    unfit = [f"'{label}'" for label in labels if not _fits(label, model)]
    if labels and not unfit:
        return None, []
    fallback = "so each image must keep the model's own first answer, right or wrong."
    if not labels:
        return None, [f"The images have no labels, {fallback}"]
    named = ", ".join(unfit[:_MOST_NAMED]) + (", ..." if len(unfit) > _MOST_NAMED else "")
    note = f"Labels that fit no one class of the model: {named}. The labels were not used, "
    hint = " --classes names the model's classes." if model.labels.names[0] == "0" else ""
    return KeepsAnswer(), [note + fallback + hint]


def _fits(label: str | int, model: Model) -> bool:
    try:
        model.labels.find(label)
    except InputError:
        return False
    return True
