"""The family of changes, and the one step that confines any of them to its region."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, final

from torch import Tensor

from gapsight.core.rounding import round_to_levels
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Space
from gapsight.core.spec import Kind

Values = Mapping[str, Tensor]
"""One sample's parameters: `Params` without the batch axis."""


class Change(Kind):
    """A bounded way to alter an image. It knows no model. In a suite, a list composes them."""

    needs_region: ClassVar[bool] = False
    """Whether it would erase the whole image if it had no region."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return {"kind": "compose", "changes": given}
        return super().expand(given)

    @property
    def phrase(self) -> str:
        """The change at its bounds, as the subject of a sentence: `A turn of up to 15°`."""
        return f"The change '{self.kind or type(self).__name__}'"

    @property
    def differentiable(self) -> bool:
        """Whether gradients flow from the image to the parameters."""
        return True

    @property
    def moves(self) -> bool:
        """Whether it moves things, and so their masks and boxes."""
        return False

    def check(self) -> None:
        """Refuse now what would fail later, such as a folder without pictures."""

    @abstractmethod
    def space(self, scene: Scene) -> Space:
        """The parameters and their bounds. One point in it must leave the scene unchanged."""

    @abstractmethod
    def render(self, scene: Scene, params: Params) -> Scene:
        """The changed scene. It may spill beyond the region and [0, 1]: `apply` sees to both."""

    def describe(self, values: Values) -> str:
        """One sample's parameters in words."""
        named = self.parameters(values).items()
        words = [f"{name} {v}" if isinstance(v, str) else f"{name} {v:.3g}" for name, v in named]
        return ", ".join(words) or self.kind or type(self).__name__

    def parameters(self, values: Values) -> dict[str, float | str]:
        """Those of one sample's parameters that are worth storing by name."""
        return {name: round(float(v), 5) for name, v in values.items() if v.numel() == 1}

    def permits(self, original: Tensor, changed: Tensor) -> bool:
        """Whether a saved (C, H, W) image keeps the bounds that can be read from it."""
        return True

    @final
    def apply(self, scene: Scene, params: Params) -> Scene:
        """Render within the region, with the values that a saved file would hold."""
        rendered = self.render(scene, params)
        images = rendered.images
        if not scene.whole:
            images = scene.images.lerp(images, scene.region)
        return rendered.with_images(round_to_levels(images, scene.levels))
