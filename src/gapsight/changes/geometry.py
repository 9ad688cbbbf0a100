"""A camera that is held otherwise. Masks and boxes move along."""

from abc import abstractmethod
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.planes import transformed
from gapsight.changes.words import NO_CHANGE, listed, percent, signed, unless_nil
from gapsight.core.fields import Share
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

Entries = dict[tuple[int, int], Tensor]
"""Where (N,) affine matrices differ from the identity, by row and column."""


class Movement(Change):
    """An affine map about the image's centre. A mirror image fills what comes into view."""

    @property
    def moves(self) -> bool:
        return True

    @abstractmethod
    def entries(self, scene: Scene, params: Params) -> Entries:
        """The map, in pixels from the centre."""

    def render(self, scene: Scene, params: Params) -> Scene:
        motion = self.matrices(scene, params)
        region = scene.region if scene.whole else transformed(scene, scene.region, motion.detach())
        return scene.moved(transformed(scene, scene.images, motion), region, motion)

    def matrices(self, scene: Scene, params: Params) -> Tensor:
        """The (N, 3, 3) maps, in pixels from the top left corner."""
        centred = torch.eye(3, device=scene.images.device).repeat(len(scene), 1, 1)
        for (row, column), values in self.entries(scene, params).items():
            centred[:, row, column] = values
        height, width = scene.size
        there, back = (
            centred.new_tensor([[1, 0, half * width], [0, 1, half * height], [0, 0, 1]])
            for half in (-0.5, 0.5)
        )
        return back @ centred @ there


class Rotation(Movement):
    """Turn the image by up to `degrees` either way."""

    kind: Literal["rotation"] = "rotation"
    degrees: float = Field(default=15.0, gt=0, le=180)

    @property
    def phrase(self) -> str:
        return f"A turn of up to {self.degrees:g}°"

    def space(self, scene: Scene) -> Space:
        return Space.of(angle=Range(-self.degrees, self.degrees, 0, circular=self.degrees == 180))

    def entries(self, scene: Scene, params: Params) -> Entries:
        cos, sin = params["angle"].deg2rad().cos(), params["angle"].deg2rad().sin()
        return {(0, 0): cos, (0, 1): -sin, (1, 0): sin, (1, 1): cos}

    def describe(self, values: Values) -> str:
        angle = float(values["angle"])
        way = "clockwise" if angle > 0 else "anticlockwise"
        return unless_nil(angle, f"turned {abs(angle):.1f}° {way}")


class Shift(Movement):
    """Move the image by up to `distance` of its width and of its height."""

    kind: Literal["shift"] = "shift"
    distance: Share = Field(default=0.1, gt=0)

    @property
    def phrase(self) -> str:
        return f"A shift of up to {percent(self.distance)}"

    def space(self, scene: Scene) -> Space:
        reach = Range(-self.distance, self.distance, unchanged=0)
        return Space.of(right=reach, down=reach)

    def entries(self, scene: Scene, params: Params) -> Entries:
        height, width = scene.size
        return {(0, 2): params["right"] * width, (1, 2): params["down"] * height}

    def describe(self, values: Values) -> str:
        ways = signed(values["right"], "left", "right"), signed(values["down"], "up", "down")
        return f"moved {listed(ways)}" if any(ways) else NO_CHANGE


class Scale(Movement):
    """Zoom in or out by up to `factor`."""

    kind: Literal["scale"] = "scale"
    factor: float = Field(default=1.2, gt=1, le=10)

    @property
    def phrase(self) -> str:
        return f"A zoom in or out of up to {self.factor:g}×"

    def space(self, scene: Scene) -> Space:
        return Space.of(zoom=Range(1 / self.factor, self.factor, unchanged=1))

    def entries(self, scene: Scene, params: Params) -> Entries:
        return {(0, 0): params["zoom"], (1, 1): params["zoom"]}

    def describe(self, values: Values) -> str:
        return listed([signed(values["zoom"] - 1, "smaller", "larger")])


class Shear(Movement):
    """Slant upright lines and level lines by up to `degrees`, as a view from the side does."""

    kind: Literal["shear"] = "shear"
    degrees: float = Field(default=10.0, gt=0, le=45)

    @property
    def phrase(self) -> str:
        return f"A slant of up to {self.degrees:g}°"

    def space(self, scene: Scene) -> Space:
        reach = Range(-self.degrees, self.degrees, unchanged=0)
        return Space.of(lean=reach, slope=reach)

    def entries(self, scene: Scene, params: Params) -> Entries:
        # One shear after the other, which keeps areas.
        lean, slope = (-params[name].deg2rad().tan() for name in ("lean", "slope"))
        return {(0, 1): lean, (1, 0): slope, (1, 1): 1 + lean * slope}

    def describe(self, values: Values) -> str:
        lean, slope = (round(float(values[name]), 1) for name in ("lean", "slope"))
        leaning = f"leaning {abs(lean):g}° {'right' if lean > 0 else 'left'}"
        sloping = f"sloping {abs(slope):g}° {'up' if slope > 0 else 'down'}"
        return listed([unless_nil(lean, leaning), unless_nil(slope, sloping)])
