"""A photo with and without the cues that a suite states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gapsight.core.sample import Sample
from gapsight.core.streams import derive_seed
from gapsight.cues.base import Candidate, Edit, Family, Photo
from gapsight.models import Model
from gapsight.regions.base import MissingRegion


@dataclass(frozen=True)
class StatedCue:
    """A cue, with the edits that a suite's checks give for it."""

    id: str
    name: str
    toward: tuple[int, ...]
    toward_name: str
    candidate: Candidate
    adding: tuple[Edit, ...]
    removing: tuple[Edit, ...]
    """Either may be empty. Of several, each photo draws one."""
    takes: Callable[[Sample], bool]
    """Whether the suite lets a photo be edited."""
    families: tuple[Family, ...]
    """Those that its discovery examined."""


@dataclass(frozen=True)
class Version:
    image: Tensor
    has: tuple[bool, ...]
    """For each cue, whether the image shows it."""
    edited: bool


class Versions:
    """Of one photo. `keys` seed its edits."""

    def __init__(
        self, cues: Sequence[StatedCue], sample: Sample, model: Model, *keys: object
    ) -> None:
        self._cues = cues
        frame = model.preprocessing.frame(sample.size)
        self._photo = photo = Photo(sample, frame, derive_seed(*keys, sample.id))
        carried = tuple(cue.candidate.carried_by(photo) for cue in cues)
        self.original = Version(sample.image, carried, edited=False)

    def having(self, wanted: Mapping[int, bool]) -> Version:
        """With or without the cues at these positions, as far as the edits allow.

        A photo that is so already goes there and back. Every class then bears the traces of the
        edits, which would otherwise be a new cue.
        """
        image, has = self.original.image, list(self.original.has)
        for position, want in wanted.items():
            cue = self._cues[position]
            steps = [want] if has[position] != want else [not want, want]
            if cue.takes(self._photo.sample) and all(self._edits(cue, step) for step in steps):
                for step in steps:
                    edited = self._edited(cue, image, step)
                    if not torch.equal(edited, image):
                        image, has[position] = edited, step
        return Version(image, tuple(has), edited=image is not self.original.image)

    @staticmethod
    def _edits(cue: StatedCue, adding: bool) -> tuple[Edit, ...]:
        return cue.adding if adding else cue.removing

    def _edited(self, cue: StatedCue, image: Tensor, adding: bool) -> Tensor:
        edits, photo = self._edits(cue, adding), self._photo
        # Room for a part is found in the real photo, and the part itself where it is now.
        if not adding:
            photo = replace(photo, sample=replace(photo.sample, image=image))
        try:
            return edits[photo.seed % len(edits)].of(photo, image)
        except MissingRegion:
            return image
