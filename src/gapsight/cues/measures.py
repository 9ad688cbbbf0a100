"""What a photo's pixels say about how it was taken and saved."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.changes.colour import extremes, luma
from gapsight.changes.planes import gaussian, resized, scaled
from gapsight.cues.base import Photo

TONE = "brightness", "contrast", "saturation", "warmth", "green"
DETAIL = "sharpness", "coarse sharpness", "noise", "blockiness"

_THUMBNAIL = 32
_DETAIL_SIDE = 192
_BLOCK = 8
_IMMERKAER = torch.tensor([[1.0, -2, 1], [-2, 4, -2], [1, -2, 1]]) / 6


def thumbnail(photo: Photo) -> Tensor:
    """(3, 32, 32) of the model's view. Its pixels are picked, not averaged, to keep their spread."""
    picked = F.interpolate(photo.in_view(photo.image)[None], _THUMBNAIL, mode="nearest-exact")
    return picked[0].expand(3, -1, -1)


def rim(thumbnails: Tensor) -> Tensor:
    """(N, 3, 1, M): the outermost pixels, which seldom show the object."""
    outer = torch.ones(_THUMBNAIL, _THUMBNAIL, dtype=torch.bool)
    outer[3:-3, 3:-3] = False
    return thumbnails[:, :, None, outer]


def tone_of(images: Tensor) -> Tensor:
    """(N, 5) for (N, 3, H, W) images, in the order of `TONE`."""
    light, (least, greatest) = luma(images).flatten(1), extremes(images)
    red, green, blue = (images.mean((2, 3)) + 0.02).log().unbind(1)
    saturation = ((greatest - least) / (greatest + 0.05)).flatten(1).mean(1)
    columns = light.mean(1), light.std(1), saturation, red - blue, green - (red + blue) / 2
    return torch.stack(columns, dim=1)


def detail_of(photo: Photo, image: Tensor) -> Tensor:
    """(4,) logarithms for `image` in the photo's place, in the order of `DETAIL`."""
    light = luma(image[None])
    seen = photo.in_view(light)
    size = seen.shape[2], seen.shape[3]
    # At one size, so that a small file counts as one with little detail.
    seen = resized(seen, scaled(size, _DETAIL_SIDE / min(size)))
    levels = [seen, *(gaussian(seen, torch.tensor([s]), int(3 * s)) for s in (0.7, 1.5, 3.0))]
    fine, middle, coarse = (
        (a - b).abs().mean() + 1e-4 for a, b in zip(levels, levels[1:], strict=False)
    )
    # Noise is in every patch, and texture only in some.
    grain = F.conv2d(F.pad(light, [1] * 4, mode="replicate"), _IMMERKAER[None, None]).abs()
    noise = F.avg_pool2d(grain, _BLOCK, ceil_mode=True).quantile(0.2) + 1e-3
    return torch.stack([fine / coarse, middle / coarse, noise, _blockiness(light[0, 0])]).log()


def _blockiness(light: Tensor) -> Tensor:
    """How much more often the pixels step across the borders of JPEG's blocks than within them."""
    ratios = []
    for steps in (light.diff(dim=1), light.diff(dim=0).T):
        if steps.shape[1] < 2 * _BLOCK:
            return torch.ones(())
        per_column = steps.abs().clamp(max=0.04).mean(0) + 1e-4
        border = torch.arange(len(per_column)) % _BLOCK == _BLOCK - 1
        ratios.append(per_column[border].mean() / per_column[~border].mean())
    return torch.stack(ratios).mean()
