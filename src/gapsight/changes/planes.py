"""Coordinates, resampling and smooth fields. An image spans [0, W] x [0, H] pixels."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.changes.colour import per_image
from gapsight.core.scene import Scene
from gapsight.core.spec import Kind
from gapsight.core.streams import stream

Size = tuple[int, int]

_BAND = 32


def centres(scene: Scene) -> tuple[Tensor, Tensor]:
    """The x, (W,), and y, (H, 1), of the pixels' centres."""
    y, x = (torch.arange(side, device=scene.images.device) + 0.5 for side in scene.size)
    return x, y[:, None]


def affine_grid(scene: Scene, matrices: Tensor) -> Tensor:
    """(N, H, W, 2): where (N, 2, 3) maps take the centre of each pixel."""
    x, y = centres(scene)
    by_x, by_y, offset = matrices[..., None, None].unbind(2)
    return (by_x * x + (by_y * y + offset)).permute(0, 2, 3, 1)


def look_up(images: Tensor, grid: Tensor) -> Tensor:
    """The values at a grid that runs from -1 to 1. Beyond the edges, the picture is mirrored."""
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def transformed(scene: Scene, planes: Tensor, motion: Tensor) -> Tensor:
    """`planes` of the scene's size, taken along (N, 3, 3) affine maps."""
    height, width = scene.size
    to_grid = motion.new_tensor([[2 / width, 0, -1], [0, 2 / height, -1]])
    moved = look_up(planes, affine_grid(scene, to_grid @ torch.linalg.inv(motion)))
    still = (motion == torch.eye(3, device=motion.device)).flatten(1).all(1)
    return exact_where(still, planes, moved)


def exact_where(unchanged: Tensor, images: Tensor, rendered: Tensor) -> Tensor:
    """`rendered`, less its rounding errors in the rows that are `unchanged`. Gradients stay."""
    if not unchanged.any():
        return rendered
    exact = images.detach() + (rendered - rendered.detach())
    return torch.where(per_image(unchanged), exact, rendered)


def resized(images: Tensor, size: Size) -> Tensor:
    if images.shape[-2:] == size:
        return images
    shrinks = size[0] < images.shape[-2] or size[1] < images.shape[-1]
    return F.interpolate(images, size, mode="bilinear", antialias=shrinks)


def scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def drawn(scene: Scene, change: Kind, draw: Callable[[torch.Generator], Tensor]) -> Tensor:
    """Each sample's own random draw for a change, the same at every render."""
    return scene.per_sample(change, lambda row: draw(stream(scene.seeds[row], change.kind)))


def clouds(size: Size, generator: torch.Generator) -> Tensor:
    """A smooth random field, (1, H, W) from 0 to 1, with weaker detail at finer scales."""
    coarse = scaled(size, 48 / min(size))
    field = torch.zeros(1, 1, *coarse)
    for cells in (3, 6, 12):
        noise = torch.randn(1, 1, *scaled(size, cells / min(size)), generator=generator)
        field += F.interpolate(noise, coarse, mode="bicubic") / cells
    field -= field.min()
    return resized(field / field.max(), size)[0]


def region_boxes(scene: Scene) -> Tensor:
    """(N, 4): the left, top, right and bottom of each region."""

    def box(row: int) -> Tensor:
        inside = scene.region[row, 0] > 0
        columns, rows = (inside.any(axis).nonzero()[:, 0].tolist() or [0] for axis in (0, 1))
        return torch.tensor([columns[0], rows[0], columns[-1] + 1.0, rows[-1] + 1])

    return scene.per_sample("region box", box)


def spread(scene: Scene, cells: Tensor, boxes: Tensor) -> Tensor:
    """(N, C, rows, columns) cells laid smoothly over (N, 4) boxes, never beyond their values."""

    def weights(positions: Tensor, start: Tensor, end: Tensor, count: int) -> Tensor:
        in_cells = (positions.flatten() - start[:, None]) / (end - start)[:, None] * count - 0.5
        apart = in_cells.clamp(0, count - 1)[..., None] - torch.arange(count, device=cells.device)
        near = (1 - apart.abs()).clamp(min=0)
        return (near * near * (3 - 2 * near))[:, None]

    x, y = centres(scene)
    left, top, right, bottom = boxes.unbind(1)
    down = weights(y, top, bottom, cells.shape[2])
    return down @ cells @ weights(x, left, right, cells.shape[3]).mT


def gaussian(images: Tensor, sigmas: Tensor, radius: int) -> Tensor:
    """Each image blurred by its own sigma, in pixels. Edges repeat."""
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    kernels = (-0.5 * (offsets / sigmas.clamp(min=0.01)[:, None]) ** 2).softmax(1)
    # A narrow sampled Gaussian is a spike with no gradient. Three taps keep its variance.
    taps = (offsets == 0) + sigmas[:, None] ** 2 * ((offsets.abs() == 1) / 2 - (offsets == 0) * 1.0)
    kernels = taps.lerp(kernels, ((sigmas[:, None] - 0.4) / 0.3).clamp(0, 1))
    # Denormal weights would slow the convolution many times over.
    kernels = kernels * (kernels > 1e-12)
    # As products with a banded matrix, a band at a time: a CPU is slow at convolving few channels.
    (height, width), span = images.shape[2:], _BAND + 2 * radius
    band = F.pad(kernels, [_BAND - 1] * 2).unfold(1, span, 1).flip(1)
    margins = radius, radius + -width % _BAND, radius, radius + -height % _BAND
    rows = F.pad(images, margins, mode="replicate").unfold(2, span, _BAND)
    columns = (band[:, None, None] @ rows.mT).flatten(2, 3)[:, :, :height].unfold(3, span, _BAND)
    return (columns.flatten(1, 3) @ band.mT).view(*images.shape[:3], -1)[..., :width]
