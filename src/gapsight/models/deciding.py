"""The one place where a model's reading is completed: by its output's names, then by trial."""

from torch import nn

from gapsight.core.errors import InputError
from gapsight.core.reading import Grounds
from gapsight.models.box_lists import names_boxes, per_image
from gapsight.models.box_reading import decide_boxes
from gapsight.models.declared import configured_classes
from gapsight.models.detections import Detections, has_queries
from gapsight.models.embeddings import Embedding, decide_by_name, decide_vector, sign_of_features
from gapsight.models.heads import Classes, Features, Head, MultiLabel, Values
from gapsight.models.labels import Labels
from gapsight.models.meaning import decide_meaning
from gapsight.models.parts import decide_part
from gapsight.models.reading import Reading
from gapsight.models.segments import Segments
from gapsight.models.trial import Trial

HEADS: dict[str, type[Head]] = {
    "classification": Classes,
    "multilabel": MultiLabel,
    "detection": Detections,
    "segmentation": Segments,
    "regression": Values,
    "embedding": Embedding,
    "features": Features,
}


def head_for(reading: Reading, labels: Labels | None) -> Head:
    return HEADS[reading.get("task") or "classification"](reading, labels)


def decide(head: Head, trial: Trial, *, channels_last: bool, module: nn.Module | None) -> Head:
    """Settle what the reading of `head` leaves open, and give the head that it calls for."""
    if "task" not in head.reading:
        if _gives_boxes(head, trial):
            head.reading.decide("declared", "its output names boxes", task="detection")
        elif sign := sign_of_features(head, trial, module):
            head.reading.decide("tried", sign, task="features")
        head.reading.decide("assumed", task="classification")
        head = head_for(head.reading, head.labels)
    if isinstance(head, Detections):
        decide_boxes(head, trial, configured_classes(module))
        return head
    if isinstance(head, Embedding | Features):
        decide_by_name(head, trial)
    if isinstance(head, Embedding):
        decide_vector(head, trial)
        return head
    decide_part(head, trial)
    if isinstance(head, Segments):
        _decide_class_axis(head, trial, channels_last)
    if isinstance(head, Classes):
        decide_meaning(head, trial)
    return head


def _gives_boxes(head: Head, trial: Trial) -> bool:
    raw = head.part(trial.noise.raw)
    if not names_boxes(raw) or head.meaning is None or has_queries(raw):
        return names_boxes(raw)
    try:  # A classifier whose scores are stated may give a box beside them.
        per_image(raw, len(trial.noise.inputs), head.labels)
    except InputError:
        return "logits" not in raw and "scores" not in raw
    return True


def _decide_class_axis(head: Segments, trial: Trial, channels_last: bool) -> None:
    """Each sign in turn says whether the classes could come first, and whether last."""
    maps = head.given(trial.noise.raw, trial.noise.inputs)
    if maps.ndim != 4:
        return
    (_, first, middle, last), (height, width) = maps.shape, trial.noise.inputs.shape[2:]
    sizes, count = ((middle, last), (first, middle)), len(head.labels or ())
    scaled = [abs(rows * width - columns * height) < max(height, width) for rows, columns in sizes]
    signs: list[tuple[Grounds, str, list[bool]]] = [
        ("declared", "the maps have the input's size", [size == (height, width) for size in sizes]),
        ("declared", "it fits the labels", [count > 0 and n in (1, count) for n in (first, last)]),
        ("tried", "the maps have the input's proportions", scaled),
    ]
    for grounds, because, (as_first, as_last) in signs:
        if as_first != as_last:
            head.reading.decide(grounds, because, class_axis="first" if as_first else "last")
    like_input = channels_last and sizes[0] != (height, width)
    head.reading.decide("assumed", class_axis="last" if like_input else "first")
