"""The units of a shortcuts check. What a job learnt from data is a field, and so in its key."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from gapsight.checks.base import Context, Job, Workspace
from gapsight.core.errors import InputError
from gapsight.core.fingerprint import fingerprint
from gapsight.core.sample import Sample, Unreadable
from gapsight.core.streams import derive_seed
from gapsight.cues.base import Candidate, Family, Photo
from gapsight.cues.capture import find_captures
from gapsight.cues.measures import detail_of, thumbnail, tone_of
from gapsight.cues.overlays import coarse_edges, find_marks
from gapsight.cues.parts import find_parts
from gapsight.cues.probes import probes
from gapsight.cues.stored import loaded, stored
from gapsight.data.subset import Subset
from gapsight.engine import predict

Step = Literal["put_in", "control_of_adding", "take_out", "control_of_removing", "hidden"]
"""The methods of a candidate that edit a photo."""

_VALUES, _CANDIDATES = "values.safetensors", "candidates.json"
_ONE_BLOCK = 10**6


class _Numbered(Subset):
    """Its samples have their row for a stem, as a job does not see the unreadable ones."""

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        pairs = zip(rows, super().read(rows, input_side), strict=True)
        return [
            replace(one, stem=str(self._rows[row])) if isinstance(one, Sample) else one
            for row, one in pairs
        ]

    def fingerprint(self, rows: range) -> str | None:
        read = super().fingerprint(rows)
        return read and fingerprint(read, [self._rows[row] for row in rows])


@dataclass(frozen=True)
class PhotoJob(Job):
    title: str
    seed: int

    def fingerprint(self) -> str | None:
        return fingerprint(type(self).__name__, *vars(self).values())

    def units(self, context: Context, rows: Sequence[int]) -> Iterator[Path]:
        return context.units(self, _Numbered(context.data, rows)) if rows else iter(())

    def photos(self, work: Workspace) -> dict[int, Photo]:
        frame = work.model.preprocessing.frame
        return {
            int(one.stem): Photo(one, frame(one.size), derive_seed(self.seed, one.id))
            for one in work.samples
        }


class _Measuring(PhotoJob):
    """Gives numbers for each photo."""

    @abstractmethod
    def measure(self, photos: Sequence[Photo], work: Workspace) -> Tensor: ...

    def __call__(self, work: Workspace) -> None:
        photos = self.photos(work)
        values = self.measure(list(photos.values()), work).cpu().contiguous()
        save_file({"rows": torch.tensor(list(photos)), "values": values}, work.folder / _VALUES)

    def values(self, context: Context, rows: Sequence[int]) -> Iterator[tuple[int, Tensor]]:
        for unit in self.units(context, rows):
            saved = load_file(unit / _VALUES)
            yield from zip(saved["rows"].tolist(), saved["values"].clone(), strict=True)


@dataclass(frozen=True)
class Predict(_Measuring):
    """The model's logits for each photo, after each of the edits: (edits, classes)."""

    edits: tuple[tuple[Candidate, Step], ...] = ()
    """Without any, the photo as it is."""

    def measure(self, photos: Sequence[Photo], work: Workspace) -> Tensor:
        levels, columns = [photo.sample.levels for photo in photos], []
        for done, images in enumerate(self._images(photos), 1):
            columns.append(torch.stack(predict(work.model, images, levels, work.batch_size)))
            work.on_progress(done / max(1, len(self.edits)))
        logits = torch.stack(columns, dim=1).float()
        if not (finite := logits.isfinite().flatten(1).all(1)).all():
            name = photos[int(finite.int().argmin())].sample.id + (", edited" if self.edits else "")
            raise InputError(f"{work.model.name} gives NaN or infinite scores for {name}. Mend it.")
        return logits

    def _images(self, photos: Sequence[Photo]) -> Iterator[list[Tensor]]:
        if not self.edits:
            yield [photo.image for photo in photos]
        for candidate, step in self.edits:
            candidate.refresh()
            yield [getattr(candidate, step)(photo) for photo in photos]


@dataclass(frozen=True)
class Score(_Measuring):
    """How clearly each photo shows each candidate."""

    candidates: tuple[Candidate, ...]

    def measure(self, photos: Sequence[Photo], work: Workspace) -> Tensor:
        scores = [[one.score(photo) for one in self.candidates] for photo in photos]
        return torch.tensor(scores, dtype=torch.float64)


class Survey(_Measuring):
    """Each photo's measures of capture, and then its edges."""

    def measure(self, photos: Sequence[Photo], work: Workspace) -> Tensor:
        return torch.stack(
            [
                torch.cat([tone_of(thumbnail(p)[None])[0], detail_of(p, p.image), coarse_edges(p)])
                for p in photos
            ]
        ).half()


@dataclass(frozen=True)
class Suggest(PhotoJob):
    """Finds one family's candidates for one class. It needs all of its few photos at once."""

    family: Family
    place: str
    """Where the candidates' files go, in the run's folder."""
    class_name: str = ""
    own: tuple[int, ...] = ()
    one_rival: bool = False
    known: tuple[Candidate, ...] = ()
    known_of_others: tuple[Candidate, ...] = ()

    batches_per_block = _ONE_BLOCK

    def __call__(self, work: Workspace) -> None:
        photos = self.photos(work)
        own = [photo for row, photo in photos.items() if row in self.own]
        others = [photo for row, photo in photos.items() if row not in self.own]
        folder = work.folder.absolute()
        found = [stored(one, folder) for one in self._found(own, others, folder / self.place)]
        (folder / _CANDIDATES).write_text(json.dumps(found))

    def _found(self, own: list[Photo], others: list[Photo], folder: Path) -> Sequence[Candidate]:
        if self.family == "probe":
            return probes(folder)
        if min(len(own), len(others)) < 2:  # The rest were unreadable, which the result says.
            return []
        if self.family == "overlay":
            return find_marks(own, others, folder)
        if self.family == "capture":
            return find_captures(own, others, self.one_rival)
        for candidate in (*self.known, *self.known_of_others):
            candidate.refresh()
        return find_parts(own, others, self.class_name, self.known, self.known_of_others, folder)

    def candidates(self, context: Context, rows: Sequence[int]) -> list[Candidate]:
        files = [unit / _CANDIDATES for unit in self.units(context, rows)]
        return [
            loaded(one, context.folder) for file in files for one in json.loads(file.read_bytes())
        ]
