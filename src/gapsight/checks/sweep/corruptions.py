"""The common corruptions of ImageNet-C (Hendrycks and Dietterich 2019), and their summaries."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gapsight.changes.colour import like
from gapsight.checks.sweep.results import Curve
from gapsight.checks.sweep.series import Changed, Series, Source
from gapsight.core.rounding import round_to_levels
from gapsight.core.sample import Sample
from gapsight.core.streams import derive_seed
from gapsight.models import Model
from gapsight.models.extras import import_extra

ALEXNET_ERRORS = {
    "gaussian_noise": 0.886428,
    "shot_noise": 0.894468,
    "impulse_noise": 0.922640,
    "defocus_blur": 0.819880,
    "glass_blur": 0.826268,
    "motion_blur": 0.785948,
    "zoom_blur": 0.798360,
    "snow": 0.866816,
    "frost": 0.826572,
    "fog": 0.819324,
    "brightness": 0.564592,
    "contrast": 0.853204,
    "elastic_transform": 0.646056,
    "pixelate": 0.717840,
    "jpeg_compression": 0.606500,
}
SEVERITIES = 5

_TAKE_A_SEED = ("impulse_noise", "glass_blur")
_LEAST_SIDE = 32
_GLOBAL_GENERATOR = threading.Lock()


class Corruption(Series):
    name: str
    most: int
    """The severity that stands for its bound."""

    def pictures(
        self, model: Model, sources: Sequence[Source], draw: int, shares: Sequence[float]
    ) -> Iterator[list[Changed]]:
        for share in shares:
            yield [Changed(self._image(one, draw, round(share * self.most))) for one in sources]

    def _image(self, source: Source, draw: int, severity: int) -> Tensor:
        corrupt, image = package().corrupt, source.sample.image
        pixels = (image * 255).round().byte().permute(1, 2, 0).contiguous().numpy()
        seed = seed_of(source, draw, self.name)
        extra = {"seed": seed} if self.name in _TAKE_A_SEED else {}
        # The others draw from NumPy's global generator, which is the user's.
        with _GLOBAL_GENERATOR:
            state = np.random.get_state()
            np.random.seed(seed)
            try:
                made = corrupt(pixels, severity, self.name, **extra)
            finally:
                np.random.set_state(state)
        colours = torch.tensor(made).permute(2, 0, 1)[None] / 255
        return round_to_levels(like(colours, image[None])[0], 255)


def package() -> Any:
    return import_extra("imagecorruptions", "corruptions")


def seed_of(source: Source, draw: int, name: str) -> int:
    return derive_seed(source.seed(draw), name) % 2**32


def unfit(sample: Sample) -> str | None:
    """Why the package cannot corrupt this sample."""
    if sample.levels != 255:
        return "The corruptions are defined for images of 8 bits."
    if min(sample.size) < _LEAST_SIDE:
        return f"The corruptions need images of at least {_LEAST_SIDE} × {_LEAST_SIDE} pixels."
    return None


def corrupts_the_view(model: Model) -> bool:
    """ImageNet-C corrupts a classifier's crop, and COCO-C the whole photo."""
    steps = model.preprocessing
    spatial = model.task in ("detection", "segmentation")
    return not spatial and steps.faithful and bool(steps.input_side or steps.crop)


def view_of(model: Model, sample: Sample) -> Sample:
    """`sample` resized and cropped as the model's preprocessing does it."""
    steps = replace(
        model.preprocessing, real=None, mean=None, std=None, channels=None, bgr=False, scale=1
    )
    image = steps.exactly(sample.image[None], sample.levels)[0]
    return replace(sample, image=round_to_levels(image, sample.levels), masks={}, objects=())


def taking_views(model: Model) -> Model:
    """The model without the steps that `view_of` has taken."""
    twin = model.with_network(model.network)
    twin.preprocessing = replace(
        model.preprocessing, real=None, resize=None, longest=None, crop=None, letterbox=None
    )
    return twin


def mean_corruption_error(curves: Sequence[Curve]) -> float:
    return fmean((1 - (one.mean("accuracy") or 0)) / ALEXNET_ERRORS[one.change] for one in curves)
