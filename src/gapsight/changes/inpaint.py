"""Take something out of the image, and fill its place from the surroundings."""

from typing import Literal, Self

import torch
import torch.nn.functional as F
from pydantic import model_validator
from torch import Tensor

from gapsight.changes import pictures
from gapsight.changes.base import Values
from gapsight.changes.colour import per_image
from gapsight.changes.filling import filled
from gapsight.changes.pasting import Placed, layer
from gapsight.changes.pictures import CutOut
from gapsight.changes.words import percent, unless_nil
from gapsight.core.errors import at_field
from gapsight.core.fields import SuitePath
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space
from gapsight.core.spec import refuse_field

_VISIBLE = 0.02


class Inpaint(Placed):
    """Fill the region smoothly from its surroundings.

    With a `box`, or an `image` that is placed as an overlay would be, fill only what that covers.
    """

    kind: Literal["inpaint"] = "inpaint"
    image: SuitePath | None = None

    @model_validator(mode="after")
    def _something_to_place(self) -> Self:
        for name in ("place", "size", "x", "y"):
            if getattr(self, name) and not self.image:
                refuse_field((name,), f"'{name}' is for an 'image'. Give one, or give a 'box'.")
        return self

    @property
    def needs_region(self) -> bool:  # type: ignore[override]
        return not (self.box or self.image)

    @property
    def differentiable(self) -> bool:
        return self.needs_region or self._fixed_box is not None

    @property
    def phrase(self) -> str:
        return f"The removal of {self._name}"

    def check(self) -> None:
        pictures.forget()
        self._picture({})

    def space(self, scene: Scene) -> Space:
        return Space({**({} if self.needs_region else self._placing()), "cover": Range.presence()})

    def render(self, scene: Scene, params: Params) -> Scene:
        holes = scene.region > 0
        if not self.needs_region:
            holes = holes & self._covered(scene, params)
        painted = filled(scene.images, holes)
        return scene.with_images(scene.images.lerp(painted, per_image(params["cover"])))

    def describe(self, values: Values) -> str:
        cover = values["cover"]
        where = "" if self.needs_region else self._where(values)
        extent = "" if cover > 0.995 else f"{percent(cover)} "
        return unless_nil(cover, f"{self._name}{where} {extent}painted out")

    @property
    def _name(self) -> str:
        return (
            f"the shape of {self.image.name}"
            if self.image
            else "a box"
            if self.box
            else "the region"
        )

    def _picture(self, values: Values) -> CutOut:
        with at_field("image"):
            return pictures.cut_out(self.image) if self.image else CutOut.of(torch.ones(4, 1, 1))

    def _covered(self, scene: Scene, params: Params) -> Tensor:
        rows = ({name: v[row].detach() for name, v in params.items()} for row in range(len(scene)))
        laid = (self._laid(scene.take([row]), values) for row, values in enumerate(rows))
        opacity = torch.stack([layer(picture, box, scene.size)[3:] for picture, box in laid])
        if self.image:
            # One pixel more, or a mark's soft edge would be left to fill its place.
            opacity = F.max_pool2d(opacity, 3, stride=1, padding=1)
        return opacity.to(scene.images.device) > _VISIBLE
