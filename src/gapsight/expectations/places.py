"""Boxes and masks in coordinates that run from 0 to 1 across the model's input."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.core.sample import Box, Sample
from gapsight.models import Model

_TINY = 1e-12


def seen_part(model: Model, sample: Sample) -> Tensor:
    """The box of the model's input that shows the photo, and no padding."""
    left, top, right, bottom = model.preprocessing.frame(sample.size)
    height, width = sample.size
    edges = torch.tensor([-left, -top, width - left, height - top])
    return (edges / torch.tensor([right - left, bottom - top] * 2)).clamp(0, 1)


def in_photo(model: Model, sample: Sample, box: Tensor) -> Box:
    left, top, right, bottom = model.preprocessing.frame(sample.size)
    height, width = sample.size
    xs = [round(min(max(left + x * (right - left), 0), width), 1) for x in box[0::2].tolist()]
    ys = [round(min(max(top + y * (bottom - top), 0), height), 1) for y in box[1::2].tolist()]
    return xs[0], ys[0], xs[1], ys[1]


def in_input(model: Model, sample: Sample, boxes: Sequence[Box]) -> Tensor:
    """(M, 4) for boxes in the sample's pixels. They may reach past the model's crop."""
    left, top, right, bottom = model.preprocessing.frame(sample.size)
    shifted = torch.tensor(boxes).view(-1, 4) - torch.tensor([left, top] * 2)
    return shifted / torch.tensor([right - left, bottom - top] * 2)


def region_in_input(model: Model, sample: Sample, region: Tensor, size: torch.Size) -> Tensor:
    """Which cells of a grid of `size` across the model's input hold any of the region."""
    left, top, right, bottom = (round(edge) for edge in model.preprocessing.frame(sample.size))
    height, width = sample.size
    framed = F.pad(region[None], (-left, right - width, -top, bottom - height))
    return F.adaptive_max_pool2d(framed, list(size))[0].gt(0)


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).prod(-1)


def clipped(boxes: Tensor, window: Tensor) -> Tensor:
    starts, ends = boxes[..., :2], boxes[..., 2:]
    return torch.cat([starts.maximum(window[..., :2]), ends.minimum(window[..., 2:])], -1)


def overlaps(boxes: Tensor, others: Tensor) -> Tensor:
    """Each of (D, 4) boxes' greatest intersection over union with any of (M, 4) others."""
    if not len(others):
        return boxes.new_zeros(len(boxes))
    return overlap_of(boxes[:, None], others[None]).amax(1)


def shares_inside(boxes: Tensor, others: Tensor) -> Tensor:
    """The greatest share of each of (D, 4) boxes that lies inside any of (M, 4) others."""
    return area(clipped(boxes[:, None], others[None])).amax(1) / (area(boxes) + _TINY)


def overlap_of(boxes: Tensor, others: Tensor) -> Tensor:
    """The intersection over union of boxes in pairs."""
    shared = area(clipped(boxes, others))
    return shared / (area(boxes) + area(others) - shared + _TINY)


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def moved_points(points: Tensor, motion: Tensor) -> Tensor:
    return points @ motion[:2, :2].T + motion[:2, 2]


def moved_boxes(boxes: Tensor, motion: Tensor, *, rounded: bool = False) -> Tensor:
    """The boxes around moved objects that filled `boxes`, or else the ellipses inside them."""
    halves, stretch = (boxes[..., 2:] - boxes[..., :2]) / 2, motion[:2, :2].T
    halves = (halves**2 @ stretch**2).sqrt() if rounded else halves @ stretch.abs()
    middle = moved_points(centres(boxes), motion)
    return torch.cat([middle - halves, middle + halves], -1)


def contains(window: Tensor, points: Tensor) -> Tensor:
    return ((points >= window[:2]) & (points <= window[2:])).all(-1)


def cell_centres(size: torch.Size, device: torch.device) -> Tensor:
    """(h, w, 2) points, x first."""
    rows, columns = ((torch.arange(side, device=device) + 0.5) / side for side in size)
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)


def sampled(mask: Tensor, points: Tensor) -> Tensor:
    """A boolean (h, w) mask at (h, w, 2) points."""
    values = F.grid_sample(mask[None, None].float(), 2 * points[None] - 1, align_corners=False)
    return values[0, 0] > 0.5


def cropped_sides(model: Model, sample: Sample) -> tuple[bool, ...]:
    """Whether the model's crop cuts off the photo's left, top, right and bottom."""
    left, top, right, bottom = model.preprocessing.frame(sample.size)
    height, width = sample.size
    return tuple(lost >= 1 for lost in (left, top, width - right, height - bottom))
