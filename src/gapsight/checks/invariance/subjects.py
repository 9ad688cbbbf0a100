"""Detectors number their objects by score, so an object is known by its place and its class."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from gapsight.checks.invariance.findings import Finding
from gapsight.core.sample import Box

LEAST_OVERLAP = 0.5


class Subject(NamedTuple):
    """What a finding is about, in terms that hold for another model too."""

    sample: str
    object: str | None
    """With a box, the class alone."""
    box: Box | None
    """In fractions of the image, which is reduced to another size for another model."""

    @classmethod
    def of(cls, finding: Finding) -> Self:
        box = followed_box(finding) if finding.object else None
        if finding.before and finding.before.match == "missed":
            box = finding.before.annotations[0].box
        return cls.at(finding, class_of(finding.object), box)

    @classmethod
    def annotated(cls, finding: Finding) -> Self:
        """By the object's annotation, if it has one, which is the same for every model."""
        if not (finding.before and finding.before.match in ("found", "missed")):
            return cls.of(finding)
        (drawn,) = finding.before.annotations
        return cls.at(finding, drawn.label, drawn.box)

    @classmethod
    def at(cls, finding: Finding, name: str, box: Box | None) -> Self:
        if box is None or finding.size is None:
            return cls(finding.sample, finding.object, None)
        sides = finding.size[::-1] * 2
        left, top, right, bottom = (round(a / b, 4) for a, b in zip(box, sides, strict=True))
        return cls(finding.sample, name, (left, top, right, bottom))

    def likeness(self, other: "Subject") -> float:
        if self == other:
            return 1
        alike = (self.sample, self.object) == (other.sample, other.object)
        return overlap(self.box, other.box) if alike and self.box and other.box else 0


def pair_up(these: Mapping[int, Subject], those: Mapping[int, Subject]) -> dict[int, int]:
    """The partner in `those` of each of `these` that has one. The closest pair up first."""
    by_sample: dict[str, list[int]] = {}
    for at, subject in those.items():
        by_sample.setdefault(subject.sample, []).append(at)
    near = [
        (-likeness, this, that)
        for this, subject in these.items()
        for that in by_sample.get(subject.sample, ())
        if (likeness := subject.likeness(those[that])) >= LEAST_OVERLAP
    ]
    partners: dict[int, int] = {}
    taken = set()
    for _, this, that in sorted(near):
        if this not in partners and that not in taken:
            partners[this] = that
            taken.add(that)
    return partners


def followed_box(finding: Finding) -> Box | None:
    """Where a detector's finding has its object in the unchanged image."""
    boxes = finding.before.answer.boxes if finding.before else ()
    return next((found.box for found in boxes if found.followed), None)


def class_of(object: str | None) -> str:
    """`car` for the object `car 2`."""
    return re.sub(r" \d+$", "", object or "")


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    width = max(0, min(one[2], other[2]) - max(one[0], other[0]))
    height = max(0, min(one[3], other[3]) - max(one[1], other[1]))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
    return width * height / (areas - width * height) if width * height else 0
