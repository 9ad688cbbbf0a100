"""Another shape for a part, such as a headlight."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from scipy import ndimage
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.planes import affine_grid, exact_where, look_up, region_boxes, spread
from gapsight.changes.words import percent, unless_nil
from gapsight.core.fields import Share
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

# Together these keep the warp from folding the picture over itself.
_OF_DEPTH, _OF_CELL = 0.5, 0.2


class Warp(Change):
    """Push the region's content about smoothly, less and less toward the region's edge.

    The edge stays put, so mark some room around a part to change its outline.
    """

    kind: Literal["warp"] = "warp"
    distance: Share = Field(default=0.03, gt=0)
    """The farthest push along each axis, as a share of the short side. Thin parts get less."""
    cells: int = Field(default=4, ge=1, le=32)
    """How many independent pushes there are along the region's longer side."""

    @property
    def phrase(self) -> str:
        return f"A smooth warp of up to {percent(self.distance)}"

    def space(self, scene: Scene) -> Space:
        return Space.of(push=Range(-1, 1, 0, shape=(2, self.cells, self.cells), stride=0.5))

    def render(self, scene: Scene, params: Params) -> Scene:
        corner, opposite = region_boxes(scene).split(2, dim=1)
        middle, half = (corner + opposite) / 2, (opposite - corner).amax(1, keepdim=True) / 2
        squares = torch.cat([middle - half, middle + half], dim=1)
        reach = scene.per_sample(self, lambda row: self._reach(scene, row, 2 * float(half[row])))
        height, width = scene.size
        to_grid = scene.images.new_tensor([[[2 / width, 0, -1], [0, 2 / height, -1]]])
        pushes = spread(scene, params["push"] * to_grid[0].diagonal().view(2, 1, 1), squares)
        grid = affine_grid(scene, to_grid) - (pushes * reach).permute(0, 2, 3, 1)
        still = (params["push"] == 0).flatten(1).all(1)
        return scene.with_images(exact_where(still, scene.images, look_up(scene.images, grid)))

    def describe(self, values: Values) -> str:
        sizes = values["push"].abs()
        return unless_nil(sizes.max(), f"a smooth warp at {percent(sizes.mean())} of its bound")

    def parameters(self, values: Values) -> dict[str, float | str]:
        sizes = values["push"].abs()
        return {"mean": round(float(sizes.mean()), 5), "greatest": round(float(sizes.max()), 5)}

    def _reach(self, scene: Scene, row: int, extent: float) -> Tensor:
        """(1, H, W): how many pixels each place may be pushed."""
        inside = np.pad(scene.region[row, 0].cpu().numpy() > 0, 1)
        depth = ndimage.distance_transform_edt(inside)
        parts, count = ndimage.label(inside)
        deepest = np.append(1, ndimage.maximum(depth, parts, np.arange(1, count + 1)))[parts]
        limit = min(self.distance * min(scene.size), _OF_CELL * extent / self.cells)
        farthest = np.minimum(_OF_DEPTH * deepest, limit)
        fade = np.sin(np.pi / 2 * np.minimum(1, depth * _OF_DEPTH / farthest))
        return torch.from_numpy(farthest * fade).float()[None, 1:-1, 1:-1]
