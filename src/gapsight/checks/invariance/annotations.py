"""What a detector's findings owe to the data's annotations."""

from collections import Counter

from gapsight.checks.base import Context
from gapsight.checks.invariance.findings import Findings
from gapsight.core.errors import first_few
from gapsight.expectations import Expectation, StaysDetected
from gapsight.expectations.truth import NONE, class_of


def without_false_boxes(findings: Findings) -> tuple[Findings, dict[str, int] | None]:
    """A false box that vanishes is no loss, so it is counted by sample and is no finding."""
    if not any(one.match for one in findings.briefs()):
        return findings, None
    false = findings.where(lambda one: one.match == "false_box")
    counts = dict(Counter(finding.sample for finding in false))
    return findings.where(lambda one: one.match != "false_box"), counts


def annotation_notes(
    findings: Findings, false_boxes: dict[str, int] | None, expect: Expectation, context: Context
) -> list[str]:
    notes = []
    if missed := findings.where(lambda one: one.match == "missed"):
        names = first_few([finding.title() for finding in missed])
        notes.append(f"Annotated, and missed already in the unchanged image: {names}.")
    if false_boxes:
        notes.append(
            f"Boxes that match no annotation were not followed: {sum(false_boxes.values()):,}, in "
            f"{first_few(list(false_boxes))}. If the annotations leave real objects out, give "
            "`expect` the field `annotated: false`."
        )
    if not isinstance(expect, StaysDetected) or expect.annotated is not None:
        return notes
    if not expect.classes or false_boxes is None:
        labels = context.model.labels
        if unknown := [x for x in context.data.object_labels if class_of(labels, x) == NONE]:
            notes.append(
                f"The model has no class for the annotated {first_few(unknown)}, so such objects "
                "count as neither found nor missed. The data's `rename` can match the names."
            )
    return notes
