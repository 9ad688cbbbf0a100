"""What a model says of itself: its input shape, its configuration, an ONNX file's metadata."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.models.preprocessing import Preprocessing
from gapsight.models.reading import decisions

HUGGING_FACE_TASKS = ("ForImageClassification", "ForObjectDetection", "ForSemanticSegmentation")
TORCHVISION_HEADS = ("fc", "head", "heads", "classifier")

_CHANNEL_COUNTS = (1, 3)
_PROBLEMS = {"regression": "regression", "multi_label_classification": "multilabel"}
_YOLO_LAYOUTS = {4: "yolov8", 5: "yolov5"}


def read_shape(name: str, shape: Sequence[object]) -> tuple[Preprocessing, int | None]:
    """The preprocessing that fits `shape`, and its batch size if that is fixed."""
    sides = [side if isinstance(side, int) and side > 0 else None for side in shape]
    shown = " × ".join(str(side or "any") for side in sides)
    if len(sides) != 4:
        raise InputError(
            f"{name} takes an input of {shown}, which is no batch of images. Export it with four "
            "axes, or wrap it in a Python function."
        )
    batch, *image = sides
    last = image[0] not in _CHANNEL_COUNTS and image[2] in _CHANNEL_COUNTS
    channels, height, width = (image[2], *image[:2]) if last else image
    if channels not in (*_CHANNEL_COUNTS, None):
        raise InputError(
            f"{name} takes an input of {shown}, and images have one channel or three. Wrap it in "
            "a Python function that adds the others."
        )
    size = (height, width) if height and width else None
    return Preprocessing(resize=size, channels=channels, channels_last=last, guessed=True), batch


def declared_by_module(network: Any) -> list[Decision]:
    """For the modules of timm and transformers. A user's subclass may return anything."""
    library, kind = type(network).__module__.partition(".")[0], type(network).__name__
    if library == "timm" and hasattr(network, "get_classifier"):
        # Counted, since a head that was attached by hand leaves `num_classes` at 0.
        heads = network.get_classifier()
        parts = heads if isinstance(heads, tuple) else [heads]
        if all(isinstance(part, nn.Identity) for part in parts):
            return decisions("declared", "it has no classifier", task="features")
    if library != "transformers" or not any(task in kind for task in HUGGING_FACE_TASKS):
        return []
    if "ForObjectDetection" in kind:
        boxes = {"box_format": "cxcywh", "box_units": "fractions"}
        return decisions("declared", task="detection", scores="logits", **boxes)
    if "ForSemanticSegmentation" in kind:
        return decisions("declared", task="segmentation", scores="logits")
    task = _PROBLEMS.get(network.config.problem_type, "classification")
    return decisions("declared", task=task, scores=None if task == "regression" else "logits")


def configured_classes(module: nn.Module | None) -> int | None:
    """The number of classes of a transformers detector that is, or lies inside, `module`."""
    inner = () if module is None else module.modules()
    detectors = (one for one in inner if "ForObjectDetection" in type(one).__name__)
    count = getattr(getattr(next(detectors, module), "config", None), "num_labels", None)
    return count if isinstance(count, int) else None


def read_metadata(
    metadata: Mapping[str, str], shape: Sequence[object]
) -> tuple[list[Decision], list[str] | None]:
    """What Ultralytics writes into an ONNX file whose first output has this `shape`."""
    # YOLOv5 names no task.
    task = metadata.get("task", "detect" if "stride" in metadata else None)
    names = _literal(metadata, "names")
    if isinstance(names, dict):
        names = [names.get(index) for index in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(n, str) for n in names)):
        return [], None
    because = "by the file's metadata"
    if task == "classify":
        return decisions("declared", because, task="classification"), names
    if task != "detect" or len(shape) != 3:
        return [], None
    arguments = _literal(metadata, "args")
    suppressed = isinstance(arguments, dict) and arguments.get("nms")
    layout = form = None
    if (suppressed or _literal(metadata, "end2end")) and shape[2] == 6:
        # Its RT-DETR gives centres and sizes, which the trial tells from corners.
        layout, form = "rows", None if "DETR" in metadata.get("head", "") else "xyxy"
    elif shape[2] != 6:  # Rows of six have the shape of anchors for one or two classes.
        widths = (side - len(names) for side in shape[1:] if isinstance(side, int))
        layout = next((_YOLO_LAYOUTS[extra] for extra in widths if extra in _YOLO_LAYOUTS), None)
    return decisions("declared", because, task="detection", layout=layout, box_format=form), names


def _literal(metadata: Mapping[str, str], key: str) -> Any:
    try:
        return ast.literal_eval(metadata.get(key, "None"))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
