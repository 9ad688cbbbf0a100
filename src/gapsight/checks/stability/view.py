"""A sample as the model sees it. There, a radius means the same for a photo of any size."""

import copy
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.checks.base import Workspace
from gapsight.checks.stability.methods import Method
from gapsight.core.hashing import digest_tensors
from gapsight.core.sample import Sample
from gapsight.core.streams import derive_seed
from gapsight.explain.arrays import Form
from gapsight.explain.base import Explainer
from gapsight.explain.faithfulness import HiddenParts
from gapsight.explain.targets import own_answers
from gapsight.models import Model

HIDDEN_PASSES = 24


def without_resizing(model: Model) -> Model:
    """The model for images that `seen` has resized and cropped already."""
    twin = copy.copy(model)
    twin.preprocessing = replace(
        model.preprocessing, resize=None, crop=None, letterbox=None, real=None
    )
    return twin


def seen(model: Model, image: Tensor, levels: int | None = None) -> Tensor:
    """A (C, H, W) image, resized and cropped but not normalised, as a batch of one."""
    geometry = replace(model.preprocessing, mean=None, std=None, channels=None, bgr=False, scale=1)
    with torch.no_grad():
        return geometry(image[None].to(model.device), levels).clamp(0, 1)


def seen_mask(model: Model, mask: Tensor) -> Tensor:
    """An (H, W) mask in the same frame. Padding is no part of it."""
    return (seen(model, mask[None]) - seen(model, torch.zeros_like(mask)[None]))[0, 0].clamp(min=0)


def hidden_parts(work: Workspace, sample: Sample, answer: int, passes: int) -> HiddenParts:
    """The pixels alone choose the parts, so checks share the passes and agree on the same map."""
    image, model = seen(work.model, sample.image, sample.levels), without_resizing(work.model)
    seed = derive_seed(digest_tensors({"": (image * 255).round().byte().cpu()}))

    def outputs(images: Tensor) -> Tensor:
        return work.cache.forward(work.model, model.preprocessing(images))

    return HiddenParts.of(outputs, image, answer, passes, seed, work.batch_size)


@dataclass(frozen=True)
class Subject:
    """An image, the model that takes it, and that model's answer."""

    model: Model
    image: Tensor
    target: Tensor
    answer: str
    usable: bool

    @classmethod
    def of(cls, model: Model, sample: Sample, method: Method | None = None) -> "Subject":
        # An explainer that brings its own model does its own resizing.
        if method is None or method.follows_the_model:
            model, image = without_resizing(model), seen(model, sample.image, sample.levels)
        else:
            image = sample.image[None].to(model.device)
        with torch.no_grad():
            logits = model(image)
        answer = model.labels.describe(int(logits.argmax()))
        return cls(model, image, own_answers(logits), answer, bool(logits.isfinite().all()))

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[2], self.image.shape[3]

    @property
    def answer_number(self) -> int:
        return int(self.target.argmax())

    def map_by(self, explainer: Explainer, seed: int) -> Tensor:
        with explainer.network.measuring():
            return explainer.maps(self.image, self.target, Form(layout="NCHW"), [seed])

    def on_pixels(self, maps: Tensor) -> Tensor | None:
        """`maps` as (N, 1, H, W), if they are maps of this image."""
        maps = maps[:, None] if maps.ndim == 3 else maps
        if maps.ndim != 4:
            return None
        maps = maps.mean(1, keepdim=True)
        if maps.shape[2:] == self.size:
            return maps
        # Such as a layer's attribution. It spans what the model's crop keeps.
        left, top, right, bottom = map(round, self.model.preprocessing.frame(self.size))
        fine = F.interpolate(maps, (bottom - top, right - left), mode="bilinear")
        return F.pad(fine, self._margins)

    def in_view(self, maps: Tensor) -> Tensor:
        """Maps on this image's pixels, cut to what the model's crop keeps."""
        return F.pad(maps, [-margin for margin in self._margins])

    @property
    def _margins(self) -> list[int]:
        left, top, right, bottom = map(round, self.model.preprocessing.frame(self.size))
        return [left, self.size[1] - right, top, self.size[0] - bottom]


def as_grey(maps: Tensor) -> Tensor:
    """(N, 1, H, W) maps as images on one scale: mid-grey is zero, white the strongest support."""
    maps = maps.cpu()
    sizes = maps.abs().flatten()
    # A few pixels of a gradient are so large that they would leave the rest invisible.
    scale = sizes.kthvalue(max(1, round(0.995 * len(sizes)))).values
    scale = scale if scale > 0 else sizes.max().clamp(min=1e-30)
    return (0.5 + maps / scale / 2).nan_to_num(0.5).clamp(0, 1)
