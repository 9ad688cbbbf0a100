"""Save the image at a point, read it back, and judge what was read."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.checks.invariance.album import Album
from gapsight.checks.invariance.judging import Judge, Picture
from gapsight.checks.invariance.results import Motion, Outcome
from gapsight.checks.invariance.trial import ChangeTrial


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


def pictures_at(trial: ChangeTrial, rows: list[int], points: Tensor) -> list[Picture]:
    found = {}
    with torch.no_grad():
        for positions, scene in trial.render(rows, points):
            for k, position in enumerate(positions):
                motion = None if scene.motion is None else scene.motion[k]
                found[position] = Picture(trial.cases[rows[position]], scene.images[k], motion)
    return [found[position] for position in range(len(rows))]


def verify(
    trial: ChangeTrial, points: Mapping[int, Tensor], judge: Judge, album: Album, shelf: str | None
) -> dict[int, Verified]:
    """Verify a point for each of some rows of `trial`."""
    if not points:
        return {}
    paths, pictures = [], []
    for made in pictures_at(trial, list(points), torch.stack(list(points.values()))):
        paths.append(album.save(shelf, made.case.stem, made.image, made.case.sample.levels))
        pictures.append(Picture(made.case, album.read(paths[-1]), made.motion))
    verified = {}
    for row, path, picture, outcome in zip(
        points, paths, pictures, judge.outcomes(pictures), strict=True
    ):
        params = trial.spaces[row].unpack(points[row][None].cpu())
        values = {name: value[0] for name, value in params.items()}
        verified[row] = Verified(
            path,
            picture,
            outcome,
            _within_bounds(trial, picture),
            trial.change.describe(values),
            trial.change.parameters(values),
        )
    return verified


def _within_bounds(trial: ChangeTrial, picture: Picture) -> bool:
    original, region = picture.case.sample.image, picture.case.region
    spilled = region is not None and bool(((picture.image != original) & (region == 0)).any())
    return not spilled and trial.change.permits(original, picture.image)
