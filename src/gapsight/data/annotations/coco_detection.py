"""The objects of torchvision's CocoDetection."""

from dataclasses import replace
from typing import Any

import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from gapsight.core.errors import one_line
from gapsight.core.sample import Sample
from gapsight.data.annotations.coco import Coco
from gapsight.data.annotations.fitting import with_objects
from gapsight.data.annotations.json_files import at_place, text_of
from gapsight.data.annotations.shapes import Drawings
from gapsight.data.faults import PassingFault
from gapsight.data.images import read_image
from gapsight.data.options import Options
from gapsight.data.reduction import Array

_THUMBNAIL = 32
_MOST_MEAN_DIFFERENCE, _MOST_DIFFERENCE = 0.02, 0.2
_MOVED = (
    "The annotations were left out. The dataset crops, flips or otherwise alters the image, so "
    "they may not fit it. Leave out its transforms."
)


def is_coco_detection(dataset: Any) -> bool:
    kinds = {kind.__name__ for kind in type(dataset).__mro__}
    is_coco = "CocoDetection" in kinds and "CocoCaptions" not in kinds
    return is_coco and all(hasattr(dataset, name) for name in ("coco", "ids", "_load_image"))


class CocoObjects:
    """They come from the dataset's file, since its targets take any form that a transform gives."""

    def __init__(self, dataset: Any, options: Options) -> None:
        self.dataset = dataset
        with at_place(type(dataset).__name__):
            content = {"annotations": [], "categories": []} | dataset.coco.dataset
            coco = Coco(content, options.box_format)
            drawings = [coco.drawing(text_of({"id": key}, "id")) for key in dataset.ids]
        found = Drawings(drawings, [], declared=tuple(coco.classes.values()))
        found = found.renamed(options.rename or {})
        self.declared = found.declared
        self._drawings, self.boxes, self.labels = found.of_images, coco.boxes, found.labels()

    def added_to(self, sample: Sample, given: Array | Image.Image, index: int) -> Sample:
        """`sample`, which was made from `given`, with its objects if it is the file's picture."""
        try:
            original = self.dataset._load_image(self.dataset.ids[index])
        except Exception as error:
            raise PassingFault(f"The dataset failed on it ({one_line(error)}).") from error
        # A tensor has lost its orientation tag, and so stays as it is stored.
        tagged = given if isinstance(given, Image.Image) else None
        if tagged is None:
            original.info = {}
        stored = read_image(original, sample.id, 2 * _THUMBNAIL)
        difference = (_thumbnail(stored.image) - _thumbnail(sample.image)).abs()
        if difference.mean() > _MOST_MEAN_DIFFERENCE or difference.max() > _MOST_DIFFERENCE:
            return replace(sample, notes=(*sample.notes, _MOVED))
        # Fitted as to the file, so that a transform may have stretched it.
        whole = replace(sample, full_size=stored.full_size or stored.size)
        return replace(
            with_objects(whole, self._drawings[index], tagged), full_size=sample.full_size
        )


def _thumbnail(image: Tensor) -> Tensor:
    grey = image.mean(0)[None, None]
    return F.interpolate(grey, (_THUMBNAIL, _THUMBNAIL), mode="bilinear", antialias=True)
