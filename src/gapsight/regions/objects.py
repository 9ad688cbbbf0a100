"""The region of annotated objects."""

from typing import Literal

import torch
from torch import Tensor

from gapsight.core.errors import InputError, suggest
from gapsight.core.fields import ClassNames
from gapsight.core.sample import Annotation, Sample
from gapsight.data import Data
from gapsight.data.listing import folded
from gapsight.regions.base import MissingRegion, Region


class Objects(Region):
    """The annotated objects of `classes`, or all of them. One without an outline is its box."""

    kind: Literal["objects"] = "objects"
    classes: ClassNames | None = None

    def check(self, data: Data) -> None:
        if not data.object_labels:
            raise InputError(
                "The data has no annotated objects. Add `coco`, `voc`, `kitti`, `yolo` or "
                "`labelme` to it, or make masks with `gapsight masks`."
            )
        known = set(map(_plain, data.object_labels))
        for name in self.classes or ():
            if _plain(name) not in known:
                hint = suggest(name, data.object_labels)
                raise InputError(f"No annotated object is a '{name}'. {hint}", ("classes",))

    def mask(self, sample: Sample) -> Tensor:
        wanted = set(map(_plain, self.classes or ()))
        objects = [one for one in sample.objects if one.ignore != "dont_care"]
        chosen = [one for one in objects if not wanted or _plain(one.label) in wanted]
        if not chosen:
            what = " or ".join(map(str, self.classes or ["object"]))
            raise MissingRegion(f"It has no annotated {what}.")
        union = torch.zeros(sample.size)
        for one in chosen:
            _add(union, one)
        return union


def _plain(name: str | int) -> str:
    return " ".join(folded(str(name)).replace("_", " ").split())


def _add(union: Tensor, one: Annotation) -> None:
    if (outline := one.mask) is not None:
        torch.maximum(union, outline.to(union), out=union)
        return
    left, top, right, bottom = (max(0, int(side + 0.5)) for side in one.box)
    union[top:bottom, left:right] = 1
