"""Save the image at a point, read it back, and judge what was read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gapsight.core.rounding import round_to_levels
from gapsight.core.threads import in_threads
from gapsight.engine.cases import Picture
from gapsight.engine.evaluation import ChangeEvaluator
from gapsight.engine.images import ImageWriter
from gapsight.engine.records import Motion, Outcome


@dataclass(frozen=True)
class Verified:
    path: str | None
    """None if it held, and was not to be kept."""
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
    evaluator: ChangeEvaluator,
    points: Mapping[int, Tensor],
    writer: ImageWriter | None,
    kind: str = "",
    *,
    gaps_only: bool = False,
) -> dict[int, Verified]:
    """Verify a point for each of some rows of `evaluator`.

    `gaps_only` saves no image that held. Without a `writer`, none is saved.
    """
    change, oracle, verified = evaluator.change, evaluator.oracle, {}
    pictures = [_as_stored(made) for made in evaluator.pictures(points.items())]
    outputs = oracle.outputs_of(pictures)
    outcomes = oracle.outcomes(pictures, outputs)
    paths: list[str | None] = [None] * len(pictures)

    def stored(at: int) -> Tensor | None:
        """The file has the last word. If it holds the very values judged, that word is known."""
        assert writer is not None
        made = pictures[at]
        paths[at] = file = writer.save(kind, made.case.stem, made.image, made.case.sample.levels)
        return None if torch.equal(read := writer.read(file), made.image) else read

    broken = [bool(one and one.margin < 0) for one in outcomes]
    kept = [at for at, gap in enumerate(broken) if writer and (gap or not gaps_only)]
    size = max((one.image.numel() for one in pictures), default=0)
    for at, read in zip(kept, in_threads(stored, kept, size), strict=True):
        if read is not None:
            pictures[at] = replace(pictures[at], image=read)
            (outputs[at],) = oracle.outputs_of([pictures[at]])
            (outcomes[at],) = oracle.outcomes([pictures[at]], [outputs[at]])
    for row, path, picture, output, outcome in zip(
        points, paths, pictures, outputs, outcomes, strict=True
    ):
        params = evaluator.spaces[row].unpack(points[row][None].cpu())
        values = {name: value[0] for name, value in params.items()}
        told = change.describe(values), change.parameters(values)
        within = _within_bounds(evaluator, picture)
        verified[row] = Verified(path, points[row], picture, output, outcome, within, *told)
    return verified


def _as_stored(picture: Picture) -> Picture:
    """A GPU's division gives the same level other last bits than reading a file does."""
    if picture.image.device.type == "cpu":
        return picture
    return replace(picture, image=round_to_levels(picture.image.cpu(), picture.case.sample.levels))


def _within_bounds(evaluator: ChangeEvaluator, picture: Picture) -> bool:
    original, region = picture.case.sample.image, picture.case.region
    spilled = region is not None and bool(((picture.image != original) & (region == 0)).any())
    return not spilled and evaluator.change.permits(original, picture.image)
