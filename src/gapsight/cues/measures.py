"""What a photo's pixels say about how it was taken and saved."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.changes.colour import extremes, luma
from gapsight.changes.planes import resized, scaled
from gapsight.cues.base import Photo

TONE = (
    *("brightness", "highlights", "contrast", "range", "saturation"),
    *("warmth", "green", "warmth of edges", "green of edges"),
)
DETAIL = "sharpness", "coarse sharpness", "noise", "blockiness"

_THUMBNAIL = 32
_DETAIL_SIDE = 192
_BLOCK = 8


def thumbnail(photo: Photo) -> Tensor:
    """(3, 32, 32) of the model's view. Pixels are picked, not averaged, to keep their spread."""
    picked = F.interpolate(photo.in_view(photo.image)[None], _THUMBNAIL, mode="nearest-exact")
    return picked[0].expand(3, -1, -1)


def rim(thumbnails: Tensor) -> Tensor:
    """(N, 3, 1, M): the outermost pixels, which seldom show the object."""
    outer = torch.ones(_THUMBNAIL, _THUMBNAIL, dtype=torch.bool)
    outer[3:-3, 3:-3] = False
    return thumbnails[:, :, None, outer]


def tone_of(images: Tensor) -> Tensor:
    """(N, 9) for (N, 3, H, W) images, in the order of `TONE`."""
    light, (least, greatest) = luma(images).flatten(1), extremes(images)
    shadows, highlights = light.quantile(torch.tensor([0.01, 0.99]), dim=1)
    saturation = ((greatest - least) / (greatest + 0.05)).flatten(1).mean(1)
    columns = [light.mean(1), highlights, light.std(1), highlights - shadows, saturation]
    # A scene's edges are nearer to grey than its mean is (van de Weijer et al. 2007).
    for colours in (images + 0.02, images.diff(dim=3).abs() + 0.002):
        red, green, blue = colours.mean((2, 3)).log().unbind(1)
        columns += [red - blue, green - (red + blue) / 2]
    return torch.stack(columns, dim=1)


def detail_of(photo: Photo, image: Tensor) -> Tensor:
    """(4,) logarithms for `image` in the photo's place, in the order of `DETAIL`."""
    light = luma(image[None])
    seen = photo.in_view(light)
    size = seen.shape[2], seen.shape[3]
    # At one size, so that a small file counts as one with little detail.
    seen = resized(seen, scaled(size, _DETAIL_SIDE / min(size)))
    fine, middle, coarse = (
        _laplacian(F.avg_pool2d(seen, step)).abs().mean() + 1e-4 for step in (1, 2, 6)
    )
    # Immerkaer's filter (1996). Noise is in every patch, and texture only in some.
    grain = F.pad(light, [1] * 4, mode="replicate").diff(2, dim=2).diff(2, dim=3).abs() / 6
    noise = F.avg_pool2d(grain, _BLOCK, ceil_mode=True).quantile(0.2) + 1e-3
    return torch.stack([fine / coarse, middle / coarse, noise, _blockiness(light[0, 0])]).log()


def _laplacian(light: Tensor) -> Tensor:
    padded = F.pad(light, [1] * 4, mode="replicate")
    return padded[..., 1:-1].diff(2, dim=2) + padded[:, :, 1:-1].diff(2, dim=3)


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
