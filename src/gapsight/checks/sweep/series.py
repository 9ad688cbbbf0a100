"""One curve's pictures: a change taken from none to its bound, level by level."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from gapsight.changes import Change
from gapsight.core.errors import InputError, suggest
from gapsight.core.sample import Sample
from gapsight.core.scene import Scene
from gapsight.core.space import Params, Range, Space
from gapsight.core.spec import Spec
from gapsight.core.streams import derive_seed, stream
from gapsight.engine import group_by
from gapsight.models import Model


@dataclass(frozen=True)
class Source:
    """An unchanged image that pictures are made from."""

    sample: Sample
    region: Tensor | None
    suite_seed: int

    def seed(self, draw: int) -> int:
        """The same at every level, so that more fog is the same fog, only thicker."""
        return derive_seed(self.suite_seed, "sweep", self.sample.id, draw)


@dataclass(frozen=True)
class Changed:
    image: Tensor
    motion: Tensor | None = None
    """(3, 3), in the sample's pixels."""


class Series(Spec):
    """Makes the pictures of one curve."""

    @abstractmethod
    def pictures(
        self, model: Model, sources: Sequence[Source], draw: int, shares: Sequence[float]
    ) -> Iterator[list[Changed]]:
        """For each share of the way to the bound, a picture of each source."""


class Swept(Series):
    """A change, and which way it is swept."""

    change: Change
    name: str | None = Field(default=None, pattern=r"^\w([\w +-]*\w)?$", max_length=60)
    """Of its curve. By default, the change's kind."""
    vary: str | None = None
    """Sweep only this parameter, such as `exposure`."""
    direction: Literal["both", "up", "down"] = "both"
    """For a change that goes either way: `down` lowers its parameters, as for darker only."""

    @property
    def title(self) -> str:
        parts = getattr(self.change, "changes", None) if self.change.kind == "compose" else None
        kinds = "+".join(one.kind or type(one).__name__.lower() for one in parts or [self.change])
        words = [self.vary or kinds, *([] if self.direction == "both" else [self.direction])]
        return self.name or re.sub(r"[^\w +-]", "_", " ".join(words))[:60]

    def amounts(self, space: Space) -> dict[str, Range]:
        """The ranges that are swept, each from no change to the ends that it is swept to."""
        # A switch, such as whether a simulator is called at all, has no levels.
        found = {
            name: one
            for name, one in space.ranges.items()
            if not one.idle and not (one.whole and one.count == 1)
        }
        if not found:
            raise InputError(
                "This change has no amount that could grow from none to a bound. Give one of its "
                "parameters a `range` and an `unchanged` value."
            )
        if self.vary is not None:
            if self.vary not in found:
                hint = suggest(self.vary, found)
                raise InputError(f"This change has no amount '{self.vary}'. {hint}", ("vary",))
            found = {self.vary: found[self.vary]}
        return {name: self._one_sided(one) for name, one in found.items()}

    def up_to(self, share: float) -> Change:
        """All that lies between no change and this share of the bound, for a search."""
        return _UpTo(swept=self, share=share)

    @torch.no_grad()
    def pictures(
        self, model: Model, sources: Sequence[Source], draw: int, shares: Sequence[float]
    ) -> Iterator[list[Changed]]:
        groups = group_by((one.sample.image.shape, one.sample.levels) for one in sources)
        rendered = [
            self._levels(model, [sources[k] for k in rows], draw, shares) for rows in groups
        ]
        for scenes in zip(*rendered, strict=True):
            found = {
                row: Changed(scene.images[k], None if scene.motion is None else scene.motion[k])
                for rows, scene in zip(groups, scenes, strict=True)
                for k, row in enumerate(rows)
            }
            yield [found[row] for row in range(len(sources))]

    def _levels(
        self, model: Model, sources: Sequence[Source], draw: int, shares: Sequence[float]
    ) -> Iterator[Scene]:
        scene = scene_of(model, sources, draw)
        space = self.up_to(1).space(scene)
        swept = self.amounts(self.change.space(scene))
        bounds = space.bounds(len(scene), scene.images.device)

        def uniform(purpose: str, of_draw: int) -> Tensor:
            streams = (stream(one.seed(of_draw), purpose, self.change.kind) for one in sources)
            drawn = torch.stack([torch.rand(space.size, generator=own) for own in streams])
            return drawn.to(scene.images.device)

        params = space.unpack(bounds.lower.lerp(bounds.upper, uniform("manner", draw)))
        # Draws come in pairs that go opposite ways.
        goes_up = (uniform("side", draw - draw % 2) < 0.5) ^ bool(draw % 2)
        columns = bounds.lower, bounds.upper, bounds.unchanged, goes_up.float()
        low, high, none, up = map(space.unpack, columns)
        far = {
            name: torch.where(
                (high[name] > none[name]) & ((up[name] > 0) | (low[name] == none[name])),
                high[name],
                low[name],
            )
            for name in swept
        }
        for share in shares:
            for name, one in swept.items():
                value = none[name].lerp(far[name], share)
                params[name] = value.round() if one.whole else value
            yield self.change.apply(scene, params)

    def _one_sided(self, one: Range) -> Range:
        low = one.unchanged if self.direction == "up" else _lesser(one.low, one.unchanged)
        high = one.unchanged if self.direction == "down" else _greater(one.high, one.unchanged)
        return replace(one, low=low, high=high, circular=False)


def scene_of(model: Model, sources: Sequence[Source], draw: int) -> Scene:
    """The unchanged images of sources of one shape."""
    samples, seeds = [one.sample for one in sources], [one.seed(draw) for one in sources]
    regions = [one.region for one in sources if one.region is not None]
    frame = model.preprocessing.frame(samples[0].size)
    return Scene.of(samples, seeds, regions or None, model.device, frame)


def part_of(one: Range, share: float) -> Range:
    """A range that holds no change, shrunk toward it."""
    low, high = (one.unchanged + share * (end - one.unchanged) for end in (one.low, one.high))
    if one.whole:
        low, high = round(float(low)), round(float(high))
    return replace(one, low=low, high=high, stride=one.stride and one.stride * share)


def _greater(one: float | Tensor, other: float | Tensor) -> float | Tensor:
    if isinstance(one, Tensor):
        return one.clamp(min=other)
    return other.clamp(min=one) if isinstance(other, Tensor) else max(one, other)


def _lesser(one: float | Tensor, other: float | Tensor) -> float | Tensor:
    return -_greater(-one, -other)


class _UpTo(Change):
    swept: Swept
    share: float

    @property
    def differentiable(self) -> bool:
        return self.swept.change.differentiable

    @property
    def moves(self) -> bool:
        return self.swept.change.moves

    def space(self, scene: Scene) -> Space:
        whole = self.swept.change.space(scene)
        held = {name: one if one.idle else _held(one) for name, one in whole.ranges.items()}
        amounts = self.swept.amounts(whole).items()
        return Space(held | {name: part_of(one, self.share) for name, one in amounts})

    def render(self, scene: Scene, params: Params) -> Scene:
        return self.swept.change.render(scene, params)


def _held(one: Range) -> Range:
    """Fixed at its value nearest to no change."""
    nearest = _lesser(_greater(one.unchanged, one.low), one.high)
    return replace(one, low=nearest, high=nearest, circular=False)
