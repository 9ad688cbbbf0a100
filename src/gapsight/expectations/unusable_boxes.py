"""Boxes that cannot be compared with any other, which is the sign of a misread output."""

import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.expectations.places import area, centres, clipped

# Real detectors round, clip and overshoot. These are shares of the model's input.
_MOST_REVERSED = 0.001
_MOST_OUTSIDE = 0.05


def refuse_unusable(boxes: Tensor) -> None:
    """Refuse (D, 4) boxes if one is inside out, or lies well outside the model's input."""
    boxes = boxes.detach()
    if (boxes[:, :2] - boxes[:, 2:] > _MOST_REVERSED).any():
        raise InputError(
            "The detector gives a box that ends before it starts, so its numbers are misread. "
            "State the model's `box_format`: xyxy, xywh, cxcywh or yxyx."
        )
    unseen = area(clipped(boxes, boxes.new_tensor([0, 0, 1, 1]))) == 0
    if torch.any(unseen & ((centres(boxes) - 0.5).abs().amax(1) > 0.5 + _MOST_OUTSIDE)):
        raise InputError(
            "The detector gives a box that lies wholly outside its input. Give boxes in the frame "
            "of the image that the model receives, and check its `box_units` and `box_format`."
        )
