"""A cue that may be a shortcut: how to see it in a photo, put it in and take it out."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gapsight.changes import Change
from gapsight.core.sample import Box, Sample
from gapsight.core.scene import Scene
from gapsight.core.spec import Spec
from gapsight.core.streams import stream
from gapsight.regions import Region

Family = Literal["overlay", "capture", "part", "probe"]


@dataclass(frozen=True)
class Photo:
    """A sample, the part of it that the model's input spans, and the seed of its edits."""

    sample: Sample
    frame: Box
    seed: int = 0

    @property
    def image(self) -> Tensor:
        return self.sample.image

    def in_view(self, planes: Tensor) -> Tensor:
        """(..., H, W) planes of the photo's size, cut to what the model sees."""
        left, top, right, bottom = (max(0, round(edge)) for edge in self.frame)
        return planes[..., top:bottom, left:right]


class Edit(Spec):
    """A change in a region, as an invariance check states it."""

    change: Change
    region: Region | None = None

    def of(self, photo: Photo, image: Tensor | None = None) -> Tensor:
        """The photo, or `image` in its place, with the change at its full amount."""
        regions = None if self.region is None else [self.region.mask(photo.sample)]
        scene = Scene.of([photo.sample], [photo.seed], regions, frame=photo.frame)
        if image is not None:
            scene = scene.with_images(image[None])
        space = self.change.space(scene)
        bounds = space.bounds(1, scene.images.device)
        lower, upper, rest = bounds.lower, bounds.upper, bounds.unchanged
        full = upper.where(upper - rest >= rest - lower, lower)
        drawn = lower.lerp(upper, torch.rand(lower.shape, generator=stream(photo.seed, "edit")))
        manner = torch.tensor([one.idle for one in space.per_number()])
        return self.change.apply(scene, space.unpack(drawn.where(manner, full))).images[0]


class Candidate(Spec):
    """Paths in it are relative to the run's folder when it is stored."""

    family: Family
    slug: str
    """Names it among the cues of its class, alike in every run."""
    subject: str
    """It as the subject of a sentence: `A mark at the top left`."""
    adding: Edit
    removing: Edit | None = None
    """None where what the cue destroyed cannot be brought back."""
    threshold: float = 0
    """A photo carries the cue if its `score` is above this."""

    adding_control: ClassVar[str]
    removing_control: ClassVar[str]

    @abstractmethod
    def score(self, photo: Photo) -> float:
        """How clearly the photo shows the cue."""

    @abstractmethod
    def control_of_adding(self, photo: Photo) -> Tensor:
        """An edit as large as putting the cue in, which does not bring the cue."""

    @abstractmethod
    def control_of_removing(self, photo: Photo) -> Tensor:
        """An edit as large as taking the cue out, which leaves the cue."""

    def carried_by(self, photo: Photo) -> bool:
        return self.score(photo) > self.threshold

    def put_in(self, photo: Photo) -> Tensor:
        return self.adding.of(photo)

    def take_out(self, photo: Photo) -> Tensor:
        assert self.removing is not None
        return self.removing.of(photo)

    def hidden(self, photo: Photo) -> Tensor:
        """The photo, so that nobody could tell whether it had the cue."""
        return self.take_out(photo)

    def footprint(self, photo: Photo) -> Tensor | None:
        """(H, W): where the cue is, unless it is all over the photo."""
        return None

    def control_name(self, adding: bool) -> str:
        return self.adding_control if adding else self.removing_control

    def refresh(self) -> None:
        """Read its files afresh: an earlier run may have had others at the same paths."""
        self.adding.change.check()


def box_of(mask: Tensor) -> Box | None:
    """The box around an (H, W) mask, in shares of its sides."""
    if not mask.any():
        return None
    rows, columns = ((mask > 0).any(axis).nonzero()[:, 0].tolist() for axis in (1, 0))
    height, width = mask.shape
    edges = columns[0] / width, rows[0] / height, (columns[-1] + 1) / width, (rows[-1] + 1) / height
    left, top, right, bottom = (round(edge, 3) for edge in edges)
    return left, top, right, bottom


def write_cut_out(file: Path, colours: Tensor, opacity: Tensor) -> None:
    """Save (C, H, W) colours and their (H, W) opacity as a PNG file."""
    planes = torch.cat([colours.expand(3, -1, -1) * (opacity > 0), opacity[None]])
    pixels = (planes.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).numpy()
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, compress_level=1)
