"""Harmless disturbances: those that test a gap, and those that a robust search trains under."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.changes.sensor import compressed
from gapsight.core.scene import Scene
from gapsight.core.streams import stream
from gapsight.engine.cases import Picture

_QUALITY = 75
_SHIFT = 0.01
_DIRECTIONS = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1)]
# Never the evidence's quality or its whole-pixel shifts, or surviving them would prove nothing.
_SEARCH_QUALITIES = (50, 60, 90)


def jittered(picture: Picture, number: int) -> Picture:
    """The picture shifted by whole pixels, up to 1% of its side, then saved as JPEG."""
    shifted = _shifted(picture.image.cpu(), *_offsets(picture, number))
    image = compressed(shifted, _QUALITY, picture.case.sample.levels)
    return Picture(picture.case, image, jitter_motion(picture, number))


def jitter_motion(picture: Picture, number: int) -> Tensor:
    motion = _translation(*_offsets(picture, number))
    return motion if picture.motion is None else motion @ picture.motion.cpu()


def _offsets(picture: Picture, number: int) -> list[int]:
    generator = stream(picture.case.seed, "jitter", number)
    reaches = [max(1, int(side * _SHIFT)) for side in picture.image.shape[1:]]
    return [
        sign * int(torch.randint(1, reach + 1, (), generator=generator))
        for sign, reach in zip(_DIRECTIONS[number % len(_DIRECTIONS)], reaches, strict=True)
    ]


def randomly_transformed(scene: Scene, generators: Sequence[torch.Generator]) -> Scene:
    """The scene under a random fractional shift and compression, with gradients."""
    images, motions = [], []
    for image, generator in zip(scene.images, generators, strict=True):
        *shares, pick = torch.rand(3, generator=generator).tolist()
        down, right = (
            (2 * share - 1) * max(1.5, side * _SHIFT)
            for share, side in zip(shares, scene.size, strict=True)
        )
        for rows, columns, amount in ((1, 0, down), (0, 1, right)):
            whole = math.floor(amount)
            near, far = (_shifted(image, rows * by, columns * by) for by in (whole, whole + 1))
            image = near.lerp(far, amount - whole)
        quality = _SEARCH_QUALITIES[int(pick * len(_SEARCH_QUALITIES))]
        # JPEG drops fine colour, so the gradient should not ask for any.
        grey = image.mean(0, keepdim=True)
        smooth = grey + F.avg_pool2d(image - grey, 3, 1, 1, count_include_pad=False)
        images.append(
            smooth + (compressed(image.detach(), quality, scene.levels) - smooth).detach()
        )
        motions.append(_translation(down, right))
    return scene.moved(torch.stack(images), scene.region, torch.stack(motions).to(scene.images))


def _shifted(image: Tensor, down: int, right: int) -> Tensor:
    """Edges repeat, since a black border would be a change of its own."""
    down, right = (
        max(1 - side, min(side - 1, amount))
        for amount, side in zip((down, right), image.shape[1:], strict=True)
    )
    return F.pad(image, (right, -right, down, -down), mode="replicate")


def _translation(down: float, right: float) -> Tensor:
    return torch.tensor([[1.0, 0, right], [0, 1, down], [0, 0, 1]])
