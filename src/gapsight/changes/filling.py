"""Fill holes from what lies around them: the push-pull method of Gortler et al. (1996)."""

import torch
import torch.nn.functional as F
from torch import Tensor

_GREY = 0.5


def filled(images: Tensor, holes: Tensor) -> Tensor:
    """(N, C, H, W) images, with a smooth blend of the rest wherever (N, 1, H, W) `holes` are not 0.

    An image that is all hole becomes grey.
    """
    known = (holes == 0).to(images)
    return torch.where(known > 0, images, _spread(images * known, known))


def _spread(weighted: Tensor, weights: Tensor) -> Tensor:
    """Each pixel from its own scale as far as that is known, and the rest from a coarser one."""
    own = weighted / weights.clamp(min=1e-12)
    if weighted.shape[-2:] == (1, 1):
        return own.where(weights > 0, _GREY)
    halved = (F.avg_pool2d(planes, 3, stride=2, padding=1) for planes in (weighted, weights))
    coarse = F.interpolate(_spread(*halved), weighted.shape[-2:], mode="bilinear")
    return coarse.lerp(own, (2 * weights).clamp(max=1))
