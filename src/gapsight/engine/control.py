"""Is a gap about its region? Search an equal area elsewhere, and see."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage, signal
from torch import Tensor

from gapsight.core.sample import Box
from gapsight.engine.cases import Case
from gapsight.engine.images import ImageWriter
from gapsight.engine.plan import Plan, Searched, worst_points
from gapsight.engine.prediction import Oracle
from gapsight.engine.records import Control
from gapsight.engine.screening import visible_share
from gapsight.engine.verdicts import verdict_of
from gapsight.engine.verification import Verified, verify

_EQUAL_ENOUGH = 0.9
_NO_ROOM = "The region fills the model's view, so there is no other area to compare it with."


def control_region(region: Tensor, frame: Box) -> Tensor:
    """An area as large as the region's visible part, inside `frame` and outside the region.

    The same shape at the nearest free place, or else the nearest free pixels. It is smaller only
    where too little is left.
    """
    left, top = (max(0, math.floor(edge)) for edge in frame[:2])
    view = slice(top, math.ceil(frame[3])), slice(left, math.ceil(frame[2]))
    seen = region[view].cpu().numpy()
    taken, placed = seen > 0, np.zeros_like(seen)
    (box,) = ndimage.find_objects(taken.astype(np.uint8))
    shape = seen[box]
    overlaps = signal.correlate(taken.astype(float), (shape > 0).astype(float), "valid", "fft")
    if len(places := np.argwhere(overlaps < 0.5)):
        row, column = places[((places - [box[0].start, box[1].start]) ** 2).sum(1).argmin()]
        placed[row : row + shape.shape[0], column : column + shape.shape[1]] = shape
    else:
        nearest = ndimage.distance_transform_edt(~taken).argsort(axis=None, kind="stable")
        placed.flat[nearest[taken.sum() :][: max(1, round(float(seen.sum())))]] = 1
    control = torch.zeros_like(region)
    control[view] = torch.from_numpy(placed)
    return control


def search_controls(
    plan: Plan, cases: Sequence[Case], oracle: Oracle, writer: ImageWriter
) -> dict[int, Control]:
    """By position, a control for each case that has a region."""
    controls: dict[int, Control] = {}
    moved: dict[int, tuple[Case, float]] = {}
    for position, case in enumerate(cases):
        if case.region is None:
            continue
        frame = oracle.model.preprocessing.frame(case.sample.size)
        other = control_region(case.region, frame)
        if other.any():
            area = float(other.sum() / case.region.sum()) / visible_share(case.region, frame)
            moved[position] = replace(case, region=other), area
        else:
            controls[position] = Control(about_region=None, words=_NO_ROOM)
    if moved:
        evaluator = plan.evaluator([case for case, _ in moved.values()], oracle)
        # The first break answers the question, unless the stated search aimed further.
        until = plan.search.until or "broken"
        searched = plan.explore(evaluator, until)
        worst = verify(evaluator, worst_points(searched), writer, "control")
        for row, (position, (case, area)) in enumerate(moved.items()):
            controls[position] = _control(case, area, searched[row], worst.get(row), writer)
    return controls


def _control(
    case: Case, area: float, searched: Searched, worst: Verified | None, writer: ImageWriter
) -> Control:
    assert case.region is not None
    equal = area >= _EQUAL_ENOUGH
    other = "An equal area elsewhere" if equal else f"The rest of the image ({area:.0%} as large)"
    about_region, (verdict, reason) = None, verdict_of(searched, worst)
    if verdict == "gap":
        about_region, words = False, f"Not about this region. {other} breaks it too."
    elif verdict == "inconclusive":
        words = f"The control cannot tell. {reason}"
    elif equal:
        about_region, words = True, f"About this region. {other} held under the same search."
    else:
        words = f"The control cannot tell. {other} held, but is too small to compare."
    return Control(
        about_region=about_region,
        words=words,
        area=round(area, 3),
        verdict=verdict,
        queries=searched.history.queries,
        after=worst and worst.outcome,
        image=worst and worst.path,
        region=writer.save("control_region", case.stem, case.region[None]),
    )
