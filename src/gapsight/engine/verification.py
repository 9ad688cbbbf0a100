"""Save the image at a point, read it back, and judge what was read."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from gapsight.engine.cases import Picture
from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.images import ImageWriter
from gapsight.engine.records import Motion, Outcome


@dataclass(frozen=True)
class Verified:
    path: str
    point: Tensor
    picture: Picture
    """As it was read back."""
    output: Tensor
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


def verify(
    evaluator: ChangeEvaluator, points: Mapping[int, Tensor], writer: ImageWriter, kind: str = ""
) -> dict[int, Verified]:
    """Verify a point for each of some rows of `evaluator`."""
    paths, pictures, verified, change = [], [], {}, evaluator.change
    for made in evaluator.pictures(points.items()):
        paths.append(writer.save(kind, made.case.stem, made.image, made.case.sample.levels))
        pictures.append(Picture(made.case, writer.read(paths[-1]), made.motion))
    outputs = evaluator.oracle.outputs_of(pictures)
    outcomes = evaluator.oracle.outcomes(pictures, outputs)
    for row, path, picture, output, outcome in zip(
        points, paths, pictures, outputs, outcomes, strict=True
    ):
        params = evaluator.spaces[row].unpack(points[row][None].cpu())
        values = {name: value[0] for name, value in params.items()}
        told = change.describe(values), change.parameters(values)
        within = _within_bounds(evaluator, picture)
        verified[row] = Verified(path, points[row], picture, output, outcome, within, *told)
    return verified


def _within_bounds(evaluator: ChangeEvaluator, picture: Picture) -> bool:
    original, region = picture.case.sample.image, picture.case.region
    spilled = region is not None and bool(((picture.image != original) & (region == 0)).any())
    return not spilled and evaluator.change.permits(original, picture.image)
