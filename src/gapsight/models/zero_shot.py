"""Models such as CLIP and SigLIP, which score an image against texts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gapsight.core.errors import InputError
from gapsight.core.reading import Decision
from gapsight.models.imagenet import labels_named
from gapsight.models.labels import Labels
from gapsight.models.reading import decisions

StatedPrompts = tuple[str, ...] | dict[str, tuple[str, ...]]

DEFAULT_TEMPLATE = "This is a photo of {}."
"""That of transformers' pipeline."""
MOST_TEXTS = 100_000

_TEXTS_AT_ONCE = 64
_SIGLIP_TOKENS = 64


def parse_prompts(given: Any) -> StatedPrompts:
    def texts(entry: Any) -> tuple[str, ...]:
        found = tuple(entry) if isinstance(entry, list | tuple) else (entry,)
        if not found or not all(isinstance(text, str) and text.strip() for text in found):
            raise InputError(
                "Write a text for each class, as a list or as {cat: a photo of a cat}; or a "
                "template in quotes, such as 'a photo of a {}', beside `labels`."
            )
        return found

    if not isinstance(given, Mapping) or not given:
        return texts(given)
    if any(isinstance(name, bool) for name in given):
        raise InputError("Put quotes around a class that is called yes, no, on or off.")
    return {str(name): texts(entry) for name, entry in given.items()}


@dataclass(frozen=True)
class Prompts:
    """The classes, and the texts that stand for each."""

    labels: Labels
    texts: tuple[tuple[str, ...], ...]
    reading: tuple[Decision, ...] = ()

    @classmethod
    def of(cls, stated: StatedPrompts | None, labels: Labels | None) -> Self:
        if isinstance(stated, dict):
            if labels is not None:
                raise InputError("The prompts name the classes already. Remove `labels`.")
            return cls(labels_named(list(stated)), tuple(stated.values()))
        texts = stated or (DEFAULT_TEMPLATE,)
        templates = [text for text in texts if "{}" in text]
        if not templates:
            if labels is not None and len(labels) != len(texts):
                raise InputError(
                    f"There are {len(texts)} prompts for {len(labels)} labels. Give one for each, "
                    "or put {} where the label belongs."
                )
            return cls(labels or labels_named(list(texts)), tuple((text,) for text in texts))
        if labels is None or len(templates) < len(texts):
            raise InputError(
                "A template's {} stands for each of the model's `labels`. List those, and put {} "
                "in every prompt."
            )
        if len(texts) * len(labels) > MOST_TEXTS:
            raise InputError(f"That makes over {MOST_TEXTS:,} texts. Give fewer templates.")
        names = (name.replace("_", " ") for name in labels.names)
        filled = tuple(tuple(text.replace("{}", name) for text in texts) for name in names)
        assumed = decisions("assumed", prompts=None if stated else DEFAULT_TEMPLATE)
        return cls(labels, filled, tuple(assumed))


class ImageTower(nn.Module):
    """Gives the image's embedding; or, once it has `prompts`, a logit for each class."""

    prompts: Tensor | None

    def __init__(self, dual_encoder: Any, prompts: Tensor | None) -> None:
        super().__init__()
        self.dual_encoder = dual_encoder
        # Not among the weights, so that retrained weights never override a suite's prompts.
        self.register_buffer("prompts", prompts, persistent=False)

    @property
    def scores_each_alone(self) -> bool:
        """SigLIP's logits have a zero point, and CLIP's only an order."""
        return hasattr(self.dual_encoder, "logit_bias")

    def forward(self, images: Tensor) -> Tensor:
        model = self.dual_encoder
        vectors = _vectors(model.get_image_features(pixel_values=images))
        if self.prompts is None:
            return vectors
        scale = model.logit_scale.exp() if hasattr(model, "logit_scale") else 1 / model.temperature
        similarities = F.normalize(vectors, dim=1) @ self.prompts.T
        logits: Tensor = similarities * scale + getattr(model, "logit_bias", 0)
        return logits


def is_dual_encoder(module: Any) -> bool:
    return hasattr(module, "get_image_features") and hasattr(module, "get_text_features")


@torch.no_grad()
def encoded(prompts: Prompts, model: Any, tokenizer: Any) -> Tensor:
    """(K, D) unit vectors. A class with several texts gets their mean, as in CLIP's paper."""
    texts = [text for own in prompts.texts for text in own]
    vectors = [
        _vectors(
            model.get_text_features(**_tokens(texts[at : at + _TEXTS_AT_ONCE], model, tokenizer))
        )
        for at in range(0, len(texts), _TEXTS_AT_ONCE)
    ]
    by_class = F.normalize(torch.cat(vectors), dim=1).split([len(own) for own in prompts.texts])
    return F.normalize(torch.stack([own.mean(0) for own in by_class]), dim=1)


def _tokens(texts: Sequence[str], model: Any, tokenizer: Any) -> Any:
    # SigLIP reads its last token, and so answers well only if padded as in its training.
    is_siglip = "siglip" in model.config.model_type
    most = getattr(model.config.text_config, "max_position_embeddings", _SIGLIP_TOKENS)
    for text, tokens in zip(texts, tokenizer(list(texts))["input_ids"], strict=True):
        if len(tokens) > most:
            raise InputError(
                f"'{text:.60}…' has {len(tokens)} tokens, and the model reads {most}. Shorten it."
            )
    padding = {"padding": "max_length", "max_length": most} if is_siglip else {"padding": True}
    return tokenizer(list(texts), return_tensors="pt", **padding)


def _vectors(output: Any) -> Tensor:
    """transformers 4 gives them bare."""
    vectors: Tensor = getattr(output, "pooler_output", output)
    return vectors
