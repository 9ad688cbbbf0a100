"""Detectors number their objects by score, so an object is known by its place and its class."""

from gapsight.checks.invariance.results import Finding
from gapsight.core.sample import Box

LEAST_OVERLAP = 0.5


def followed_box(finding: Finding) -> Box | None:
    """Where a detector's finding has its object in the unchanged image."""
    boxes = finding.before.answer.boxes if finding.before else ()
    return next((found.box for found in boxes if found.followed), None)


def class_of(object: str | None) -> str:
    """`car` for the object `car 2`."""
    return (object or "").rpartition(" ")[0]


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    width = max(0, min(one[2], other[2]) - max(one[0], other[0]))
    height = max(0, min(one[3], other[3]) - max(one[1], other[1]))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
    return width * height / (areas - width * height) if width * height else 0
