"""Whether two models give the same answer to an unchanged image that has no label."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gapsight.checks.invariance.findings import Finding
from gapsight.checks.invariance.subjects import LEAST_OVERLAP, Subject, pair_up
from gapsight.core.answer import MaskRuns


def same_answers(a: Finding, b: Finding, expect: Mapping[str, Any]) -> tuple[int, int] | None:
    """How many parts of the answers agree, and of how many. None if that cannot be told."""
    if a.before is None or b.before is None:
        return None
    first, second = a.before.answer, b.before.answer
    if first.boxes or second.boxes:
        return len(pair_up(_boxes(a), _boxes(b))), max(len(first.boxes), len(second.boxes))
    if first.mask and second.mask:
        if first.mask.size != second.mask.size:
            return None
        one, other = _cells(first.mask), _cells(second.mask)
        return int((one & other).sum() >= LEAST_OVERLAP * (one | other).sum()), 1
    if first.values and "tolerance" in expect:
        allowed = np.maximum(expect["tolerance"], expect["relative"] * np.abs(first.values))
        alike = len(first.values) == len(second.values)
        return int(alike and (np.abs(np.subtract(first.values, second.values)) <= allowed).all()), 1
    return None if first.label is None else (int(first.label == second.label), 1)


def _boxes(finding: Finding) -> dict[int, Subject]:
    boxes = finding.before.answer.boxes if finding.before else ()
    return {at: Subject.at(finding, one.label, one.box) for at, one in enumerate(boxes)}


def _cells(mask: MaskRuns) -> np.ndarray[Any, np.dtype[np.bool_]]:
    return np.repeat(np.arange(len(mask.runs)) % 2 == 1, mask.runs)
