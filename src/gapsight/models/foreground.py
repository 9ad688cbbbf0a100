"""What a photo is of, found with no drawing and no class name: where DINOv2 looks."""

import math

import torch
import torch.nn.functional as F
from skimage.filters import threshold_otsu
from torch import Tensor

from gapsight.core.hashing import digest_tensors
from gapsight.models import features

_SIDE = 280
_LIKENESS = 10
"""How sharply a patch prefers those with like tokens, as it shares its attention."""
_CLEAR = 1.0
"""The least lead of the foreground's log-attention. Textures reach 0.5, and most objects 2."""
_INSIDE = 0.45
"""Under a half, since to cut into the object would make a false gap."""
_EDGE_SIDE, _EDGE_STEPS, _EDGE_REACHES, _EDGE_COLOURS = 160, 5, (1, 2, 4, 8), 0.06
_REMEMBERED = 4096

_saliencies: dict[str, Tensor] = {}


def foreground(image: Tensor) -> Tensor | None:
    """(H, W), 1 on the main objects of a (C, H, W) image, or None where nothing stands out."""
    saliency = _remembered_saliency(image := image.cpu())
    salient = saliency > float(threshold_otsu(saliency.numpy()))
    low, high = saliency[~salient].mean(), saliency[salient].mean()
    if not high - low >= _CLEAR:
        return None
    likelihood = _along_edges(((saliency - low) / (high - low)).clamp(0, 1), image)
    mask = F.interpolate(likelihood, image.shape[1:], mode="bilinear")[0, 0] > _INSIDE
    return mask.float() if mask.any() and not mask.all() else None


def _remembered_saliency(image: Tensor) -> Tensor:
    """Each check of a suite asks about the same photos."""
    if (key := digest_tensors({"image": image})) not in _saliencies:
        if len(_saliencies) >= _REMEMBERED:
            _saliencies.clear()
        _saliencies[key] = _saliency(image)
    return _saliencies[key]


def _saliency(image: Tensor) -> Tensor:
    """Log-attention by patch. It dwells on telling parts, so it is spread to the rest."""
    tokens, attention = features.tokens_and_attention(image, _SIDE)
    directions = F.normalize(tokens, dim=1)
    sharing = (_LIKENESS * directions @ directions.T).softmax(1)
    spread = sharing @ (sharing @ (attention + 1e-6).log().mean(0))
    return spread.view(math.isqrt(len(spread)), -1)


def _along_edges(coarse: Tensor, image: Tensor) -> Tensor:
    """(1, 1, h, w): a coarse map, averaged among neighbours of like colour (a bilateral filter)."""
    size = [max(1, round(side * _EDGE_SIDE / max(image.shape[1:]))) for side in image.shape[1:]]
    colours = F.interpolate(image[None], size, mode="bilinear", antialias=True).expand(1, 3, -1, -1)
    apart = (_neighbours(colours) - colours[0, :, None]).square().sum(0)
    weights = (-apart / (2 * _EDGE_COLOURS**2)).softmax(0)
    fine = F.interpolate(coarse[None, None], size, mode="bilinear")
    for _ in range(_EDGE_STEPS):
        fine = (_neighbours(fine) * weights).sum(1, keepdim=True)
    return fine


def _neighbours(planes: Tensor) -> Tensor:
    """(C, neighbours, H, W), of (1, C, H, W) planes."""
    rings = [
        F.unfold(F.pad(planes, [reach] * 4, mode="replicate"), 3, dilation=reach)
        for reach in _EDGE_REACHES
    ]
    return torch.cat([ring.view(-1, 9, *planes.shape[2:]) for ring in rings], dim=1)
