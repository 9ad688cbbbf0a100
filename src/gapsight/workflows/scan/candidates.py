"""The statements that a scan can make about a model and its data, unasked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gapsight import changes
from gapsight.changes import Change
from gapsight.checks import Invariance
from gapsight.checks.base import Context
from gapsight.core.errors import InputError, suggest
from gapsight.core.scene import Scene
from gapsight.core.space import Space
from gapsight.data import Data
from gapsight.engine import Controls
from gapsight.expectations import Expectation, KeepsAnswer
from gapsight.models import Model
from gapsight.regions import Mask, Objects, Outside, Region
from gapsight.search import CMA, Random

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

    @property
    def replaces(self) -> bool:
        """Whether the change is always at full strength, and only its manner is searched."""
        return all(one.idle or one.count == 1 for one in self.space.ranges.values())

    def check(self, steps: int, evidence: Controls | None, samples: int | None) -> Invariance:
        # No search with gradients, so that a step costs one pass and any model can be scanned.
        search = CMA if self.space.free_size <= _MOST_TO_STEER else Random
        return Invariance(
            name=self.name,
            statement=f"{self.subject} must not change the answer.",
            region=self.region,
            change=self.change,
            expect=self.expect,
            search=search(steps=steps),
            evidence=evidence,
            samples=samples,
        )


def candidates_for(context: Context, only: Sequence[str]) -> tuple[list[Candidate], list[str]]:
    """Those whose name or kind of change is in `only`, or all; and what the user should know."""
    expect, notes = _expectation(context.model, context.data)
    scene = Scene.of([context.first_sample], [0])
    found = [
        Candidate(name, subject, change, region, expect, change.space(scene))
        for name, subject, change, region in _statements(context.data)
    ]
    known = [word for one in found for word in (one.name, one.change.kind)]
    for word in only:
        if word not in known:
            raise InputError(f"A scan of this data has no change '{word}'. {suggest(word, known)}")
    if only:
        found = [one for one in found if one.name in only or one.change.kind in only]
    elif not (context.data.mask_names or context.data.object_labels):
        notes.append("With --masks or --coco, objects and backgrounds would be tried too.")
    if context.model.preprocessing.channels == 1:
        found = [one for one in found if one.change.kind != "hue"]
        notes.append("The model takes grey images, so hue was not tried.")
    return found, notes


def _statements(data: Data) -> Iterator[tuple[str, str, Change, Region | None]]:
    yield from ((change.kind, change.phrase, change, None) for change in _OF_THE_WHOLE)
    regions: dict[str, Region] = {name: Mask(name=name) for name in data.mask_names}
    if data.object_labels:
        regions["annotated objects"] = Objects()
    for name, region in regions.items():
        words = f"the region '{name}'" if isinstance(region, Mask) else f"the {name}"
        stem = name.replace(" ", "_")
        for word, change in _OF_AN_OBJECT.items():
            yield f"{stem}_{word}", f"{change.phrase} on {words}", change, region
        for word, change in _OF_A_BACKGROUND.items():
            outside = Outside(region=region)
            yield f"around_{stem}_{word}", f"{change.phrase} around {words}", change, outside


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
