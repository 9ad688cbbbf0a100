"""Other surroundings for the same object."""

import math
from pathlib import Path
from typing import ClassVar, Literal, Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor

from gapsight.changes import pictures
from gapsight.changes.backdrops import backdrops
from gapsight.changes.base import Change, Values
from gapsight.changes.colour import from_hsl, like, mean_colour, per_image
from gapsight.changes.planes import Size, gaussian, resized, scaled
from gapsight.changes.words import in_part, named_colour, percent, unless_nil, with_article
from gapsight.core.errors import at_field
from gapsight.core.fields import Share, SuitePath
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space
from gapsight.core.spec import refuse_field

# A search would find the object's own colour, on which nobody could see its outline.
_LEAST_CONTRAST = 0.15
_COARSE_SIGMA = 3


class Background(Change):
    """Fill the region with a plain colour, a `blur` of itself, or a picture from `folder`.

    The region is the part that changes, so it is `{kind: outside, region: OBJECT}`.
    """

    needs_region: ClassVar[bool] = True

    kind: Literal["background"] = "background"
    blur: Share = Field(default=0.0, le=0.2)
    """The greatest sigma, as a share of the image's short side."""
    folder: SuitePath | None = None
    saturation: Share = 0.75
    lightness: tuple[Share, Share] = (0.1, 0.9)
    erase_foreground: bool = False
    """Paint out the objects of the folder's photos, as for the backgrounds of another class."""

    @model_validator(mode="after")
    def _one_filling(self) -> Self:
        if self.blur and self.folder:
            refuse_field(("blur",), "Give 'blur' or 'folder', not both.")
        if self.erase_foreground and not self.folder:
            refuse_field(("erase_foreground",), "This is for the photos of a 'folder'. Give one.")
        if self.lightness[0] > self.lightness[1]:
            refuse_field(("lightness",), "Give the darkest first, as in [0.1, 0.9].")
        return self

    @property
    def phrase(self) -> str:
        kind = "Another" if self.folder else "A blurred" if self.blur else "A plain"
        return f"{kind} background"

    @property
    def differentiable(self) -> bool:
        return self.folder is None

    def check(self) -> None:
        if self.folder and self.erase_foreground:
            pictures.forget()
            backdrops.cache_clear()
            with at_field("folder"):
                backdrops(self.folder)
        elif self.folder:
            pictures.check_folder(self.folder)

    def space(self, scene: Scene) -> Space:
        if self.blur:
            return Space.of(blur=Range(0, self.blur, unchanged=0))
        if self.folder:
            erased = self.erase_foreground
            count = len(backdrops(self.folder)) if erased else pictures.count(self.folder)
            return Space.of(picture=Range.choice(count), cover=Range.presence())
        return Space.of(
            hue=Range.manner(0, 360, circular=True),
            saturation=Range.manner(0, self.saturation),
            lightness=Range.manner(*self.lightness),
            cover=Range.presence(),
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        if self.blur:
            return scene.with_images(self._blurred(scene, params["blur"]))
        if self.folder:
            chosen = [self._picture(self.folder, int(k), scene.size) for k in params["picture"]]
            filling = like(torch.stack(chosen).to(scene.images), scene.images)
        else:
            hsl = (per_image(params[name]) for name in ("hue", "saturation", "lightness"))
            filling = _set_off(like(from_hsl(*hsl), scene.images), scene)
        return scene.with_images(scene.images.lerp(filling, per_image(params["cover"])))

    def describe(self, values: Values) -> str:
        if self.blur:
            blur = values["blur"]
            return unless_nil(blur, f"background blurred by {percent(blur)} of the short side")
        if self.folder:
            name = self._name(self.folder, int(values["picture"]))
            return in_part(f"the background {name}", values["cover"])
        return in_part(with_article(f"{named_colour(values)} background"), values["cover"])

    def parameters(self, values: Values) -> dict[str, float | str]:
        named = super().parameters(values)
        if self.folder:
            named["picture"] = self._name(self.folder, int(values["picture"]))
        return named

    def _picture(self, folder: Path, index: int, size: Size) -> Tensor:
        if self.erase_foreground:
            return pictures.covering(backdrops(folder)[index][1], size)
        return pictures.picture(folder, index, size)

    def _name(self, folder: Path, index: int) -> str:
        if self.erase_foreground:
            return f"{folder.name}/{backdrops(folder)[index][0]}"
        return pictures.name(folder, index)

    def _blurred(self, scene: Scene, shares: Tensor) -> Tensor:
        side = min(scene.size)
        step = max(1, self.blur * side / _COARSE_SIGMA)
        sigmas = shares * side / step
        # Weighted by the region, so that the object leaves no halo.
        weights = scene.region + 1e-4
        planes = torch.cat([scene.images * weights, weights], dim=1)
        # Apple's GPUs pool only by whole factors.
        pooled = planes.cpu() if planes.device.type == "mps" else planes
        coarse = F.adaptive_avg_pool2d(pooled, scaled(scene.size, 1 / step)).to(planes)
        coarse = gaussian(coarse, sigmas, math.ceil(3 * self.blur * side / step))
        blurred = resized(coarse[:, :-1] / coarse[:, -1:], scene.size)
        return scene.images.lerp(blurred, per_image(sigmas.clamp(max=1)))


def _set_off(colours: Tensor, scene: Scene) -> Tensor:
    """`colours`, made just so much lighter or darker that what stays stands out from them."""
    if scene.whole:
        return colours
    kept = mean_colour(scene.images, 1 - scene.region)
    lighter = (colours - kept).mean(1, keepdim=True)
    tinted = (colours - kept - lighter).square().mean(1, keepdim=True)
    needed = (_LEAST_CONTRAST**2 - tinted).clamp(min=1e-12).sqrt()
    tone = kept.mean(1, keepdim=True)
    upward = ((lighter >= 0) & (tone + needed <= 1)) | (tone < needed)
    pushed = colours - lighter + torch.where(upward, needed, -needed)
    return torch.where(lighter.abs() < needed, pushed, colours)
