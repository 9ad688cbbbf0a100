"""Another camera's rendering of the same scene."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gapsight.changes.base import Change, Values
from gapsight.changes.colour import like, luma, per_image
from gapsight.changes.words import in_part, listed, signed
from gapsight.core.errors import InputError
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space

_Factor = Annotated[float, Field(ge=0, le=10)]


class Tone(Change):
    """Move the colours one way, from none of the way to all of it. `lighting` goes both ways."""

    kind: Literal["tone"] = "tone"
    gains: tuple[_Factor, _Factor, _Factor] = (1.0, 1.0, 1.0)
    """Factors for red, green and blue."""
    offset: float = Field(default=0.0, ge=-1, le=1)
    """Added to every channel."""
    contrast: _Factor = 1.0
    saturation: _Factor = 1.0
    """0 is grey."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if (*self.gains, self.contrast, self.saturation) == (1,) * 5 and not self.offset:
            raise InputError("Nothing would change. Give gains, offset, contrast or saturation.")
        return self

    @property
    def phrase(self) -> str:
        return f"A change of tone ({self._words})"

    def space(self, scene: Scene) -> Space:
        return Space.of(amount=Range(0, 1, unchanged=0))

    def render(self, scene: Scene, params: Params) -> Scene:
        images = scene.images
        toned = images * like(images.new_tensor(self.gains).view(1, 3, 1, 1), images) + self.offset
        toned = luma(toned).lerp(toned, self.saturation)
        toned = luma(toned.mean((2, 3), keepdim=True)).lerp(toned, self.contrast)
        return scene.with_images(images.lerp(toned, per_image(params["amount"])))

    def describe(self, values: Values) -> str:
        return in_part(self._words, values["amount"], "share")

    @property
    def _words(self) -> str:
        gains = zip(self.gains, ("red", "green", "blue"), strict=True)
        if len(set(self.gains)) == 1:
            gains = zip(self.gains[:1], ["light"], strict=True)
        return listed(
            [
                *(signed(gain - 1, f"less {name}", f"more {name}") for gain, name in gains),
                signed(self.offset, "darker", "brighter"),
                signed(self.contrast - 1, "less contrast", "more contrast"),
                signed(self.saturation - 1, "less saturation", "more saturation"),
            ]
        )
