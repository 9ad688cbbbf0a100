"""The boxes that a moved object may have, when only its earlier box is known.

The object lay within that box and touched its four sides. So its new box lies within the moved box,
and meets each moved side. A filled box gives the widest, and a thin diagonal bar the narrowest.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from gapsight.expectations.places import area, clipped, moved_boxes, moved_points, overlap_of

# A box that ends this near the edge of the view may show only a part of its object.
_AT_EDGE = 0.01
# With this share of the box out of view, the part that touched a side may be out of view too.
_LEAST_HIDDEN = 0.05
_SIDES = [[0, 1, 2, 1], [2, 3, 0, 3], [0, 3, 0, 1], [2, 1, 2, 3]]


def overlaps_after(
    boxes: Tensor,
    earlier: Tensor,
    motion: Tensor,
    seen: Tensor,
    window: Tensor,
    cropped: Sequence[bool],
) -> Tensor:
    """Each of (D, 4) boxes' greatest overlap with what any of (M, 4) earlier boxes may now be."""
    widest = clipped(moved_boxes(_continued(earlier, seen, cropped), motion), window)
    rows, columns = (area(clipped(boxes[:, None], widest[None])) > 0).nonzero().unbind(1)
    best = boxes.new_zeros(len(boxes))
    if not len(rows):
        return best
    given = boxes.detach()[rows]
    sides = moved_points(earlier[:, _SIDES].view(-1, 4, 2, 2), motion)[columns]
    spans = moved_boxes(earlier, motion)[columns]
    slack = _LEAST_HIDDEN * (spans[:, 2:] - spans[:, :2])
    fitted = []
    for order in (range(4), reversed(range(4))):  # Each side is met greedily, so order matters.
        box = clipped(given, widest[columns])
        for side in order:
            choices = clipped(_meeting(box, sides[:, side], seen, slack), window)
            nearest = overlap_of(given[:, None], choices).argmax(1)
            box = choices.take_along_dim(nearest[:, None, None], 1)[:, 0]
        fitted.append(overlap_of(boxes[rows], box))
    return best.scatter_reduce(0, rows, torch.maximum(*fitted), "amax")


def _continued(boxes: Tensor, seen: Tensor, cropped: Sequence[bool]) -> Tensor:
    """Boxes at the edge, with what a motion may join to their objects.

    That is a mirror image or, where the model's crop cut the object, a part of any shape.
    """
    sizes, at_edge = boxes[:, 2:] - boxes[:, :2], (boxes - seen).abs() < _AT_EDGE
    cut = (at_edge & at_edge.new_tensor(cropped)).any(1, keepdim=True)
    return (boxes + torch.cat([-sizes, sizes], 1) * at_edge).where(~cut, seen)


def _meeting(boxes: Tensor, sides: Tensor, seen: Tensor, slack: Tensor) -> Tensor:
    """(P, 8, 4): ways to widen each of (P, 4) boxes until it meets its (P, 2, 2) side."""
    start, along = sides[:, :1], sides[:, 1:] - sides[:, :1]
    # The least widening ends where the side crosses the line of an edge, or comes nearest to it.
    shares = ((boxes.view(-1, 2, 2) - start) / along).nan_to_num(0).clamp(0, 1).view(-1, 4, 1)
    points, each = start + shares * along, boxes[:, None]
    met = torch.cat([each[..., :2].minimum(points), each[..., 2:].maximum(points)], -1)
    # Where the side leaves the view, the object need only reach that edge of the view.
    hidden = torch.cat([seen[:2] - sides.amin(1) > slack, sides.amax(1) - seen[2:] > slack], 1)
    at_edges = seen.where(torch.eye(4, dtype=torch.bool, device=seen.device), each)
    return torch.cat([met, at_edges.where(hidden[..., None], met)], 1)
