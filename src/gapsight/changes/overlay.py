"""Something laid over the image: a logo, a watermark, or a cut-out from another photo."""

from abc import abstractmethod
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from PIL import Image, ImageColor
from pydantic import ConfigDict, Field, model_validator

from gapsight.changes import fonts, pictures
from gapsight.changes.base import Values
from gapsight.changes.colour import per_image
from gapsight.changes.pasting import Placed, Span, paste, slid_into
from gapsight.changes.pictures import CutOut
from gapsight.changes.words import percent, unless_nil
from gapsight.core.errors import InputError, at_field
from gapsight.core.fields import SuitePath
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space
from gapsight.core.spec import refuse_field

_TEXT_SIZE = 0.3, 0.6


class _Pasted(Placed):
    """In a region, the picture goes behind whatever is outside it."""

    opacity: Span = (1.0, 1.0)
    keep_off: bool = False
    """Slide to the nearest place where the most of it lies in the region."""

    @model_validator(mode="after")
    def _shows(self) -> Self:
        if not self.opacity[1]:
            refuse_field(("opacity",), "At opacity 0 nothing would show. Give a share above 0.")
        return self

    @abstractmethod
    def _name(self, values: Values) -> str: ...

    @property
    def needs_region(self) -> bool:  # type: ignore[override]
        return self.keep_off

    @property
    def differentiable(self) -> bool:
        return False

    def space(self, scene: Scene) -> Space:
        return Space({**self._placing(), "opacity": Range(*self.opacity, unchanged=0)})

    def render(self, scene: Scene, params: Params) -> Scene:
        pasted = []
        for row, image in enumerate(scene.images):
            values = {name: value[row].detach() for name, value in params.items()}
            picture, box = self._laid(scene.take([row]), values)
            if self.keep_off:
                box = slid_into(scene.region[row, 0], self._bounds(scene), picture, box)
            pasted.append(paste(image, picture, box))
        opacity = per_image(params["opacity"])
        return scene.with_images(scene.images.lerp(torch.stack(pasted), opacity))

    def describe(self, values: Values) -> str:
        opacity = values["opacity"]
        where = "" if self.keep_off else self._where(values)
        faint = "" if opacity > 0.995 else f", {percent(opacity)} opaque"
        return unless_nil(opacity, f"{self._name(values)}{where}{faint}")


class Overlay(_Pasted):
    """Lay an `image` with transparency, or a `text`, over the image."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Literal["overlay"] = "overlay"
    image: SuitePath | None = None
    text: str | None = Field(default=None, max_length=200, pattern=r"\S")
    font: SuitePath | None = None
    colour: str = "white"
    """The text's colour: a name, or `#rrggbb`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.image is None) == (self.text is None):
            refuse_field((), "Give either 'image' or 'text', as in `image: logo.png`.")
        if self.image and (self.font or self.colour != "white"):
            name = "font" if self.font else "colour"
            refuse_field((name,), f"'{name}' is for a 'text'. An image keeps its own.")
        if self.text and self.relative_to == "pixels":
            refuse_field(("relative_to",), "A text has no size in pixels. Give it a 'size'.")
        try:
            ImageColor.getrgb(self.colour)
        except ValueError:
            refuse_field(("colour",), f"'{self.colour}' is no colour. Write white, or '#ff8800'.")
        return self

    @property
    def phrase(self) -> str:
        name = self._name({})
        return name[0].upper() + name[1:]

    def check(self) -> None:
        pictures.forget()
        fonts.read_font.cache_clear()
        _written.cache_clear()
        self._picture({})

    @property
    def _searched_size(self) -> tuple[float, float]:
        return _TEXT_SIZE if self.text else super()._searched_size

    def _picture(self, values: Values) -> CutOut:
        if self.image:
            with at_field("image"):
                return pictures.cut_out(self.image)
        return _written(self.text, self.font, self.colour)

    def _name(self, values: Values) -> str:
        if self.image:
            return f"the overlay {self.image.name}"
        return f"the watermark “{' '.join(str(self.text).split())}”"


class Transplant(_Pasted):
    """Paste one of the cut-outs in the folder `donors`: pictures with transparency."""

    kind: Literal["transplant"] = "transplant"
    donors: SuitePath

    @property
    def phrase(self) -> str:
        return f"A cut-out from {self.donors.name}"

    def check(self) -> None:
        pictures.forget()
        with at_field("donors"):
            files = [pictures.file_of(self.donors, k) for k in range(pictures.count(self.donors))]
            opaque = [file for file in files if pictures.cut_out(file).planes[3].min() == 1]
            # A whole photo would bring its own object along, and the model would rightly see it.
            if len(opaque) == len(files):
                raise InputError(
                    f"No picture in {self.donors} has transparency. Save cut-outs as PNG files, "
                    "or use `background` with a `folder` for whole photos."
                )

    def space(self, scene: Scene) -> Space:
        donor = Range.choice(pictures.count(self.donors))
        return Space({"donor": donor, **super().space(scene).ranges})

    def parameters(self, values: Values) -> dict[str, float | str]:
        return super().parameters(values) | {"donor": pictures.name(self.donors, values["donor"])}

    def _picture(self, values: Values) -> CutOut:
        return pictures.cut_out(pictures.file_of(self.donors, int(values["donor"])))

    def _name(self, values: Values) -> str:
        return f"the cut-out {pictures.name(self.donors, values['donor'])}"


@lru_cache(maxsize=32)
def _written(text: str, font: Path | None, colour: str) -> CutOut:
    ink = fonts.lettering(text, font)
    picture = Image.new("RGB", ink.size, colour)
    picture.putalpha(ink)
    return CutOut.of(torch.from_numpy(np.array(picture)).permute(2, 0, 1) / 255)
