"""Several changes, searched together."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from pydantic import Field
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.planes import transformed
from gapsight.changes.words import listed
from gapsight.core.errors import at_field
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Space
from gapsight.core.streams import derive_seed


class Compose(Change):
    """Apply `changes` in order. Their parameters are named like `fog.density`."""

    kind: Literal["compose"] = "compose"
    changes: tuple[Change, ...] = Field(min_length=1)

    @property
    def needs_region(self) -> bool:  # type: ignore[override]
        return any(change.needs_region for change in self.changes)

    @property
    def differentiable(self) -> bool:
        return all(change.differentiable for change in self.changes)

    @property
    def moves(self) -> bool:
        return any(change.moves for change in self.changes)

    @property
    def phrase(self) -> str:
        first, *rest = (change.phrase for change in self.changes)
        others = " and ".join(phrase[:1].lower() + phrase[1:] for phrase in rest)
        return f"{first}, together with {others}," if rest else first

    def check(self) -> None:
        for index, change in enumerate(self.changes):
            with at_field("changes", index):
                change.check()

    def space(self, scene: Scene) -> Space:
        return Space(
            {
                prefix + name: one
                for prefix, change in self._named.items()
                for name, one in change.space(scene).ranges.items()
            }
        )

    def render(self, scene: Scene, params: Params) -> Scene:
        images, motion = scene.images, None
        for prefix, change, own in self._parts(params):
            # Each part gets the region that will confine it, and random draws of its own.
            seeds = tuple(derive_seed(seed, prefix) for seed in scene.seeds)
            done = change.render(replace(scene, images=images, motion=motion, seeds=seeds), own)
            images, motion = done.images.clamp(0, 1), done.motion
        if motion is None:
            return scene.with_images(images)
        region = scene.region if scene.whole else transformed(scene, scene.region, motion.detach())
        return scene.moved(images, region, motion)

    def describe(self, values: Values) -> str:
        return listed(change.describe(own) for _, change, own in self._parts(values))

    def parameters(self, values: Values) -> dict[str, float | str]:
        return {
            prefix + name: value
            for prefix, change, own in self._parts(values)
            for name, value in change.parameters(own).items()
        }

    def permits(self, original: Tensor, changed: Tensor) -> bool:
        # One part's bounds cannot be read from an image that others changed too.
        return len(self.changes) > 1 or self.changes[0].permits(original, changed)

    @property
    def _named(self) -> dict[str, Change]:
        names = [change.kind or type(change).__name__.lower() for change in self.changes]
        return {
            f"{name}{names[: k + 1].count(name) if names.count(name) > 1 else ''}.": change
            for k, (name, change) in enumerate(zip(names, self.changes, strict=True))
        }

    def _parts(self, params: Params) -> Iterator[tuple[str, Change, Params]]:
        for prefix, change in self._named.items():
            own = {k.removeprefix(prefix): v for k, v in params.items() if k.startswith(prefix)}
            yield prefix, change, own
