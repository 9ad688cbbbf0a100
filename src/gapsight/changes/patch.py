"""Something small in the way."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import from_hsl, like, per_image
from gapsight.changes.planes import centres
from gapsight.changes.words import named_colour, percent, place, unless_nil, with_article
from gapsight.core.fields import Share
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

_MOST_HIDDEN = 0.25
_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]


class Patch(Change):
    """Lay a square of any colour in the region, over up to `area` of the region.

    It shrinks where it would hide over a quarter of an annotated object's box.
    """

    kind: Literal["patch"] = "patch"
    area: Share = Field(default=0.04, gt=0)

    @property
    def phrase(self) -> str:
        return f"A patch over up to {percent(self.area)} of the area"

    def space(self, scene: Scene) -> Space:
        return Space.of(
            side=Range(0, self.area**0.5, unchanged=0),
            x=Range.manner(0, 1),
            y=Range.manner(0, 1),
            hue=Range.manner(0, 360, circular=True),
            saturation=Range.manner(0, 1),
            lightness=Range.manner(0.05, 0.95),
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        region = scene.region[:, 0]
        columns = region.sum(1)
        x, column = _quantile(columns, params["x"])
        y, _ = _quantile(region[torch.arange(len(scene)), :, column], params["y"])
        half = _sparing_objects(scene, x, y, params["side"] * columns.sum(1).sqrt() / 2)
        across, down = (
            _overlap(pixels - 0.5, pixels + 0.5, per_image(centre), per_image(half))
            for pixels, centre in zip(centres(scene), (x, y), strict=True)
        )
        hsl = (per_image(params[name]) for name in ("hue", "saturation", "lightness"))
        colour = like(from_hsl(*hsl), scene.images)
        return scene.with_images(scene.images.lerp(colour, across * down))

    def describe(self, values: Values) -> str:
        patch, side = with_article(f"{named_colour(values)} patch"), values["side"]
        where = place(float(values["x"]), float(values["y"]))
        return unless_nil(side, f"{patch} at the {where}, hiding up to {percent(side**2)}")


def _quantile(weights: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """The coordinate that has `shares` of (N, L) weights before it, and the pixel there."""
    before = F.pad(weights.cumsum(1), (1, 0))
    wanted = shares.clamp(1e-5, 1 - 1e-5)[:, None] * before[:, -1:]
    pixel = (torch.searchsorted(before, wanted.detach()) - 1).clamp(0, weights.shape[1] - 1)
    within = (wanted - before.gather(1, pixel)) / weights.gather(1, pixel).clamp(min=1e-6)
    return (pixel + within)[:, 0], pixel[:, 0]


def _overlap(start: Tensor, end: Tensor, centre: Tensor, half: Tensor) -> Tensor:
    return (torch.minimum(end, centre + half) - torch.maximum(start, centre - half)).clamp(min=0)


def _sparing_objects(scene: Scene, x: Tensor, y: Tensor, halves: Tensor) -> Tensor:
    spared = list(halves)
    for row, sample in enumerate(scene.samples):
        if not (objects := [one.box for one in sample.objects if one.ignore != "dont_care"]):
            continue
        boxes = halves.new_tensor(objects)
        corners, areas = boxes[:, _CORNERS], (boxes[:, 2:] - boxes[:, :2]).prod(1)
        if scene.motion is not None:
            motion = scene.motion[row].detach()
            corners = corners @ motion[:2, :2].T + motion[:2, 2]
            areas = areas * (motion[0, 0] * motion[1, 1] - motion[0, 1] * motion[1, 0]).abs()
        (left, top), (right, bottom) = corners.amin(1).T, corners.amax(1).T
        half, allowed = halves[row], _MOST_HIDDEN * areas
        hidden = _overlap(left, right, x[row], half) * _overlap(top, bottom, y[row], half)
        spared[row] = torch.where(hidden > allowed, allowed.sqrt() / 2, half).min()
    return torch.stack(spared)
