"""Expectations: what must stay true of the model's answer."""

from gapsight.core.answer import Answer
from gapsight.core.claim import Assessment, Claim
from gapsight.expectations.base import Expectation, NothingToFollow, Unchanged
from gapsight.expectations.classes import KeepsAnswer, KeepsLabel, StaysIn
from gapsight.expectations.embeddings import KeepsNeighbour, StaysSimilar
from gapsight.expectations.label_sets import SameLabels
from gapsight.expectations.masks import KeepsMask
from gapsight.expectations.no_new_objects import NoNewObjects
from gapsight.expectations.pull import NotDrawnTo
from gapsight.expectations.stays_detected import StaysDetected
from gapsight.expectations.values import StaysWithin

__all__ = [
    "Answer",
    "Assessment",
    "Claim",
    "Expectation",
    "KeepsAnswer",
    "KeepsLabel",
    "KeepsMask",
    "KeepsNeighbour",
    "NoNewObjects",
    "NotDrawnTo",
    "NothingToFollow",
    "SameLabels",
    "StaysDetected",
    "StaysIn",
    "StaysSimilar",
    "StaysWithin",
    "Unchanged",
]


def default_expectation(task: str) -> Expectation:
    """What must hold for a model of this task when the suite does not say."""
    defaults: dict[str, Expectation] = {
        "classification": KeepsLabel(),
        "multilabel": SameLabels(),
        "detection": StaysDetected(),
        "segmentation": KeepsMask(),
        "regression": StaysWithin(tolerance=0.1, relative=0.1),
        "embedding": StaysSimilar(),
    }
    return defaults[task]
