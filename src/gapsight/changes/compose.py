"""Several changes, searched together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from gapsight.changes.base import Change, Values
from gapsight.changes.geometry import Movement
from gapsight.changes.planes import affine_grid, transformed
from gapsight.changes.words import listed
from gapsight.core.errors import at_field
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Space
from gapsight.core.streams import derive_seed


@dataclass(frozen=True)
class _Step:
    change: Change
    params: Params
    seeds: tuple[int, ...]

    def render(self, scene: Scene) -> Scene:
        # Each part gets the region that will confine it, and random draws of its own.
        done = self.change.render(replace(scene, seeds=self.seeds), self.params)
        return replace(scene, images=done.images.clamp(0, 1), motion=done.motion)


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
        steps, done = list(self._steps(params, scene.seeds)), replace(scene, motion=None)
        moving = [step for step in steps if step.change.moves]
        for step in steps:
            if not step.change.moves:
                done = step.render(done)
            elif step is moving[-1]:
                # All at once, or a later motion would bring back what an earlier one cropped.
                done = _moved(done, moving)
        images, motion = done.images, done.motion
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

    def _steps(self, params: Params, seeds: tuple[int, ...]) -> Iterator[_Step]:
        """The parts in order, with those of inner lists among them."""
        for prefix, change, own in self._parts(params):
            derived = tuple(derive_seed(seed, prefix) for seed in seeds)
            if isinstance(change, Compose) and type(change).render is Compose.render:
                yield from change._steps(own, derived)
            else:
                yield _Step(change, own, derived)


def _moved(scene: Scene, steps: Sequence[_Step]) -> Scene:
    """The scene after geometric `steps`, with all that their total motion leaves in view."""
    motions = [
        step.change.matrices(scene, step.params)
        for step in steps
        if isinstance(step.change, Movement) and type(step.change).render is Movement.render
    ]
    if len(motions) < len(steps):
        return _moved_in_turn(scene, steps)
    total = reduce(lambda earlier, later: later @ earlier, motions)
    return scene.moved(transformed(scene, scene.images, total).clamp(0, 1), scene.region, total)


def _moved_in_turn(scene: Scene, steps: Sequence[_Step]) -> Scene:
    """A user's own change draws its own picture, so what is cropped on the way is put back."""
    done, stops = replace(scene, motion=None), []
    for step in steps:
        done = step.render(done)
        stops += [] if done.motion is None else [done.motion]
    if not stops:
        return scene.with_images(done.images)
    *earlier, total = stops
    images, back = done.images, torch.linalg.inv(total.detach())
    if earlier:
        kept = torch.stack([_in_frame(scene, stop.detach() @ back) for stop in earlier]).all(0)
        images = images.where(
            kept | ~_in_frame(scene, back), transformed(scene, scene.images, total)
        )
    return scene.moved(images, scene.region, total)


def _in_frame(scene: Scene, maps: Tensor) -> Tensor:
    """(N, 1, H, W): which pixels the (N, 3, 3) `maps` take to a place within the image."""
    points = affine_grid(scene, maps[:, :2])
    return ((points >= 0) & (points <= points.new_tensor(scene.size[::-1]))).all(-1)[:, None]
