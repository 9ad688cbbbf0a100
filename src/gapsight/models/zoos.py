"""Pretrained models from timm and torchvision, with their own preprocessing and labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from gapsight.core.errors import InputError, suggest
from gapsight.core.hashing import digest
from gapsight.models.declared import TORCHVISION_HEADS, declared_by_module
from gapsight.models.imagenet import imagenet_labels, imagenet_of, labels_named
from gapsight.models.model import Model
from gapsight.models.preprocessing import Preprocessing
from gapsight.models.reading import decisions
from gapsight.models.torchvision_dense import load_dense, published_preprocessing
from gapsight.models.weights import downloading, load_weights, read_weights

_CLASSIFIER = decisions("declared", task="classification", scores="logits")
_USUAL_HEADS = ("fc", "head.fc", "head", "heads.head", "classifier")


def load_timm(name: str, weights: Path | None) -> Model:
    import timm
    from timm.data.config import resolve_model_data_config
    from timm.data.transforms_factory import create_transform
    from timm.models import get_pretrained_cfg, is_model

    name = name.removeprefix("timm/")
    try:
        published = get_pretrained_cfg(name) if is_model(name) else None
    except RuntimeError:
        published = None
    if published is None:
        raise InputError(f"timm has no model '{name}'. {suggest(name, timm.list_pretrained())}")
    if weights is None:
        with downloading(f"timm:{name}"):
            module = timm.create_model(name, pretrained=True)
    else:
        heads = published.classifier or ()
        count = _class_count(read_weights(weights), [heads] if isinstance(heads, str) else heads)
        module = timm.create_model(name, num_classes=count)
        load_weights(module, weights)

    config = resolve_model_data_config(module)
    channels, height, width = config["input_size"]
    scaled = int(height / config["crop_pct"]), int(width / config["crop_pct"])
    if config["crop_mode"] == "border" or (height != width and config["crop_mode"] != "squash"):
        raise InputError(f"timm:{name} crops in an unusual way. Name a builder and its `resize`.")
    preprocessing = Preprocessing(
        resize=scaled if config["crop_mode"] == "squash" else scaled[0],
        crop=(height, width),
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
        interpolation=config["interpolation"],
        channels=channels,
        real=create_transform(**config),
    )
    names = getattr(module, "pretrained_cfg", {}).get("label_names")
    count = getattr(module, "num_classes", 0)
    labels = imagenet_of(count) if count in (1000, published.num_classes) else None
    known = declared_by_module(module) or _CLASSIFIER
    if known is not _CLASSIFIER and weights is None:  # The user's own file may have lost its head.
        known = decisions("declared", "it has no classifier", task="embedding")
    return Model(
        module.eval().requires_grad_(False),
        name=f"timm:{name}",
        preprocessing=preprocessing,
        labels=labels_named(list(names)) if names and weights is None else labels,
        known=known,
        origin=digest("timm", timm.__version__, name),
    )


def load_torchvision(name: str, weights: Path | None) -> Model:
    """`name` is an architecture, perhaps with its weights' name: `resnet50.IMAGENET1K_V1`."""
    import torchvision
    from torchvision import models

    architecture, _, version = name.partition(".")
    classifiers = models.list_models(module=models)
    dense = [*models.list_models(models.detection), *models.list_models(models.segmentation)]
    if architecture not in classifiers + dense:
        hint = suggest(architecture, classifiers + dense)
        raise InputError(f"torchvision has no model '{architecture}'. {hint}")
    versions = models.get_model_weights(architecture).__members__
    if (published := versions.get(version.upper() or "DEFAULT")) is None:
        raise InputError(f"{architecture} has no weights '{version}'. {suggest(version, versions)}")
    if architecture in dense:
        return load_dense(name, architecture, published, weights)
    if weights is None:
        count = 1000
        with downloading(f"torchvision:{name}"):
            module = models.get_model(architecture, weights=published, progress=False)
    else:
        state = read_weights(weights)
        count = _class_count(state) or 1000
        module = models.get_model(architecture, num_classes=count, **_as_published(name, state))
        load_weights(module, weights)

    return Model(
        module.eval().requires_grad_(False),
        name=f"torchvision:{name}",
        preprocessing=published_preprocessing(published),
        labels=imagenet_labels() if count == 1000 else None,
        known=_CLASSIFIER,
        origin=digest("torchvision", torchvision.__version__, name),
    )


def without_classifier(model: Model) -> Model:
    """A classifier that was just loaded from timm or torchvision, giving its last layer's input."""
    module: Any = model.module
    if hasattr(module, "reset_classifier"):
        module.reset_classifier(0)
    else:
        layers = [name for name, one in module.named_modules() if isinstance(one, nn.Linear)]
        last = [name for name in layers if name.partition(".")[0] in TORCHVISION_HEADS]
        if not last:
            raise InputError(
                f"{model.name} has no last linear layer to take off. Name a builder that returns "
                "its features."
            )
        module.set_submodule(last[-1], nn.Identity())
    return Model(
        module.eval(),
        name=model.name,
        preprocessing=model.preprocessing,
        known=decisions("declared", task="embedding"),
        origin=model.origin,
    )


def _as_published(name: str, state: dict[str, Tensor]) -> dict[str, bool]:
    """Two architectures rescale their input only when they are built with pretrained weights."""
    if not name.startswith(("googlenet", "inception_v3")):
        return {}
    has_side_heads = any("aux" in key.lower() for key in state)
    return {"transform_input": True, "init_weights": False, "aux_logits": has_side_heads}


def _class_count(state: dict[str, Tensor], heads: Sequence[str] = ()) -> int:
    """The size of the last layer, which fine-tuning often changes; 0 if there is none."""
    for head in (*heads, *_USUAL_HEADS):
        if f"{head}.weight" in state:
            return len(state[f"{head}.weight"])
    numbered = sorted(n for n in state if n.startswith("classifier.") and n.endswith(".weight"))
    return len(state[numbered[-1]]) if numbered else 0
