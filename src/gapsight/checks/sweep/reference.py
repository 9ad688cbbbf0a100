"""Decide what a model's outputs are scored against, and refuse labels that it cannot have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gapsight.checks.base import Context
from gapsight.checks.sweep.objects import Objects
from gapsight.checks.sweep.scoring import Holds, Scorer, TopClass, name_of
from gapsight.checks.sweep.segments import Segments
from gapsight.core.errors import InputError, at_field, first_few
from gapsight.core.sample import Label
from gapsight.data import Data
from gapsight.expectations import (
    Expectation,
    KeepsAnswer,
    KeepsLabel,
    KeepsMask,
    StaysDetected,
    default_expectation,
)
from gapsight.expectations.truth import NONE, class_of
from gapsight.models import Model

SPATIAL_TASKS = ("detection", "segmentation")


@dataclass(frozen=True)
class Wanted:
    """What the check states about scoring."""

    against: Literal["labels", "clean"] | None
    expect: Expectation | None
    classes: Sequence[Label] | None
    except_classes: Sequence[Label] | None
    score: float


def scorer_for(wanted: Wanted, data: Data, context: Context) -> Scorer:
    model, may_be_labelled = context.model, wanted.against != "clean"
    scorer: Scorer
    if wanted.expect or model.task not in ("classification", *SPATIAL_TASKS):
        expect = wanted.expect or default_expectation(model.task)
        with at_field("expect"):
            expect.check(model, data)
        scorer = Holds(labelled=False, expect=expect, embeddings=model.task == "embedding")
    elif model.task == "classification":
        scorer = _of_classifier(may_be_labelled, data, context)
    elif model.task == "detection":
        scorer = _of_detector(may_be_labelled, wanted, data, context)
    else:
        scorer = _of_segmenter(may_be_labelled, wanted, data, context)
    if wanted.against == "labels" and not scorer.labelled:
        raise InputError(
            f"{data.name} has nothing to score this model against. A classifier needs labels, a "
            "detector annotated boxes, and a segmenter outlines or masks named as its classes.",
            ("against",),
        )
    return scorer


def _of_classifier(may_be_labelled: bool, data: Data, context: Context) -> Scorer:
    model, known = context.model, data.distinct_labels()
    has_labels = known or any(one.label is not None for one in context.probe_samples)
    if not (may_be_labelled and has_labels):
        return TopClass(labelled=False, expect=KeepsAnswer(max_drop=1))
    names: dict[int, str] = {}
    for label in known:
        try:
            names |= dict.fromkeys(model.labels.find(label), name_of(model, label))
        except InputError as error:
            raise InputError(
                f"The data's label '{label}' fits no class. {error} Or leave it out with "
                "`except_classes`, or measure agreement with `against: clean`."
            ) from None
    return TopClass(labelled=True, expect=KeepsLabel(max_drop=1), names=names)


def _of_detector(may_be_labelled: bool, wanted: Wanted, data: Data, context: Context) -> Scorer:
    annotated = _object_labels(data, context) if may_be_labelled else []
    classes = _scored_classes(annotated, wanted, context.model)
    expect = StaysDetected(classes=classes, score=wanted.score)
    return Objects(
        labelled=bool(annotated),
        expect=expect,
        unknown=_unknown(annotated, wanted, context.model),
        classes=classes,
        score=wanted.score,
    )


def _of_segmenter(may_be_labelled: bool, wanted: Wanted, data: Data, context: Context) -> Scorer:
    model, labels = context.model, context.model.labels
    # The data's other masks are regions.
    masks = {name: k for name in data.mask_names if (k := class_of(labels, name)) != NONE}
    objects = (one for sample in context.probe_samples for one in sample.objects)
    outlines = any(one.mask is not None for one in objects)
    annotated = [*masks, *(_object_labels(data, context) if outlines else ())]
    labelled = may_be_labelled and bool(annotated)
    classes = _scored_classes(annotated if labelled else [], wanted, model)
    named = (class_of(labels, name) for name in ("background", "__background__"))
    background = next((k for k in named if k != NONE), NONE)
    if background == NONE and len(labels) == 2 and classes == (1,):
        background = 0
    followed = [k for k in classes or () if k != background]
    left_out = labels.find_all(_known(wanted.except_classes or (), model))
    if classes and not wanted.classes and background not in (NONE, *classes, *left_out):
        classes = (background, *classes)
    fields: dict[str, Any] = {"masks": masks, "outlines": outlines} if labelled else {}
    return Segments(
        labelled=labelled,
        expect=KeepsMask(classes=tuple(followed) or None),
        unknown=_unknown(annotated if labelled else [], wanted, model),
        classes=classes,
        background=background,
        **fields,
    )


def _object_labels(data: Data, context: Context) -> list[str]:
    """A data set that is read as it goes tells its labels only through its samples."""
    objects = (one for sample in context.probe_samples for one in sample.objects)
    return list(data.object_labels or {one.label for one in objects if one.ignore != "dont_care"})


def _scored_classes(annotated: list[str], wanted: Wanted, model: Model) -> tuple[int, ...] | None:
    labels = model.labels
    with at_field("classes"):
        chosen = set(labels.find_all(wanted.classes) if wanted.classes else range(len(labels)))
    excepted = {str(name).casefold() for name in wanted.except_classes or ()}
    with at_field("except_classes"):
        own = {name.casefold() for name in annotated}
        named = (name for name in wanted.except_classes or () if str(name).casefold() not in own)
        labels.find_all(named)
    chosen -= set(labels.find_all(_known(wanted.except_classes or (), model)))
    if not annotated:
        return tuple(sorted(chosen)) if wanted.classes or excepted else None
    numbers = {name: class_of(labels, name) for name in annotated}
    if not (scored := chosen & set(numbers.values())):
        raise InputError(
            f"This leaves none of the annotated classes ({first_few(sorted(annotated))}) to score. "
            "Give them the model's names with the data's `rename`, or choose other `classes`."
        )
    return tuple(sorted(scored))


def _unknown(annotated: list[str], wanted: Wanted, model: Model) -> tuple[str, ...]:
    excepted = {str(name).casefold() for name in wanted.except_classes or ()}
    lacking = (name for name in annotated if class_of(model.labels, name) == NONE)
    return (
        () if wanted.classes else tuple(sorted(k for k in lacking if k.casefold() not in excepted))
    )


def _known(names: Sequence[Label], model: Model) -> list[Label]:
    """Those that mean classes of the model."""

    def is_known(name: Label) -> bool:
        try:
            return bool(model.labels.find(name))
        except InputError:
            return False

    return list(filter(is_known, names))
