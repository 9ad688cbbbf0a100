"""Save the image at a point, read it back, and judge what was read."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.images import ImageWriter
from gapsight.engine.prediction import Oracle, Picture
from gapsight.engine.records import Motion, Outcome


@dataclass(frozen=True)
class Verified:
    path: str
    picture: Picture
    """As it was read back."""
    outcome: Outcome | None
    within_bounds: bool
    words: str
    parameters: dict[str, float | str]

    @property
    def motion(self) -> Motion | None:
        moved = self.picture.motion
        return None if moved is None else tuple(map(tuple, moved.tolist()))

    @property
    def broken(self) -> bool:
        return self.within_bounds and self.outcome is not None and self.outcome.margin < 0


def pictures_at(evaluator: ChangeEvaluator, rows: list[int], points: Tensor) -> list[Picture]:
    found = {}
    with torch.no_grad():
        for positions, scene in evaluator.render(rows, points):
            for k, position in enumerate(positions):
                motion = None if scene.motion is None else scene.motion[k]
                found[position] = Picture(evaluator.cases[rows[position]], scene.images[k], motion)
    return [found[position] for position in range(len(rows))]


def verify(
    evaluator: ChangeEvaluator,
    points: Mapping[int, Tensor],
    oracle: Oracle,
    writer: ImageWriter,
    subfolder: str | None,
) -> dict[int, Verified]:
    """Verify a point for each of some rows of `trial`."""
    if not points:
        return {}
    paths, pictures = [], []
    for made in pictures_at(evaluator, list(points), torch.stack(list(points.values()))):
        paths.append(writer.save(subfolder, made.case.stem, made.image, made.case.sample.levels))
        pictures.append(Picture(made.case, writer.read(paths[-1]), made.motion))
    verified = {}
    for row, path, picture, outcome in zip(
        points, paths, pictures, oracle.outcomes(pictures), strict=True
    ):
        params = evaluator.spaces[row].unpack(points[row][None].cpu())
        values = {name: value[0] for name, value in params.items()}
        verified[row] = Verified(
            path,
            picture,
            outcome,
            _within_bounds(evaluator, picture),
            evaluator.change.describe(values),
            evaluator.change.parameters(values),
        )
    return verified


def _within_bounds(evaluator: ChangeEvaluator, picture: Picture) -> bool:
    original, region = picture.case.sample.image, picture.case.region
    spilled = region is not None and bool(((picture.image != original) & (region == 0)).any())
    return not spilled and evaluator.change.permits(original, picture.image)
