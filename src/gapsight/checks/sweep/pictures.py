"""Small pictures for the report: one image at each level, and what is lost first."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gapsight.changes.planes import resized, scaled
from gapsight.checks.base import Context, Job, Workspace
from gapsight.checks.sweep.design import Design
from gapsight.core.fingerprint import fingerprint
from gapsight.core.record import Record
from gapsight.core.sample import Box, Sample
from gapsight.data import Data
from gapsight.data.png import write_png
from gapsight.data.subset import Subset

_SIDE = 280
_OUTLINE = (1.0, 0.84, 0.0)
_AROUND, _LEAST_AROUND = 0.8, 48


class Shot(Record):
    path: str
    sample: str
    change: str | None = None
    level: int = 0
    box: Box | None = None
    """An object to close in on, and to outline."""


@dataclass(frozen=True)
class _PictureJob(Job):
    title: str
    design: Design
    shots: tuple[Shot, ...]

    def fingerprint(self) -> str | None:
        return fingerprint("pictures of a sweep", self.design, self.shots)

    def __call__(self, work: Workspace) -> None:
        design, model = self.design, self.design.model_for(work.model)
        for sample in work.samples:
            source = design.source(work.model, sample)
            own = [shot for shot in self.shots if shot.sample == sample.id]
            for change in dict.fromkeys(shot.change for shot in own):
                shots = [shot for shot in own if shot.change == change]
                images = [source.sample.image] * len(shots)
                if change is not None:
                    shares = [shot.level / design.levels for shot in shots]
                    made = design.series[change].pictures(model, [source], 0, shares)
                    images = [picture.image for (picture,) in made]
                for shot, image in zip(shots, images, strict=True):
                    write_png(work.folder / shot.path, _small(image.cpu(), shot.box))


def take(
    shots: Sequence[Shot],
    design: Design,
    title: str,
    places: dict[str, int],
    data: Data,
    context: Context,
) -> None:
    """`places` has each sample's position among those that could be read."""
    side = context.model.preprocessing.input_side

    def row_of(sample: str) -> int | None:
        for row in range(places[sample], len(data)):
            (entry,) = data.read(range(row, row + 1), side)
            if isinstance(entry, Sample) and entry.id == sample:
                return row
        return None

    found = map(row_of, dict.fromkeys(shot.sample for shot in shots))
    if rows := sorted(row for row in found if row is not None):
        job = _PictureJob(f"{title}: pictures", design, tuple(shots))
        list(context.units(job, Subset(data, rows)))


def _small(image: Tensor, box: Box | None) -> Tensor:
    if box is None:
        size = image.shape[1], image.shape[2]
        return resized(image[None], scaled(size, min(1, _SIDE / max(size))))[0]
    edges, limits = torch.tensor(box).view(2, 2), torch.tensor(image.shape[:0:-1])
    around = max(_LEAST_AROUND, _AROUND * float((edges[1] - edges[0]).max()))
    start = (edges[0] - around).long().clamp(torch.zeros_like(limits), limits - 1)
    end = (edges[1] + around).long().clamp(start + 1, limits)
    part = image[:, start[1] : end[1], start[0] : end[0]].expand(3, -1, -1)
    zoom = _SIDE / max(part.shape[1:])
    part = resized(part[None], scaled((part.shape[1], part.shape[2]), zoom))[0]
    (left, top), (right, bottom) = ((edges - start) * zoom).long().clamp(min=2).tolist()
    outlined = part.clone()
    outlined[:, top - 2 : bottom + 2, left - 2 : right + 2] = torch.tensor(_OUTLINE).view(3, 1, 1)
    inside = slice(top, min(bottom, part.shape[1] - 2)), slice(left, min(right, part.shape[2] - 2))
    outlined[:, inside[0], inside[1]] = part[:, inside[0], inside[1]]
    return outlined
