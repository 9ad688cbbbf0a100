"""The output of a detector, whatever its form, as one padded table of candidate boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import batched_nms, box_convert

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.models.box_lists import per_image
from gapsight.models.heads import Head, as_tensor, logit, unwrap

Layout = Literal["yolov5", "yolov8"]
BoxFormat = Literal["xyxy", "xywh", "cxcywh", "yxyx"]
BoxUnits = Literal["pixels", "fractions"]

LEAST_SCORE = 0.01
"""Every box with this score or more is in the table."""

_ROWS = 100
_PADDING = (0, 0, 0, 0, -30, -1, 0)
_FEW = 0.1
_MOST_FRACTION = 2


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


@dataclass
class Detections(Head):
    """Gives (N, D, 7): see `Candidates`. An image with any value that is not finite is all NaN."""

    task = "detection"

    layout: Layout | None = None
    box_format: BoxFormat | None = None
    box_units: BoxUnits | None = None
    scores_are_logits: bool = False
    nms: float = 0.45
    _count: int | None = None

    def reading(self) -> list[Decision]:
        scores = "logits" if self.scores_are_logits else "probabilities"
        corners = self.box_format or ("cxcywh" if self.layout else "xyxy")
        units = self.box_units or "pixels or fractions"
        return [
            *super().reading(),
            Decision(about="scores", value=scores, grounds="assumed", field="outputs"),
            Decision(about="box format", value=corners, grounds="assumed", field="box_format"),
            Decision(about="box units", value=units, grounds="tried", field="box_units"),
        ]

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        size = inputs.shape[-2], inputs.shape[-1]
        if self.layout:
            tables = [self._anchors(rows, size) for rows in self._yolo_rows(raw)]
        elif has_queries(raw):
            pairs = zip(as_tensor(raw["logits"]), as_tensor(raw["pred_boxes"]), strict=True)
            tables = [self._queries(logits.float(), boxes.float()) for logits, boxes in pairs]
        else:
            tables = [self._listed(*one, size) for one in per_image(raw, len(inputs), self.labels)]
        return self.join([table[None] for table in tables])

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

    def _listed(
        self, boxes: Tensor, scores: Tensor, classes: Tensor, size: tuple[int, int]
    ) -> Tensor:
        real = ~((classes < 0) | ((scores <= 0) & (not self.scores_are_logits)))
        boxes, scores, classes = boxes[real], scores[real], classes[real]
        table = _table(self._corners(boxes, "xyxy", size), self._logits(scores), classes)
        return _voided(table, boxes, scores, classes)

    def _queries(self, logits: Tensor, boxes: Tensor) -> Tensor:
        """DETR's family: a row for each class of each query."""
        if self.labels is not None and len(self.labels) == logits.shape[1]:
            odds, reported = logits, torch.ones_like(logits)
        else:  # A softmax whose last class is "no object".
            best = logits.topk(2)
            is_best = F.one_hot(best.indices[:, 0], logits.shape[1]).bool()
            # log(p / (1 - p)). The best class gets it from its rivals, since its p may round to 1.
            of_best = logits - logits.masked_fill(is_best, -torch.inf).logsumexp(1, keepdim=True)
            shares = logits.log_softmax(1)
            of_rest = shares - (-shares.exp().masked_fill(is_best, 0)).log1p()
            odds = of_best.where(is_best, of_rest)[:, :-1]
            reported = F.one_hot(odds.argmax(1), odds.shape[1])
        self._count = count = odds.shape[1]
        corners = box_convert(boxes, "cxcywh", "xyxy").repeat_interleave(count, 0)
        classes = torch.arange(count, device=odds.device).repeat(len(odds))
        return _voided(_table(corners, odds.flatten(), classes, reported.flatten()), logits, boxes)

    def _yolo_rows(self, raw: Any) -> Tensor:
        """(N, anchors, 4 + ...), whichever way round the file has its axes."""
        rows = unwrap(next(iter(raw.values())) if isinstance(raw, Mapping) else raw)
        before = 5 if self.layout == "yolov5" else 4
        if rows.ndim != 3 or max(rows.shape[1:]) <= before:
            raise InputError(
                f"The model's output has the shape {tuple(rows.shape)}, which is not that of "
                f"{self.layout}: a box and class scores for each anchor. Check `outputs`."
            )
        usual, other = (rows, rows.mT) if self.layout == "yolov5" else (rows.mT, rows)
        if self.labels is not None:
            width = before + len(self.labels)
            swapped = usual.shape[2] != width == other.shape[2]
        else:
            swapped = before < other.shape[2] < usual.shape[2] or usual.shape[2] <= before
        rows = other if swapped else usual
        self._count = rows.shape[2] - before
        return rows

    def _anchors(self, rows: Tensor, size: tuple[int, int]) -> Tensor:
        """YOLO: each anchor's best class, then non-maximum suppression within each class."""
        scores = rows[:, 4:].sigmoid() if self.scores_are_logits else rows[:, 4:]
        if self.layout == "yolov5":
            scores = scores[:, :1] * scores[:, 1:]
        _require_probabilities(scores)
        corners, (best, classes) = self._corners(rows[:, :4], "cxcywh", size), scores.max(1)
        count = max(min(_ROWS, len(best)), int((best >= LEAST_SCORE).sum()))
        anchors = best.topk(count).indices
        kept = batched_nms(
            corners[anchors].detach(), best[anchors].detach(), classes[anchors], self.nms
        )
        reported = best.new_zeros(count).index_fill(0, kept, 1)
        found = _table(corners[anchors], logit(best[anchors]), classes[anchors], reported)
        # Each class's best anchor gives a search a slope towards a class that is absent so far.
        faint, where = scores.max(0)
        every = torch.arange(len(faint), device=rows.device)
        hints = _table(corners[where], logit(faint), every, torch.zeros_like(faint))
        return _voided(torch.cat([found, hints]), rows)

    def _logits(self, scores: Tensor) -> Tensor:
        if self.scores_are_logits:
            return scores
        _require_probabilities(scores)
        return logit(scores)

    def _corners(self, boxes: Tensor, usual: BoxFormat, size: tuple[int, int]) -> Tensor:
        stated = self.box_format or usual
        corners: Tensor = (
            boxes[:, [1, 0, 3, 2]] if stated == "yxyx" else box_convert(boxes, stated, "xyxy")
        )
        units = self.box_units
        if units is None:
            # Padding tells nothing. A few boxes may be specks in the corner, or overshoot wildly.
            reach = corners.detach()[:, 2:].amax(1)
            beyond = (reach > _MOST_FRACTION).sum() > _FEW * (reach > 0).sum()
            units = "pixels" if beyond else "fractions"
        return corners if units == "fractions" else corners / corners.new_tensor(size[::-1] * 2)


def has_queries(raw: Any) -> bool:
    return isinstance(raw, Mapping) and "pred_boxes" in raw and "logits" in raw


def _table(
    boxes: Tensor, logits: Tensor, classes: Tensor, reported: Tensor | None = None
) -> Tensor:
    reported = torch.ones_like(logits) if reported is None else reported
    return torch.cat([boxes, torch.stack([logits, classes.to(boxes), reported.to(boxes)], 1)], 1)


def _voided(table: Tensor, *sources: Tensor) -> Tensor:
    """NaN throughout if a source holds any: it would otherwise read as a lost object."""
    finite = all(bool(source.isfinite().all()) for source in sources)
    return table if finite else table * torch.nan


def _require_probabilities(scores: Tensor) -> None:
    finite = scores.detach()[scores.isfinite()]
    if len(finite) and not -0.01 <= float(finite.min()) <= float(finite.max()) <= 1.01:
        raise InputError(
            f"The detector's scores run from {float(finite.min()):g} to {float(finite.max()):g}. "
            "Make them run from 0 to 1, or state `outputs: logits` if that is what they are."
        )
