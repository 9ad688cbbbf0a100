"""The output of a detector, whatever its form, as one padded table of candidate boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import batched_nms, box_convert

from gapsight.core.errors import InputError
from gapsight.models.box_lists import per_image
from gapsight.models.heads import Head, as_tensor, log, logit, unwrap

Layout = Literal["yolov5", "yolov8"]
BoxFormat = Literal["xyxy", "xywh", "cxcywh", "yxyx"]
BoxUnits = Literal["pixels", "fractions"]

LEAST_SCORE = 0.01
"""Every box with this score or more is in the table."""
SURE = 0.5
"""From this score on, a box is evidence of how boxes are written."""

YOLO_AS_ROWS = (
    "The model gives finished rows of a box, a score and a class, as YOLO's end-to-end export "
    "does, and no raw anchors. Remove `outputs`, and state `task: detection`."
)

_NMS = 0.45
_ROWS = 100
_PADDING = (0, 0, 0, 0, -30, -1, 0)
_FEW = 0.1
_MOST_FRACTION = 2
_FAINT_LOGIT = -1


@dataclass(frozen=True)
class Candidates:
    """The columns of a detector's (..., D, 7) output."""

    boxes: Tensor
    """Left, top, right and bottom, from 0 to 1 across the model's input."""
    logits: Tensor
    """The log-odds of the score."""
    classes: Tensor
    """-1 in rows of padding."""
    reported: Tensor
    """False for what the detector's own post-processing drops. A search still needs those."""

    @classmethod
    def of(cls, table: Tensor) -> "Candidates":
        return cls(table[..., :4], table[..., 4], table[..., 5].long(), table[..., 6] > 0)

    @property
    def scores(self) -> Tensor:
        return self.logits.detach().sigmoid()


