"""Boxes, scores and labels that a detector has post-processed, in the forms that people use."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.models.heads import as_tensor, is_integer
from gapsight.models.labels import Labels

BoxList = tuple[Tensor, Tensor, Tensor]
"""One image's boxes (D, 4), scores (D,) and classes (D,)."""

# In order: "num_boxes" is a count, and "class_scores" are scores.
_WORDS = {
    "count": ("num", "count"),
    "scores": ("score", "conf"),
    "labels": ("label", "class", "cls"),
    "boxes": ("box", "dets"),
}
_UNFINISHED = ("raw", "multiclass")
_FORMS = (
    "Return `boxes`, `scores` and `labels` for each image, or rows of left, top, right, bottom, "
    "score and class. For a raw YOLO output, state `outputs: yolov5` or `outputs: yolov8`."
)


def names_boxes(raw: Any) -> bool:
    """Whether an output is plainly a detector's."""
    first = raw[0] if isinstance(raw, list | tuple) and raw else raw
    return isinstance(first, Mapping) and any(_role(name) == "boxes" for name in first)


def per_image(raw: Any, count: int, labels: Labels | None) -> list[BoxList]:
    try:
        return [_box_list(parts, labels) for parts in _split(raw, count)]
    except InputError:
        raise
    except (TypeError, ValueError, IndexError, KeyError, RuntimeError) as error:
        raise InputError(f"The detector's output cannot be read as boxes. {_FORMS}") from error


def _role(name: object) -> str | None:
    folded = str(name).lower()
    return next((role for role, words in _WORDS.items() if any(w in folded for w in words)), None)


def _split(raw: Any, count: int) -> list[dict[str, Any]]:
    """Each image's parts, by role."""
    if isinstance(raw, list) and len(raw) == count and all(map(_is_one_image, raw)):
        return [_parts(one) for one in raw]
    parts = _parts(raw)
    boxes = parts["boxes"]
    if count == 1 and (len(boxes) == 0 or (_depth(boxes) == 2 and len(boxes[0]))):
        return [parts]  # Exported for one image, and without a batch axis.
    return [{role: part[row] for role, part in parts.items()} for row in range(len(boxes))]


def _is_one_image(entry: Any) -> bool:
    if isinstance(entry, Mapping | tuple) or len(entry) == 0:
        return True
    return _depth(entry) == 2 and len(entry[0]) == 6


def _depth(values: Any) -> int:
    if isinstance(values, list | tuple):
        return 1 + (_depth(values[0]) if values else 0)
    return int(getattr(values, "ndim", 0))


def _parts(raw: Any) -> dict[str, Any]:
    if isinstance(raw, Mapping):
        # The first name of each role counts, but for what comes before the post-processing.
        names = sorted(raw, key=lambda name: any(word in str(name).lower() for word in _UNFINISHED))
        named = {_role(name): raw[name] for name in reversed(names)}
        if "boxes" in named:
            return {role: part for role, part in named.items() if role}
        raw = tuple(raw.values())
    if not isinstance(raw, tuple | list) or len(raw) != 3 or _is_row(raw[0]):
        return {"boxes": raw[0] if isinstance(raw, tuple) and len(raw) == 1 else raw}
    boxes, scores, classes = raw
    if is_integer(scores) and not is_integer(classes):  # torchvision's order
        scores, classes = classes, scores
    return {"boxes": boxes, "scores": scores, "labels": classes}


def _is_row(values: Any) -> bool:
    return _depth(values) == 1 and len(values) == 6


def _box_list(parts: dict[str, Any], labels: Labels | None) -> BoxList:
    rows = as_tensor(parts["boxes"]).float()
    if rows.numel() == 0:
        return rows.reshape(0, 4), rows.reshape(0), rows.reshape(0)
    width = rows.shape[-1]
    if rows.ndim != 2 or width not in ((4,) if "scores" in parts else (5, 6)):
        raise InputError(f"The detector gives boxes of the shape {tuple(rows.shape)}. {_FORMS}")
    scores = as_tensor(parts["scores"]).to(rows).reshape(len(rows)) if width == 4 else rows[:, 4]
    if "labels" in parts:
        classes = _numbers(parts["labels"], labels).to(rows).reshape(len(rows))
    else:
        classes = rows[:, 5] if width == 6 else torch.zeros_like(scores)
    if (classes.isfinite() & (classes != classes.round())).any():
        raise InputError(f"The detector's classes are not whole numbers. {_FORMS}")
    used = int(as_tensor(parts["count"]).item()) if "count" in parts else len(rows)
    return rows[:used, :4], scores[:used], classes[:used]


def _numbers(classes: Sequence[Any], labels: Labels | None) -> Tensor:
    if not isinstance(classes[0], str):
        return as_tensor(classes)
    if labels is None:
        raise InputError("The detector names its classes. List them all, as `labels` of the model.")
    return torch.tensor([labels.find_one(str(name)) for name in classes])
