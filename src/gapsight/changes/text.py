"""Other writing on a licence plate or a sign."""

import string
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from PIL import Image
from pydantic import ConfigDict, Field, model_validator
from torch import Tensor

from gapsight.changes import fonts
from gapsight.changes.base import Change, Values
from gapsight.changes.colour import like, luma, per_image
from gapsight.changes.quadrilaterals import Corners, projected, quadrilaterals
from gapsight.changes.words import in_part
from gapsight.core.errors import at_field
from gapsight.core.fields import SuitePath
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space
from gapsight.core.spec import refuse_field

_SLOTS = {"@": string.ascii_uppercase, "#": string.digits}
_PAPERS = {"white": (0.85, 0.85, 0.83), "yellow": (0.88, 0.72, 0.12), "black": (0.07, 0.07, 0.07)}
_DARK_INK, _LIGHT_INK = 0.06, 0.92
_FONT_SIZE = 48
_TEXT_WIDTH, _TEXT_HEIGHT = 0.86, 0.62
_NARROWEST = 0.5
_DRAWN_SIDE = 256


class Text(Change):
    """Write on each connected part of the region, in the perspective of its four corners."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    needs_region: ClassVar[bool] = True

    kind: Literal["text"] = "text"
    pattern: str = Field(default="@@@ ###", max_length=40, pattern=r"\S")
    """`@` is any capital letter and `#` any digit. All else stands for itself."""
    texts: tuple[str, ...] = ()
    """Whole texts to choose from, in place of a pattern."""
    paper: Literal["original", "white", "yellow", "black"] = "original"
    font: SuitePath | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.texts and self.pattern != Text.model_fields["pattern"].default:
            refuse_field(("pattern",), "Give 'pattern' or 'texts', not both.")
        return self

    @property
    def phrase(self) -> str:
        return "Other writing"

    @property
    def differentiable(self) -> bool:
        return False

    def check(self) -> None:
        fonts.read_font.cache_clear()
        with at_field("font"):
            font = self._font
        with at_field("texts" if self.texts else "pattern"):
            fonts.require_glyphs("".join(self.texts) or self.pattern, font)

    def space(self, scene: Scene) -> Space:
        ranges = {name: Range.choice(len(options)) for name, options in self._slots.items()}
        return Space({**ranges, "cover": Range.presence()})

    def render(self, scene: Scene, params: Params) -> Scene:
        written = []
        for row, (image, region) in enumerate(zip(scene.images, scene.region, strict=True)):
            text = self._text({name: value[row] for name, value in params.items()})
            lettering = fonts.drawn(text, self._font, stroke=1)
            written.append(image.detach().clone())
            for corners in _corners(scene.take([row])):
                self._write(written[-1], region[0] > 0, lettering, corners)
        return scene.with_images(
            scene.images.lerp(torch.stack(written), per_image(params["cover"]))
        )

    def describe(self, values: Values) -> str:
        return in_part(f"the text “{' '.join(self._text(values).split())}”", values["cover"])

    def parameters(self, values: Values) -> dict[str, float | str]:
        return {"text": self._text(values), "cover": round(float(values["cover"]), 5)}

    @property
    def _font(self) -> fonts.Font:
        return fonts.read_font(self.font, _FONT_SIZE)

    @property
    def _slots(self) -> dict[str, str | tuple[str, ...]]:
        if self.texts:
            return {"text": self.texts}
        return {f"place{k + 1}": _SLOTS[c] for k, c in enumerate(self.pattern) if c in _SLOTS}

    def _text(self, values: Values) -> str:
        chosen = (options[int(values[name])] for name, options in self._slots.items())
        if self.texts:
            return next(chosen)
        return "".join(next(chosen) if c in _SLOTS else c for c in self.pattern)

    def _write(self, image: Tensor, inside: Tensor, lettering: Image.Image, at: Corners) -> None:
        limit = np.array(inside.shape[::-1])
        left, top = np.floor(at.min(0)).clip(0, limit).astype(int).tolist()
        right, bottom = np.ceil(at.max(0)).clip(0, limit).astype(int).tolist()
        view, own = image[:, top:bottom, left:right], inside[top:bottom, left:right]
        if self.paper == "original":
            paper = view[:, own].median(1).values.view(1, -1, 1, 1)
        else:
            paper = like(image.new_tensor(_PAPERS[self.paper]).view(1, 3, 1, 1), image[None])
        ink = image.new_tensor(_DARK_INK if luma(paper) > 0.45 else _LIGHT_INK)
        cover = _in_perspective(lettering, at - np.array([left, top]), right - left, bottom - top)
        view.copy_(paper[0].lerp(ink, cover.to(image)))


def _corners(single: Scene) -> Corners:
    def find(row: int) -> Tensor:
        return torch.from_numpy(quadrilaterals(single.region[row, 0].cpu().numpy() > 0)).float()

    return single.per_sample("corners", find)[0].cpu().double().numpy()


def _in_perspective(lettering: Image.Image, corners: Corners, width: int, height: int) -> Tensor:
    """(H, W): how much ink each pixel gets. Small plates are drawn enlarged, for smooth edges."""
    fine = max(1, min(4, _DRAWN_SIDE // max(width, height)))
    sides = np.linalg.norm(np.roll(corners, -1, axis=0) - corners, axis=1) * fine
    across, down = max(2, round(sides[::2].mean())), max(2, round(sides[1::2].mean()))
    aspect = lettering.width / lettering.height
    tall = min(down * _TEXT_HEIGHT, across * _TEXT_WIDTH / (aspect * _NARROWEST))
    size = max(1, round(min(across * _TEXT_WIDTH, tall * aspect))), max(1, round(tall))
    flat = Image.new("L", (across, down))
    flat.paste(lettering.resize(size), ((across - size[0]) // 2, (down - size[1]) // 2))
    drawn = projected(flat, corners * fine, (width * fine, height * fine)).reduce(fine)
    return torch.from_numpy(np.array(drawn)) / 255
