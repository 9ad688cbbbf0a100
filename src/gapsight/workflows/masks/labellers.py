"""The models: DETR finds objects and SAM outlines them, and DINOv2 finds the foreground."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from gapsight.core.errors import InputError, suggest
from gapsight.data.reduction import Array
from gapsight.models import Model
from gapsight.models.extras import import_extra
from gapsight.models.features import load_pretrained
from gapsight.models.foreground import foreground
from gapsight.models.hugging_face import quiet_loading
from gapsight.runner.devices import choose_device
from gapsight.workflows.masks.prompts import Prompt

FINDER, OUTLINER = "facebook/detr-resnet-50", "facebook/sam-vit-base"


class Labellers:
    """Each model is loaded when it is first needed."""

    def __init__(self, device: str) -> None:
        # Chosen as for any model that is named, before the slow loading.
        self._device = choose_device(device, Model(torch.nn.Identity(), name=FINDER, origin=FINDER))

    def require_known(self, classes: Sequence[str]) -> None:
        with quiet_loading(self._library, FINDER, False):
            labels = self._library.AutoConfig.from_pretrained(FINDER).id2label.values()
        known = [label for label in labels if label != "N/A"]
        for name in classes:
            if _plain(name) not in known:
                raise InputError(
                    f"{FINDER} has no class '{name}'. {suggest(name, known)} "
                    "For other things, use --box or --point."
                )

    @torch.no_grad()
    def find(self, picture: Image.Image, classes: Sequence[str], score: float) -> list[Prompt]:
        processor, model = self._finder
        output = model(**processor(images=picture, return_tensors="pt").to(self._device))
        (found,) = processor.post_process_object_detection(output, score, [picture.size[::-1]])
        names = [model.config.id2label[label] for label in found["labels"].tolist()]
        return [
            Prompt(tuple(box), caption=f"{name} {sureness:.2f}")
            for name, sureness, box in zip(
                names, found["scores"].tolist(), found["boxes"].tolist(), strict=True
            )
            if name in map(_plain, classes)
        ]

    @torch.no_grad()
    def outline(self, picture: Image.Image, prompts: Sequence[Prompt]) -> Array:
        """(H, W): how likely each pixel is to belong to any of the objects."""
        processor, model = self._outliner
        union, embedding = torch.zeros(picture.size[::-1]), None
        for prompt in prompts:
            marks: dict[str, Any] = {"input_boxes": [[list(prompt.box)]]} if prompt.box else {}
            if prompt.points:
                marks["input_points"] = [[[list(point) for point in prompt.points]]]
            inputs = processor(images=picture, return_tensors="pt", **marks)
            if embedding is None:
                embedding = model.get_image_embeddings(inputs["pixel_values"].to(self._device))
            # A lone point may mean a part or the whole, so SAM offers three and rates them.
            output = model(
                image_embeddings=embedding,
                multimask_output=not prompt.box and len(prompt.points) == 1,
                **{key: inputs[key].float().to(self._device) for key in marks},
            )
            sizes = inputs["original_sizes"], inputs["reshaped_input_sizes"]
            (logits,) = processor.post_process_masks(
                output.pred_masks.cpu(), *sizes, binarize=False
            )
            union = union.maximum(logits[0, int(output.iou_scores.argmax())].sigmoid())
        return np.asarray(union)

    def foreground(self, picture: Image.Image) -> Array | None:
        mask = foreground(torch.from_numpy(np.array(picture)).permute(2, 0, 1) / 255)
        return None if mask is None else mask.numpy()

    @cached_property
    def _library(self) -> Any:
        return import_extra("transformers", "hf")

    @cached_property
    def _finder(self) -> tuple[Any, Any]:
        return self._load(FINDER, "AutoImageProcessor", "AutoModelForObjectDetection")

    @cached_property
    def _outliner(self) -> tuple[Any, Any]:
        return self._load(OUTLINER, "SamProcessor", "SamModel")

    def _load(self, name: str, *classes: str) -> tuple[Any, Any]:
        processor, model = (load_pretrained(name, one, "to make masks") for one in classes)
        return processor, model.eval().to(self._device)


def _plain(name: str) -> str:
    return name.lower().replace("_", " ")
