"""torchvision's detectors and segmenters."""

from pathlib import Path
from typing import Any

import torchvision
from torch import nn
from torchvision import models
from torchvision.ops import FrozenBatchNorm2d

from gapsight.core.hashing import digest
from gapsight.models.coco import with_groups
from gapsight.models.model import Model
from gapsight.models.preprocessing import Preprocessing
from gapsight.models.reading import decisions
from gapsight.models.weights import downloading, load_weights, read_weights

_DETECTOR = decisions(
    "declared", task="detection", scores="probabilities", box_format="xyxy", box_units="pixels"
)
_SEGMENTER = decisions("declared", task="segmentation", scores="logits")
# torchvision sets the eps of their frozen batch norms to 0, and fine-tuning keeps it so.
_WITHOUT_EPS = (
    models.detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1,
    models.detection.KeypointRCNN_ResNet50_FPN_Weights.COCO_V1,
    models.detection.MaskRCNN_ResNet50_FPN_Weights.COCO_V1,
    models.detection.RetinaNet_ResNet50_FPN_Weights.COCO_V1,
)


def published_preprocessing(published: Any) -> Preprocessing:
    """What torchvision's weights were made for. Only a classifier's images are cropped."""
    real = published.transforms()
    crop = getattr(real, "crop_size", None)
    return Preprocessing(
        resize=real.resize_size[0],
        crop=crop and (crop[0], crop[-1]),
        mean=tuple(real.mean),
        std=tuple(real.std),
        interpolation=real.interpolation.value,
        channels=3,
        real=real,
    )


def load_dense(name: str, architecture: str, published: Any, weights: Path | None) -> Model:
    names = list(published.meta["categories"])
    if weights is None:
        with downloading(f"torchvision:{name}"):
            module = models.get_model(architecture, weights=published, progress=False)
        count = len(names)
    else:
        module, count = _with_weights(architecture, published, weights)
    detects = architecture in models.list_models(module=models.detection)
    # A detector resizes and normalises for itself.
    preprocessing = Preprocessing(channels=3) if detects else published_preprocessing(published)
    return Model(
        module.eval().requires_grad_(False),
        name=f"torchvision:{name}",
        preprocessing=preprocessing,
        labels=with_groups(names) if count == len(names) else None,
        known=_DETECTOR if detects else _SEGMENTER,
        fully_declared=True,
        origin=digest("torchvision", torchvision.__version__, name),
    )


def _with_weights(architecture: str, published: Any, weights: Path) -> tuple[nn.Module, int]:
    state, usual_count = read_weights(weights), len(published.meta["categories"])
    extra = {"aux_loss": True} if any("aux_classifier." in key for key in state) else {}

    def build(count: int) -> nn.Module:
        module: nn.Module = models.get_model(
            architecture, weights=None, weights_backbone=None, num_classes=count, **extra
        )
        return module

    module, count = build(usual_count), usual_count
    # Fine-tuning changes the layers whose size is a multiple of the number of classes.
    for key, wanted in module.state_dict().items():
        if key in state and wanted.ndim and len(state[key]) != len(wanted):
            count = max(1, usual_count * len(state[key]) // len(wanted))
            module = build(count)
            break
    # Only batch norms that were trained count their batches.
    if published in _WITHOUT_EPS and not any("num_batches_tracked" in key for key in state):
        _freeze_batch_norms(module, eps=0.0)
    load_weights(module, weights)
    return module, count


def _freeze_batch_norms(module: nn.Module, eps: float) -> None:
    for name, layer in list(module.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            module.set_submodule(name, FrozenBatchNorm2d(layer.num_features, eps))
