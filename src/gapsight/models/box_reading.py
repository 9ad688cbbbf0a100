"""How a detector's scores and boxes are read, where nothing states or declares it."""

from collections import Counter
from collections.abc import Mapping

import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.reading import Grounds
from gapsight.models.box_lists import per_image
from gapsight.models.detections import (
    SURE,
    YOLO_AS_ROWS,
    Candidates,
    Detections,
    empty_as_sigmoids,
    has_queries,
    last_wins,
    queries_of,
    yolo_output,
)
from gapsight.models.meaning import adds_up, within
from gapsight.models.reading import Reading, decisions
from gapsight.models.trial import Pass, Trial

_TENSORFLOW = {"detection_anchor_indices", "detection_multiclass_scores", "raw_detection_boxes"}
_ENOUGH_VOTES = 20
# As a share of the input's width.
_NEAR = 0.03


def decide_boxes(head: Detections, trial: Trial, configured: int | None) -> None:
    """`configured` is the number of classes in the configuration of a module, if it has one."""
    reading, raw = head.reading, head.part(trial.noise.raw)
    if layout := head.yolo_layout:
        _refuse_rows(head, trial)
        reading.decide(reading.grounds("layout"), scores="probabilities")
    elif has_queries(raw):
        _decide_queries(head, trial, configured)
    elif isinstance(raw, Mapping) and _TENSORFLOW & raw.keys():
        because = "the names are TensorFlow's"
        reading.decide("declared", because, scores="probabilities", box_format="yxyx")
    if "scores" not in reading:
        _decide_listed_scores(head, trial)
    if "box units" not in reading:
        head.decide_units(head.join([head.unscaled(one.raw, one.inputs) for one in trial.ordinary]))
    if "box format" not in reading and (found := _format_by_mirroring(head, trial)):
        reading.decide("tried", "so read, boxes follow a mirrored image", box_format=found)
    if layout:
        reading.decide(reading.grounds("layout"), box_format="cxcywh")
    reading.decide("assumed", box_format="cxcywh" if has_queries(raw) else "xyxy")


def _refuse_rows(head: Detections, trial: Trial) -> None:
    """An export that ends in finished rows of six has the shape of raw anchors for few classes."""
    if yolo_output(head.part(trial.noise.raw)).shape[2:] != (6,):
        return
    rows = torch.cat([yolo_output(head.part(one.raw)).flatten(0, 1) for one in trial.ordinary])
    classes, found = rows[:, 5], rows[:, 4] > 0
    as_rows = (classes == classes.round()).all() and (rows[:, 2:4] >= rows[:, :2]).all()
    # YOLOv5 has this shape for one class, whose score may be 1 throughout.
    if as_rows and (head.yolo_layout != "yolov5" or (classes[found] != 1).any()):
        raise InputError(YOLO_AS_ROWS, ("outputs",))


def _decide_queries(head: Detections, trial: Trial, configured: int | None) -> None:
    """Whether each column is a class with its own sigmoid, or the last one is "no object"."""
    reading = head.reading
    width = queries_of(head.part(trial.noise.raw))[0].shape[-1]
    if head.labels is not None:
        reading.decide("stated", classes=len(head.labels))
    elif configured in (width, width - 1):
        reading.decide("declared", "by its configuration", classes=configured)
    if "classes" in reading and "scores" in reading:
        return
    images = [row for one in trial.ordinary for row in queries_of(head.part(one.raw))[0].cpu()]
    scores = torch.cat(images)
    if within(scores, 0, 1):
        reading.decide("tried", "they lie in [0, 1]", scores="probabilities")
    reading.decide("declared", "by their name", scores="logits")
    if "classes" in reading:
        return
    as_shares = head.meaning != "logits" and within(scores, 0, 1)
    independent = not adds_up(scores, 1) if as_shares else _as_sigmoids(images)
    if independent or width == 1:
        reading.decide("tried", "each has its own sigmoid", classes=width)
    else:
        grounds: Grounds = "tried" if last_wins(scores).any() else "assumed"
        reading.decide(grounds, "the last column is 'no object'", classes=width - 1)


