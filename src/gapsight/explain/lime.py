"""Hide random sets of superpixels, and fit a line to the scores."""

from typing import Any

import torch
from torch import Tensor

from gapsight.explain.arrays import Layout, spans, whole_number
from gapsight.explain.base import Explainer, Question

_KERNEL_WIDTH = 0.25
_RIDGE = 0.01


class Lime(Explainer):
    """Each part's weight in a local linear model (Ribeiro et al., 2016).

    The parts of an image are about `nb_segments` superpixels. Elsewhere each entry is a part.
    """

    random = True

    def __init__(
        self,
        model: Any,
        *,
        nb_samples: int = 150,
        nb_segments: int = 40,
        ref_value: float = 0.0,
        seed: int | None = None,
        batch_size: int | None = 64,
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, batch_size, layout, seed=seed)
        self.nb_samples = whole_number(nb_samples, "nb_samples", 2)
        self.nb_segments = whole_number(nb_segments, "nb_segments", 2)
        self.ref_value = ref_value

    def attribute(self, question: Question) -> Tensor:
        return torch.stack([self._one(question, row) for row in range(len(question.inputs))])

    def _one(self, question: Question, row: int) -> Tensor:
        whole = question.inputs[row]
        parts = self._parts(whole)
        draws = self.draws(question.keys[row])
        kept = torch.rand(self.nb_samples, int(parts.max()) + 1, generator=draws) < 0.5
        kept[0] = True
        scores = []
        for span in spans(self.nb_samples, self.batch_size):
            variants = whole.where(kept[span][:, parts].to(whole.device), self.ref_value)
            scores.append(question.scores(variants, torch.full([len(variants)], row)))
        return _slopes(kept.double(), torch.cat(scores).cpu().double())[parts].to(whole)

    def _parts(self, whole: Tensor) -> Tensor:
        if whole.ndim != 3:
            return torch.arange(whole.numel()).view(whole.shape)
        return superpixels(whole, self.nb_segments)


def superpixels(image: Tensor, count: int) -> Tensor:
    """About `count` parts of a (C, H, W) image, as (1, H, W) numbers from 0."""
    from skimage.segmentation import slic  # Takes most of a second to import.

    # Colour is compared in Lab, whose values are a hundred times larger.
    compactness = 20 if len(image) == 3 else 0.5
    labels = slic(image.permute(1, 2, 0).cpu().numpy(), count, compactness, start_label=0)
    return torch.from_numpy(labels).long()[None]


def _slopes(kept: Tensor, scores: Tensor) -> Tensor:
    """A ridge regression that trusts a variant more the closer it is to the whole input."""
    cosine_distance = 1 - kept.mean(1).sqrt()
    trust = torch.exp(-((cosine_distance / _KERNEL_WIDTH) ** 2) / 2)
    centred = kept - trust @ kept / trust.sum()
    weighted = centred.T * trust
    normal = weighted @ centred + _RIDGE * torch.eye(kept.shape[1])
    # Relative to the whole input, so that scores that never move give exactly zero.
    slopes: Tensor = torch.linalg.solve(normal, weighted @ (scores - scores[0]))
    return slopes
