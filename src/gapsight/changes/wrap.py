"""Patterned paint, which keeps shading and highlights as plain paint does."""

import colorsys
from collections import Counter
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor

from gapsight.changes import pictures
from gapsight.changes.base import Change, Values
from gapsight.changes.colour import colour_name, per_image
from gapsight.changes.planes import affine_grid, look_up, region_boxes, spread
from gapsight.changes.repaint import paint, pigment
from gapsight.changes.words import in_part
from gapsight.core.fields import Share, SuitePath
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

_TILE_SIZES = 0.25, 1.0
_TILE_TONES = 0.05, 0.9
_LARGEST_TILE = 256


def _both_ways(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else (given, given)


_Count = Annotated[int, Field(ge=1, le=64)]
Cells = Annotated[tuple[_Count, _Count], BeforeValidator(_both_ways)]
"""Rows and columns, or one number for both."""


def _coated(scene: Scene, pigments: Tensor, coat: Tensor) -> Scene:
    painted = paint(scene, pigments[:, :3], pigments[:, 3:])
    return scene.with_images(scene.images.lerp(painted, per_image(coat)))


class Wrap(Change):
    """Cover the region in a smooth pattern of colours, with `cells` across its bounding box."""

    kind: Literal["wrap"] = "wrap"
    cells: Cells = (8, 8)
    saturation: Share = 0.75

    @property
    def phrase(self) -> str:
        return "A smooth pattern of paint"

    def space(self, scene: Scene) -> Space:
        pattern = Range(0, 1, 0.5, shape=(3, *self.cells), stride=0.25, idle=True)
        return Space.of(pattern=pattern, coat=Range.presence())

    def render(self, scene: Scene, params: Params) -> Scene:
        pigments = spread(scene, pigment(params["pattern"], self.saturation), region_boxes(scene))
        return _coated(scene, pigments, params["coat"])

    def describe(self, values: Values) -> str:
        names: Counter[str] = Counter()
        for rgb in values["pattern"].flatten(1).T.tolist():
            hue = colorsys.rgb_to_hsv(*rgb)[0] * 360
            names[colour_name(hue, (max(rgb) - min(rgb)) * self.saturation, 0.5).split()[-1]] += 1
        chief = " and ".join(name for name, _ in names.most_common(2))
        words = f"a pattern of {self.cells[0]} × {self.cells[1]} cells, with {chief} among them"
        return in_part(words, values["coat"], "coat")


class Texture(Change):
    """Cover the region in one of the pictures in `folder`, tiled at any size and angle."""

    needs_region: ClassVar[bool] = True

    kind: Literal["texture"] = "texture"
    folder: SuitePath

    @property
    def phrase(self) -> str:
        return "Another texture"

    def check(self) -> None:
        pictures.check_folder(self.folder)

    def space(self, scene: Scene) -> Space:
        return Space.of(
            picture=Range.choice(pictures.count(self.folder)),
            size=Range.manner(*_TILE_SIZES),
            angle=Range.manner(-180, 180, circular=True),
            coat=Range.presence(),
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        left, top, right, bottom = region_boxes(scene).unbind(1)
        extent = torch.maximum(right - left, bottom - top)
        # About as many texels as pixels, or a fine texture would alias.
        sides = (extent * params["size"].detach()).log2().round().exp2().clamp(2, _LARGEST_TILE)
        turn, zoom = params["angle"].deg2rad(), 2 / (extent * params["size"])
        cos, sin = turn.cos() * zoom, turn.sin() * zoom
        x, y = (left + right) / 2, (top + bottom) / 2
        maps = torch.stack([cos, sin, -cos * x - sin * y, -sin, cos, sin * x - cos * y], dim=1)
        grids, layers = affine_grid(scene, maps.view(-1, 2, 3)), []
        for index, side, grid in zip(params["picture"], sides, grids, strict=True):
            tile = pictures.picture(self.folder, int(index), (int(side), int(side)))
            layers.append(look_up(pigment(tile[None].to(grid), 1, _TILE_TONES), grid[None]))
        return _coated(scene, torch.cat(layers), params["coat"])

    def describe(self, values: Values) -> str:
        name = pictures.name(self.folder, values["picture"])
        return in_part(f"the texture {name}", values["coat"], "coat")

    def parameters(self, values: Values) -> dict[str, float | str]:
        name = pictures.name(self.folder, values["picture"])
        return {**super().parameters(values), "picture": name}