def _as_sigmoids(images: list[Tensor]) -> bool:
    """Most queries find nothing. Sigmoids say so by low logits, a softmax by its last column."""
    if all(empty_as_sigmoids(logits).float().mean() < 0.5 for logits in images):
        return False
    logits, width = torch.cat(images), images[0].shape[1]
    if width > 1 and last_wins(logits[empty_as_sigmoids(logits)]).float().mean() > 0.9:
        raise InputError(
            f"The detector's {width} logits fit {width} classes with a sigmoid each, and also "
            f"{width - 1} classes and 'no object'. List its classes, as `labels` of the model."
        )
    return True


def _decide_listed_scores(head: Detections, trial: Trial) -> None:
    lists = (per_image(head.part(one.raw), len(one.inputs), head.labels) for one in trial.ordinary)
    scores = torch.cat([s[classes >= 0].cpu() for one in lists for _, s, classes in one])
    # Padding has one score. Read as probabilities, all other negative ones would go with it.
    if len(scores[scores < 0].unique()) > 1:
        raise InputError(
            f"The detector's scores run from {scores.min():g} to {scores.max():g}. Make them run "
            "from 0 to 1, or state `outputs: logits` if that is what they are."
        )
    if (scores > 0).any():
        head.reading.decide("tried", "they lie in [0, 1]", scores="probabilities")
    head.reading.decide("assumed", scores="probabilities")


def _format_by_mirroring(head: Detections, trial: Trial) -> str | None:
    """The one format in which the boxes of a mirrored image are the mirrored boxes."""
    # Read as corners, the numbers stay as they came.
    reading = Reading([*decisions("tried", box_format="xyxy"), *head.reading])
    as_given = Detections(reading, head.labels)
    votes: list[str | None] = []
    for one in trial.photos:
        before = _boxes(as_given, one)
        if len(votes) >= _ENOUGH_VOTES or not any((found.scores >= SURE).any() for found in before):
            continue
        width = one.inputs.shape[-1] if reading.get("box units") == "pixels" else 1
        for first, second in zip(before, _boxes(as_given, trial.mirrored(one)), strict=True):
            sure = first.boxes[first.reported & (first.scores >= SURE)] / width
            # Numbers that stay as they were tell nothing: the box is symmetric, or fixed.
            moved = sure[_distances(sure, second.boxes / width) > _NEAR]
            again = second.boxes[second.reported & (second.scores >= SURE / 2)] / width
            votes += _votes(moved, again) if len(again) else []
    cast = Counter(vote for vote in votes if vote)
    for form, count in cast.most_common(1):
        # Small boxes abstain, since their centres lie near their corners.
        if count >= 0.8 * cast.total() and count >= min(5, len(votes) / 4):
            return form
    return None


def _boxes(head: Detections, one: Pass) -> list[Candidates]:
    return [Candidates.of(table) for table in head.unscaled(one.raw, one.inputs).cpu()]


def _votes(boxes: Tensor, of_mirrored: Tensor) -> list[str | None]:
    """For each box, the format that foretells one of the mirrored image, if only one does."""
    a, b, c, d = boxes.unbind(1)
    foretold = {
        "xyxy": (1 - c, b, 1 - a, d),
        "xywh": (1 - a - c, b, c, d),
        "cxcywh": (1 - a, b, c, d),
        "yxyx": (a, 1 - d, c, 1 - b),
    }
    errors = [_distances(torch.stack(one, 1), of_mirrored) for one in foretold.values()]
    least, which = torch.stack(errors, 1).topk(2, largest=False)
    clear = (least[:, 0] < _NEAR) & (least[:, 1] > 2 * least[:, 0] + _NEAR / 2)
    return [list(foretold)[k] if ok else None for k, ok in zip(which[:, 0], clear, strict=True)]


def _distances(boxes: Tensor, others: Tensor) -> Tensor:
    """From each box to the nearest of `others`, by the number that differs most."""
    return (boxes[:, None] - others).abs().amax(2).amin(1)
