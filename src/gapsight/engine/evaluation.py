"""From a search's points to assessed outputs, for cases of mixed sizes in one batch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count

import torch
from torch import Tensor

from gapsight.changes import Change
from gapsight.core.claim import Assessment, Claim
from gapsight.core.scene import Scene
from gapsight.core.space import Bounds, Space
from gapsight.core.streams import stream
from gapsight.engine.cache import PredictionCache, content_key
from gapsight.engine.cases import Case, Picture, group_by, motion_in_input, scene_of
from gapsight.engine.jitter import randomly_transformed
from gapsight.engine.prediction import Oracle
from gapsight.models import Model

_COPIES = 2
_RARE = 0.005
# More values than this leave a CPU's cache, and are mapped afresh from the system at every step.
_VALUES_AT_ONCE = 2_500_000


class ChangeEvaluator:
    """Each size is rendered on its own. They meet again after the model's resize."""

    repeatable = True

    def __init__(self, change: Change, cases: Sequence[Case], oracle: Oracle, model: Model) -> None:
        """`model` is the oracle's own, or its fused copy."""
        self.change, self.cases, self.oracle, self.model = change, cases, oracle, model
        self.expect, self.batch_size = oracle.expect, oracle.batch_size
        self.claims: Sequence[Claim] = [case.claim for case in cases]
        self.seeds: Sequence[int] = [case.seed for case in cases]
        self.altered = [False] * len(cases)
        """Whether any image that was tried differed from the original."""

        groups = group_by(case.shape for case in cases)
        self._scenes = [scene_of([cases[row] for row in rows], model) for rows in groups]
        self._home = {row: (g, k) for g, rows in enumerate(groups) for k, row in enumerate(rows)}
        spaces = [change.space(scene) for scene in self._scenes]
        self.spaces: Sequence[Space] = [spaces[self._home[row][0]] for row in range(len(cases))]
        parts = [s.bounds(len(rows), model.device) for s, rows in zip(spaces, groups, strict=True)]
        self.bounds = Bounds.gather(parts, groups)

    @cached_property
    def _faithful(self) -> bool:
        scenes, cache = self._scenes, self.oracle.cache or PredictionCache()
        keys = [("faithful", content_key(one.images[0]), one.levels) for one in scenes]
        return all(
            cache.outputs(
                self.model, keys, lambda new: [_is_faithful(self.model, scenes[k]) for k in new]
            )
        )

    def render(self, rows: Sequence[int], points: Tensor) -> Iterator[tuple[list[int], Scene]]:
        """The changed scenes, each with the positions in `rows` that it holds."""
        groups = list(self._pieces(rows))
        # Split once: the gradient of each separate pick would be as large as all the points.
        each = points.unbind() if len(groups) > 1 else ()
        for positions in groups:
            members = [rows[position] for position in positions]
            size = self.spaces[members[0]].size
            own = torch.stack([each[at][:size] for at in positions]) if each else points
            source = self._scenes[self._home[members[0]][0]]
            scene = source.take([self._home[row][1] for row in members])
            changed = self.change.apply(scene, self.spaces[members[0]].unpack(own))
            if not all(self.altered[row] for row in members):
                # Not `!=`: a GPU's division gives the same level other last bits than the CPU's.
                moves = (changed.images.detach() - scene.images).abs_().flatten(1).amax(1)
                differs = (moves > 0.5 / scene.levels).tolist()
                for row, different in zip(members, differs, strict=True):
                    self.altered[row] |= different
            yield positions, changed

    def _pieces(self, rows: Sequence[int]) -> Iterator[list[int]]:
        for alike in group_by(self._home[row][0] for row in rows):
            image = self._scenes[self._home[rows[alike[0]]][0]].images[0]
            size = max(1, _VALUES_AT_ONCE // image.numel()) if image.is_cpu else len(alike)
            yield from (alike[first : first + size] for first in range(0, len(alike), size))

    @torch.no_grad()
    def pictures(self, points: Iterable[tuple[int, Tensor]]) -> list[Picture]:
        """The finished image for each pair of a row and a point."""
        pairs, found = list(points), {}
        rows = [row for row, _ in pairs]
        for positions, scene in (
            self.render(rows, torch.stack([at for _, at in pairs])) if rows else ()
        ):
            for k, position in enumerate(positions):
                motion = None if scene.motion is None else scene.motion[k]
                found[position] = Picture(self.cases[rows[position]], scene.images[k], motion)
        return [found[position] for position in range(len(rows))]

    def __call__(self, rows: Tensor, points: Tensor) -> Assessment:
        listed = rows.tolist()
        return self.assess(listed, self.render(listed, points))

    def assess(
        self, listed: Sequence[int], scenes: Iterable[tuple[list[int], Scene]]
    ) -> Assessment:
        parts, order = [], []
        for positions, outputs, motion in self.outputs(scenes):
            claims = [self.claims[listed[position]] for position in positions]
            parts.append(self.expect.assess(outputs, claims, motion))
            order += positions
        return Assessment.join(
            parts, None if order == sorted(order) else torch.tensor(order).argsort()
        )

    def outputs(
        self, scenes: Iterable[tuple[list[int], Scene]]
    ) -> Iterator[tuple[list[int], Tensor, Tensor | None]]:
        """Send rendered scenes through the model. Each batch comes with positions and motions."""
        places, inputs, motions = [], [], []
        for place, scene in scenes:
            places.append(place)
            inputs.append(self._input(scene))
            motion = scene.motion if self.expect.spatial else None
            motions.append(motion_in_input(self.model, scene.size, motion))
        for alike in group_by(batch.shape[1:] for batch in inputs):
            positions = [position for k in alike for position in places[k]]
            batch = inputs[alike[0]] if len(alike) == 1 else torch.cat([inputs[k] for k in alike])
            moved = [motion for k in alike if (motion := motions[k]) is not None]
            # Only the checks of a detector or segmenter draw the same pictures as each other.
            cache = self.oracle.cache if self.expect.spatial and not batch.requires_grad else None
            outputs = cache.forward(self.model, batch) if cache else self.model.forward(batch)
            yield positions, outputs, torch.cat(moved) if moved else None

    def _input(self, scene: Scene) -> Tensor:
        copied = self.model.preprocessing(scene.images, scene.levels)
        if self._faithful:
            return copied
        # The real values with the copy's gradient, so that the search sees what the oracle will.
        real = self.model.preprocessing.exactly(scene.images.detach(), scene.levels)
        return real + (copied - copied.detach())


def _is_faithful(model: Model, scene: Scene) -> Tensor:
    """Whether the differentiable preprocessing gives the real one's values, but for rare ties."""
    image = scene.images[:1]
    real = model.preprocessing.exactly(image, scene.levels)
    differs = ~torch.isclose(model.preprocessing(image, scene.levels), real, atol=1e-4)
    return differs.float().mean() < _RARE


class RobustEvaluator:
    """Its loss also counts randomly transformed copies (expectation over transformation).

    Whether an image is broken is still decided on the undisturbed one.
    """

    repeatable = False

    def __init__(self, evaluator: ChangeEvaluator) -> None:
        self.claims, self.seeds = evaluator.claims, evaluator.seeds
        self.spaces, self.bounds = evaluator.spaces, evaluator.bounds
        self.batch_size = max(1, evaluator.batch_size // (1 + _COPIES))
        self._evaluator = evaluator
        self._tries = [count() for _ in evaluator.seeds]

    def __call__(self, rows: Tensor, points: Tensor) -> Assessment:
        listed = rows.tolist()
        scenes = list(self._evaluator.render(listed, points))
        plain = self._evaluator.assess(listed, scenes)
        own = [stream(self.seeds[row], "robust", next(self._tries[row])) for row in listed]
        disturbed = torch.zeros_like(plain.loss)
        for _ in range(_COPIES):
            copies = [
                (at, randomly_transformed(scene, [own[k] for k in at])) for at, scene in scenes
            ]
            disturbed = disturbed + self._evaluator.assess(listed, copies).loss / _COPIES
        # The milder of the two, so that a point is only as bad as it stays.
        return replace(plain, loss=plain.loss.maximum(disturbed))
