"""Models that describe an image by a vector: how to recognise one, and where its vector is."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

import torch
from torch import Tensor, nn

from gapsight.core.errors import InputError
from gapsight.models.declared import TORCHVISION_HEADS
from gapsight.models.heads import Head, is_integer, is_row_each, parts_of, unwrap
from gapsight.models.parts import NAMES_OF_SCORES
from gapsight.models.trial import Trial

Pooling = Literal["cls", "mean"]

# As transformers, DINOv2's own code and people's exports call it, the most finished first.
_VECTOR_NAMES = (
    *("image_embeds", "embedding", "embeddings", "image_features", "pooler_output"),
    *("x_norm_clstoken", "features", "last_hidden_state"),
)
_FEWEST_DIMENSIONS = 32


class Embedding(Head):
    """Gives (N, D) vectors, at the length that they came with."""

    task = "embedding"

    def given(self, raw: Any, inputs: Tensor) -> Tensor:
        return unwrap(self.part(raw), alone=len(inputs) == 1)

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        values = self.given(raw, inputs)
        if is_row_each(values):
            return values.reshape(len(values), -1)
        if values.ndim == 3:
            return values[:, 0] if self.reading.get("pooling") == "cls" else values.mean(1)
        return values.mean((1, 2) if _has_channels_last(values, inputs) else (2, 3))


def sign_of_features(head: Head, trial: Trial, module: nn.Module | None) -> str | None:
    """What shows that a model of no stated task is no classifier, if anything."""
    if head.labels is not None or "scores" in head.reading or "output" in head.reading:
        return None
    ends = (getattr(module, name, None) for name in TORCHVISION_HEADS)
    if type(module).__module__.startswith("torchvision.") and nn.Identity in map(type, ends):
        return "its last layer is an Identity"
    names = parts_of(trial.noise.raw).keys()
    if names and names <= {*_VECTOR_NAMES, "hidden_states", "attentions"}:
        return "its output names features"
    with suppress(InputError):
        rows = unwrap(trial.noise.raw)
        is_wide = not names and rows.ndim == 2 and rows.shape[1] >= _FEWEST_DIMENSIONS
        # One-hot rows have that length too.
        if is_wide and (rows < 0).any() and (rows.norm(dim=1) - 1).abs().max() < 1e-3:
            return "its rows have a length of 1"
    return None


def decide_by_name(head: Head, trial: Trial) -> None:
    # Pooling is for tokens and maps, beside which transformers puts a vector of its own.
    names = ("last_hidden_state", *_VECTOR_NAMES) if "pooling" in head.reading else _VECTOR_NAMES
    parts = parts_of(trial.noise.raw)
    named = next((name for name in names if name in parts), None)
    head.reading.decide("declared", "by its name", output=named)


def decide_vector(head: Embedding, trial: Trial) -> None:
    reading, noise = head.reading, trial.noise
    _decide_part(head, noise.raw)
    values = head.given(noise.raw, noise.inputs)
    shape, pooling = " × ".join(map(str, values.shape[1:])), reading.get("pooling")
    if values.ndim > 4 or head.read(noise.raw, noise.inputs).shape[1] < 2:
        raise InputError(f"The model gives {shape or 1} for each image. Return one vector each.")
    if is_row_each(values):
        if pooling:
            raise InputError("The output is one vector already. Remove this.", ("pooling",))
    elif values.ndim == 3 and not pooling:
        raise InputError(
            f"The model gives {shape} for each image: a vector for each token. State its "
            "`pooling`: cls for the first token, or mean."
        )
    elif values.ndim == 4:
        if pooling == "cls":
            raise InputError("A feature map has no class token. Write mean.", ("pooling",))
        reading.decide("assumed", "it gives a feature map", pooling="mean")


def _decide_part(head: Embedding, raw: Any) -> None:
    parts = {
        key: part
        for key, part in parts_of(raw).items()
        if isinstance(raw, Mapping) or getattr(part, "ndim", 0) > 1  # Else it is one array's rows.
    }
    if "output" not in head.reading and len(parts) > 1:
        keys = [key for key, part in parts.items() if not is_integer(part)]
        keys = [key for key in keys if key not in NAMES_OF_SCORES] or keys
        if len(keys) != 1:
            raise InputError(
                f"The model returns several parts, and it is unclear which is its embedding: "
                f"{', '.join(parts)}. State the model's `output_key`."
            )
        head.reading.decide("tried", "no other part fits", output=keys[0])


def _has_channels_last(maps: Tensor, inputs: Tensor) -> bool:
    """Whether only the first two axes have the input's proportions, as Swin's maps do."""
    height, width = inputs.shape[2:]

    def fit(size: torch.Size) -> bool:
        return abs(size[0] * width - size[1] * height) < max(height, width)

    return fit(maps.shape[1:3]) and not fit(maps.shape[2:])