class Detections(Head):
    """Gives (N, D, 7): see `Candidates`. An image with any value that is not finite is all NaN."""

    task = "detection"

    _count: int | None = None

    @property
    def yolo_layout(self) -> str | None:
        layout = self.reading.get("layout")
        return layout if layout in get_args(Layout) else None

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        table = self.unscaled(raw, inputs)
        if self.reading.is_guessed("box units"):
            self.decide_units(table)
        if self.reading.get("box units") != "pixels":
            return table
        height, width = inputs.shape[-2:]
        return table / table.new_tensor([width, height, width, height, 1, 1, 1])

    def unscaled(self, raw: Any, inputs: Tensor) -> Tensor:
        """The table, with its boxes in the detector's own units."""
        raw = self.part(raw)
        if self.yolo_layout:
            tables = [self._anchors(rows) for rows in self._yolo_rows(raw)]
        elif has_queries(raw):
            tables = [self._queries(*one) for one in zip(*queries_of(raw), strict=True)]
        else:
            tables = [self._listed(*one) for one in per_image(raw, len(inputs), self.labels)]
        return self.join([table[None] for table in tables])

    def decide_units(self, table: Tensor) -> None:
        """The first boxes that a detector gives decide for all. Padding tells nothing."""
        found = Candidates.of(table.detach())
        reach = found.boxes.amax(-1)
        beyond = reach > _MOST_FRACTION
        surely_pixels = bool((beyond & (found.scores >= SURE)).any())
        if surely_pixels and self.reading.get("box units") == "fractions":
            raise InputError(
                "The detector's first boxes all ended below 2, like fractions of the image, and "
                "others do not. State the model's `box_units`: pixels or fractions."
            )
        if "box units" in self.reading or not (reach > 0).any():
            return
        # A few boxes may be specks in the corner, or overshoot wildly.
        if surely_pixels or beyond.sum() > _FEW * (reach > 0).sum():
            self.reading.decide("tried", "boxes end beyond 2", box_units="pixels")
        else:
            self.reading.decide("tried", "boxes end below 2", box_units="fractions")

    def join(self, outputs: Sequence[Tensor]) -> Tensor:
        # Never cut short: a box lost here would look like a gap.
        length = _ROWS * max(1, *(-(-output.shape[1] // _ROWS) for output in outputs))
        padded = [
            torch.cat([one, one.new_tensor(_PADDING).expand(len(one), length - one.shape[1], 7)], 1)
            for one in outputs
        ]
        return torch.cat(padded)

    def class_count(self, output: Tensor) -> int | None:
        return self._count

    def _listed(self, boxes: Tensor, scores: Tensor, classes: Tensor) -> Tensor:
        are_logits = self.meaning == "logits"
        real = ~((classes < 0) | ((scores <= 0) & (not are_logits)))
        boxes, scores, classes = boxes[real], scores[real], classes[real]
        logits = scores if are_logits else logit(self._probabilities(scores))
        return _nan_unless_finite(
            _table(self._corners(boxes, "xyxy"), logits, classes), boxes, scores, classes
        )

    def _queries(self, scores: Tensor, boxes: Tensor) -> Tensor:
        """DETR's family: a row for each class of each query."""
        independent, logits = self.reading.get("classes") == str(scores.shape[1]), scores
        if self.meaning not in (None, "logits"):
            logits = (logit if independent else log)(self._probabilities(scores))
        if independent:
            odds, reported = logits, torch.ones_like(logits)
        else:  # A softmax whose last class is "no object".
            if self.reading.is_guessed("classes"):
                _require_softmax(logits)
            best = logits.topk(2)
            is_best = F.one_hot(best.indices[:, 0], logits.shape[1]).bool()
            # log(p / (1 - p)). The best class gets it from its rivals, since its p may round to 1.
            of_best = logits - logits.masked_fill(is_best, -torch.inf).logsumexp(1, keepdim=True)
            shares = logits.log_softmax(1)
            of_rest = shares - (-shares.exp().masked_fill(is_best, 0)).log1p()
            odds = of_best.where(is_best, of_rest)[:, :-1]
            reported = F.one_hot(odds.argmax(1), odds.shape[1])
        self._count = count = odds.shape[1]
        corners = self._corners(boxes, "cxcywh").repeat_interleave(count, 0)
        classes = torch.arange(count, device=odds.device).repeat(len(odds))
        return _nan_unless_finite(
            _table(corners, odds.flatten(), classes, reported.flatten()), logits, boxes
        )

    def _yolo_rows(self, raw: Any) -> Tensor:
        """(N, anchors, 4 + ...), whichever way round the file has its axes."""
        rows = yolo_output(raw)
        before = 5 if self.yolo_layout == "yolov5" else 4
        if rows.ndim != 3 or max(rows.shape[1:]) <= before:
            raise InputError(
                f"The model's output has the shape {tuple(rows.shape)}, which is not that of "
                f"{self.yolo_layout}: a box and class scores for each anchor. Check `outputs`."
            )
        usual, other = (rows, rows.mT) if self.yolo_layout == "yolov5" else (rows.mT, rows)
        if self.labels is not None:
            width = before + len(self.labels)
            swapped = usual.shape[2] != width == other.shape[2]
        else:
            swapped = before < other.shape[2] < usual.shape[2] or usual.shape[2] <= before
        rows = other if swapped else usual
        self._count = rows.shape[2] - before
        return rows

    def _anchors(self, rows: Tensor) -> Tensor:
        """YOLO: each anchor's best class, then non-maximum suppression within each class."""
        scores = rows[:, 4:]
        scores = scores.sigmoid() if self.meaning == "logits" else self._probabilities(scores)
        if self.yolo_layout == "yolov5":
            scores = scores[:, :1] * scores[:, 1:]
        corners, (best, classes) = self._corners(rows[:, :4], "cxcywh"), scores.max(1)
        count = max(min(_ROWS, len(best)), int((best >= LEAST_SCORE).sum()))
        anchors = best.topk(count).indices
        overlap = float(self.reading.get("nms") or _NMS)
        kept = batched_nms(
            corners[anchors].detach(), best[anchors].detach(), classes[anchors], overlap
        )
        reported = best.new_zeros(count).index_fill(0, kept, 1)
        found = _table(corners[anchors], logit(best[anchors]), classes[anchors], reported)
        # Each class's best anchor gives a search a slope towards a class that is absent so far.
        faint, where = scores.max(0)
        every = torch.arange(len(faint), device=rows.device)
        hints = _table(corners[where], logit(faint), every, torch.zeros_like(faint))
        return _nan_unless_finite(torch.cat([found, hints]), rows)

    def _probabilities(self, scores: Tensor) -> Tensor:
        shares = self._fractions(scores)
        finite = shares.detach()[shares.isfinite()]
        if len(finite) and not -0.01 <= float(finite.min()) <= float(finite.max()) <= 1.01:
            given = scores.detach()[scores.isfinite()]
            raise InputError(
                f"The detector's scores run from {float(given.min()):g} to {float(given.max()):g}. "
                "Make them run from 0 to 1, or state `outputs: logits` or `outputs: percentages`."
            )
        return shares

    def _corners(self, boxes: Tensor, usual: BoxFormat) -> Tensor:
        form = self.reading.get("box format") or usual
        corners: Tensor = (
            boxes[:, [1, 0, 3, 2]] if form == "yxyx" else box_convert(boxes, form, "xyxy")
        )
        return corners


def yolo_output(raw: Any) -> Tensor:
    return unwrap(next(iter(raw.values())) if isinstance(raw, Mapping) else raw)


def has_queries(raw: Any) -> bool:
    named = isinstance(raw, Mapping) and "pred_boxes" in raw
    return named and ("logits" in raw or "pred_logits" in raw)


def queries_of(raw: Any) -> tuple[Tensor, Tensor]:
    """The (N, Q, K) scores and (N, Q, 4) boxes of DETR's family."""
    scores = raw["logits" if "logits" in raw else "pred_logits"]
    return as_tensor(scores).float(), as_tensor(raw["pred_boxes"]).float()


def empty_as_sigmoids(logits: Tensor) -> Tensor:
    """Which queries are low for every class. A softmax's logits have no reason to be."""
    return (logits.amax(1) < _FAINT_LOGIT) & (logits.logsumexp(1).abs() > 0.02)


def last_wins(logits: Tensor) -> Tensor:
    return logits[:, -1] > logits[:, :-1].amax(1)


def _require_softmax(logits: Tensor) -> None:
    if empty_as_sigmoids(logits).all() and not last_wins(logits).all():
        raise InputError(
            "The detector's last column was taken for 'no object', but an image leaves every "
            "column low, as if each had its own sigmoid. List the classes, as its `labels`."
        )


def _table(
    boxes: Tensor, logits: Tensor, classes: Tensor, reported: Tensor | None = None
) -> Tensor:
    reported = torch.ones_like(logits) if reported is None else reported
    return torch.cat([boxes, torch.stack([logits, classes.to(boxes), reported.to(boxes)], 1)], 1)


def _nan_unless_finite(table: Tensor, *sources: Tensor) -> Tensor:
    """NaN throughout if a source holds any: it would otherwise read as a lost object."""
    finite = all(bool(source.isfinite().all()) for source in sources)
    return table if finite else table * torch.nan
