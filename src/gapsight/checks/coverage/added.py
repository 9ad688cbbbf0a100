"""The images that another check made, and their harmless control, as data sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from gapsight.changes import Change, Pixels
from gapsight.checks.invariance.findings import Findings
from gapsight.core.fingerprint import fingerprint
from gapsight.core.hashing import digest, digest_path
from gapsight.core.rounding import round_to_levels
from gapsight.core.sample import Box, Label, Sample, Unreadable
from gapsight.core.scene import Scene
from gapsight.core.streams import derive_seed, stream
from gapsight.data import Data
from gapsight.data.png import read_png


@dataclass(frozen=True)
class Made:
    """One sample's worst image, and how it came about."""

    image: Path
    region: Path | None
    frame: Box | None
    change: Change


def worst_images(findings: Findings, changes: Sequence[Change], folder: Path) -> dict[str, Made]:
    """By sample. Of a sample's several objects, the one that came nearest to breaking counts."""
    stated = [change.stated() for change in changes]
    made = {}
    for finding in reversed(findings.ordered_by(lambda brief: 0)):
        if finding.image:
            change = changes[stated.index(finding.change) if len(changes) > 1 else 0]
            region = folder / finding.region if finding.region else None
            made[finding.sample] = Made(folder / finding.image, region, finding.frame, change)
    return made


class MadeImages(Data):
    """The samples of `data`, each with its worst image. One that has none stays as it is."""

    def __init__(self, data: Data, made: dict[str, Made]) -> None:
        self.name, self.data, self.made = data.name, data, made
        self.content: str | None = digest({name: digest_path(m.image) for name, m in made.items()})

    def __len__(self) -> int:
        return len(self.data)

    def distinct_labels(self) -> Sequence[Label]:
        return self.data.distinct_labels()

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        return [
            replace(entry, image=self.image(entry, self.made[entry.id]))
            if isinstance(entry, Sample) and entry.id in self.made
            else entry
            for entry in self.data.read(rows, input_side)
        ]

    def fingerprint(self, rows: range) -> str | None:
        originals = self.data.fingerprint(rows)
        return originals and self.content and digest(originals, self.content)

    def image(self, sample: Sample, made: Made) -> Tensor:
        return read_png(made.image)


class ControlImages(MadeImages):
    """For each worst image, a random change of the same kind and size that no search chose."""

    def __init__(self, data: Data, made: dict[str, Made], seed: int) -> None:
        super().__init__(data, made)
        self.seed = seed
        changes = {id(one.change): one.change for one in made.values()}
        recipe = fingerprint(*changes.values(), [one.region for one in made.values()])
        self.content = recipe and digest(self.content, recipe, seed)

    def image(self, sample: Sample, made: Made) -> Tensor:
        worst, seed = read_png(made.image), derive_seed(self.seed, sample.id)
        original = round_to_levels(sample.image, sample.levels).expand_as(worst)
        region = None if made.region is None else read_png(made.region)[0]
        if not isinstance(made.change, Pixels):
            return _random_draw(made, replace(sample, image=original), region, seed)
        allowed = _framed(made.frame, sample.size) & (True if region is None else region > 0)
        return round_to_levels(shuffled(original, worst, allowed, seed), sample.levels)


def shuffled(original: Tensor, worst: Tensor, allowed: Tensor, seed: int) -> Tensor:
    """`original` with the differences of `worst`, at random `allowed` pixels, with random signs."""
    generator, sizes = stream(seed, "control"), (worst - original).abs()
    allowed = allowed | (sizes > 0).any(0)
    order = torch.randperm(int(allowed.sum()), generator=generator)
    sizes[:, allowed] = sizes[:, allowed][:, order]
    up = torch.rand(sizes.shape, generator=generator) < 0.5
    # Clipping would make the control smaller, so a step that does not fit goes where there is room.
    fits = sizes <= torch.where(up, 1 - original, original) + 1e-6
    up = torch.where(fits, up, original < 0.5)
    return (original + torch.where(up, sizes, -sizes)).clamp(0, 1)


def _framed(frame: Box | None, size: tuple[int, int]) -> Tensor:
    left, top, right, bottom = (max(0, round(edge)) for edge in frame or (0, 0, *size[::-1]))
    inside = torch.zeros(size, dtype=torch.bool)
    inside[top:bottom, left:right] = True
    return inside


def _random_draw(made: Made, sample: Sample, region: Tensor | None, seed: int) -> Tensor:
    scene = Scene.of([sample], [seed], None if region is None else [region], frame=made.frame)
    space = made.change.space(scene)
    shares = torch.rand(1, space.size, generator=stream(seed, "control"))
    point = space.bounds(1, scene.images.device).at(torch.tensor([0]), shares)
    with torch.no_grad():
        return made.change.apply(scene, space.unpack(point)).images[0]
