"""COCO's mAP and average recall, from detections that are matched already."""

import io
from contextlib import redirect_stdout
from dataclasses import dataclass

import numpy as np
from pycocotools.cocoeval import COCOeval, Params

from gapsight.data.reduction import Array

_COCO = Params("bbox")
OVERLAPS = tuple(_COCO.iouThrs.tolist())
AREAS = tuple((float(low), float(high)) for low, high in _COCO.areaRng)
"""In square pixels: of all objects, and of the small, medium and large ones."""
MOST_PER_CLASS = _COCO.maxDets[-1]

_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Ranking:
    """The D detections of one class in all images, the surest first."""

    images: Array
    matched: Array
    """(T, D): whether each found an object, at each of `OVERLAPS`."""
    ignored: Array


def coco_scores(ranking: Ranking, objects: int) -> Array:
    """(3,): AP, AP at an overlap of 0.5, and average recall, as pycocotools gives them."""
    count, evaluation = len(ranking.images), COCOeval(iouType="bbox")
    given = evaluation._paramsEval = evaluation.params
    # Matching is over, so all images may count as one.
    given.imgIds, given.catIds, given.areaRng, given.maxDets = [0], [0], [AREAS[0]], [count]
    evaluation.evalImgs = [
        {
            "dtScores": -np.arange(count),
            "dtMatches": ranking.matched,
            "dtIgnore": ranking.ignored,
            "gtIgnore": np.zeros(objects),
        }
    ]
    with redirect_stdout(io.StringIO()):
        evaluation.accumulate()
    precision, recall = evaluation.eval["precision"], evaluation.eval["recall"]
    return np.array([precision.mean(), precision[0].mean(), recall.mean()])


def weighted_scores(ranking: Ranking, objects: Array, weights: Array) -> Array:
    """(3, B): the same for (B, N) weights of the images, with (B,) weighted counts of objects.

    pycocotools takes no weights, and a run of it for each resample would take minutes.
    """
    # Precision can only peak at a detection that is not false at every overlap.
    places = np.flatnonzero((ranking.matched | ranking.ignored).any(0))
    found = np.zeros((3, len(weights)))
    if not len(places):
        return found
    step = max(1, _NUMBERS_AT_ONCE // max(len(ranking.images), len(places) * len(OVERLAPS)))
    for first in range(0, len(weights), step):
        rows = slice(first, first + step)
        each = weights[rows][:, ranking.images]
        own = each[:, None, places]
        true = (own * ranking.matched[:, places]).cumsum(2)
        said = each.cumsum(1)[:, None, places] - (own * ranking.ignored[:, places]).cumsum(2)
        recall = true / objects[rows, None, None].clip(1e-12)
        envelope = np.maximum.accumulate((true / said.clip(1e-12))[..., ::-1], 2)[..., ::-1]
        steps = np.diff(_COCO.recThrs.searchsorted(recall, "right"), axis=2, prepend=0)
        precision = (envelope * steps).sum(2) / len(_COCO.recThrs)
        found[:, rows] = precision.mean(1), precision[:, 0], recall[..., -1].mean(1)
    return found
