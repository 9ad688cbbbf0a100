"""Take the image and the label out of whatever a torch dataset yields."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from PIL import Image

from gapsight.core.errors import InputError
from gapsight.core.sample import Label
from gapsight.data.arrays import single_image
from gapsight.data.labels import as_label
from gapsight.data.reduction import Array

Collate = Callable[[list[Any]], Any]
Item = tuple[Array | Image.Image, Label | None]

_IMAGE_KEYS = ("image", "images", "img", "pixel_values", "input", "inputs", "x", "data")
_LABEL_KEYS = ("label", "labels", "target", "targets", "class", "y")
_BOX_KEYS = ("boxes", "bbox", "bboxes", "objects", "annotation", "annotations")
_MOST_CLASSES = 100_000


def take_apart(item: Any, collate: Collate | None = None) -> Item:
    """`collate` is a loader's own function, which may be what makes the image."""
    batch = [item] if collate is None else collate([item])
    if isinstance(batch, list) and len(batch) == 1 and batch[0] is item:
        image, target = _parts(item)
    else:
        images, targets = _parts(batch)
        image = images[0]
        target = None if targets is None or isinstance(targets, Mapping) else targets[0]
    return single_image(image), _class_of(target)


def holds_boxes(item: Any, depth: int = 3) -> bool:
    """Whether an item has a detector's target, as torchvision or Hugging Face spell it."""
    if isinstance(item, Mapping):
        if any(str(key).lower() in _BOX_KEYS for key in item):
            return True
        item = list(item.values())
    inner = item[:8] if depth and isinstance(item, tuple | list) else ()
    return any(holds_boxes(one, depth - 1) for one in inner)


def _parts(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        values = {str(key).lower(): value for key, value in item.items()}
        image = next((key for key in _IMAGE_KEYS if key in values), None)
        if image is None:
            raise InputError(
                f"An item has the keys {', '.join(map(str, item))}. Call the image's key 'image'."
            )
        return values[image], next((values[key] for key in _LABEL_KEYS if key in values), None)
    if isinstance(item, tuple | list) and item:
        return item[0], item[1] if len(item) > 1 else None
    return item, None


def _class_of(target: Any) -> Label | None:
    """A target may also be boxes, a mask or a measurement, and those are no labels."""
    shape = getattr(target, "shape", ())
    if len(shape) > 1 or np.prod(shape) > _MOST_CLASSES:
        return None
    try:
        return as_label(target)
    except InputError:
        return None
