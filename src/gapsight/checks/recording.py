"""The units behind any use of coverage: a block's profile, or its neuron values."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gapsight.checks.base import Context, Job, Workspace
from gapsight.core.errors import InputError
from gapsight.core.hashing import digest
from gapsight.core.sample import Label, Sample, Unreadable
from gapsight.coverage import Activations, CoverageState, Criterion, Profile, Recorder
from gapsight.coverage.activations import Array
from gapsight.coverage.layout import Layout
from gapsight.coverage.storage import reading_arrays, write_arrays
from gapsight.coverage.surprise import traced_layers
from gapsight.data import Data

_PROFILE, _VALUES = "coverage.safetensors", "values.safetensors"
_UNUSABLE = "unusable"
_ACTIVATIONS = "activations"

MOST_VALUES = 2**26
"""Of the training images, in memory: as many for whole images, and as many for traces."""
_MOST_KEPT = 2**15


class Photo(NamedTuple):
    """A training image whose neuron values were kept."""

    row: int
    sample: str
    label: Label | None


@dataclass(frozen=True)
class _LayerJob(Job):
    title: str
    layout: Layout

    def fingerprint(self) -> str:
        settings = {k: v for k, v in vars(self).items() if k not in ("title", "layout")}
        neurons = self.layout.model_dump(include={"layers", "weights", "classes"})
        return digest(type(self).__name__, neurons, settings)

    def _batches(self, work: Workspace) -> Iterator[tuple[Sequence[Sample], Activations]]:
        recorder, count = Recorder(work.model, self.layout), len(work.samples)
        for first in range(0, count, work.batch_size):
            samples = work.samples[first : first + work.batch_size]
            yield samples, recorder.read(samples)
            work.on_progress(min(1, (first + work.batch_size) / count))

    def _write(self, folder: Path, parts: Sequence[Activations], samples: Sequence[Any]) -> None:
        arrays = Activations.join(parts).arrays()
        write_arrays(folder / _VALUES, _ACTIVATIONS, arrays, samples=samples)

    def _read(self, unit: Path) -> tuple[list[Any], Activations]:
        with reading_arrays(unit / _VALUES, _ACTIVATIONS) as (arrays, facts):
            return facts["samples"], Activations(self.layout, **arrays)


class RecordJob(_LayerJob):
    """Keeps values and not cells: they are smaller than KMNC's table, and serve any criterion."""

    batches_per_block = 4

    def __call__(self, work: Workspace) -> None:
        parts = [activations for _, activations in self._batches(work)]
        self._write(work.folder, parts, [(one.id, _label(one)) for one in work.samples])

    def read(self, unit: Path) -> tuple[list[str], Activations]:
        """The samples' ids, and their activations."""
        samples, activations = self._read(unit)
        return [sample for sample, _ in samples], activations


@dataclass(frozen=True)
class Tests:
    """The finished units of a `RecordJob`, read anew each time to save memory."""

    job: RecordJob
    units: Sequence[Path]
    count: int

    def blocks(self) -> Iterator[tuple[list[Label | None], Activations]]:
        for samples, activations in map(self.job._read, self.units):
            yield [label for _, label in samples], activations

    def draw(
        self, most: int, random: np.random.Generator
    ) -> tuple[list[Label | None], Activations]:
        """The labels and activations of so many at random, or of all."""
        drawn, labels, parts = random.permutation(self.count) < most, list[Label | None](), []
        for own, block in self.blocks():
            here, drawn = drawn[: len(own)], drawn[len(own) :]
            labels += compress(own, here)
            parts.append(block[here])
        return labels, Activations.join(parts)


@dataclass(frozen=True)
class ProfileJob(_LayerJob):
    """Keeps the values of a share of the images, drawn by their ids, and profiles the others."""

    kept_share: float = 0
    traced: tuple[str, ...] = ()
    traced_share: float = 1

    batches_per_block = 8

    def __call__(self, work: Workspace) -> None:
        rest, traces = Profile(self.layout), Profile(self.layout, traces=self.traced).traces
        parts, photos = [], []
        for samples, activations in self._batches(work):
            if not activations.finite.all():
                (work.folder / _UNUSABLE).touch()
                return
            lots = np.array([int(digest(sample.id)[:8], 16) / 16**8 for sample in samples])
            kept = lots < self.kept_share
            rest.update(activations[~kept])
            traces.add(activations[~kept & (lots < self.traced_share)])
            parts.append(activations[kept])
            photos += [Photo(int(s.stem), s.id, _label(s)) for s in compress(samples, kept)]
        rest.traces = traces
        rest.save(work.folder / _PROFILE)
        self._write(work.folder, parts, photos)

    def read(self, unit: Path) -> tuple[Profile, list[Photo], Activations] | None:
        """None if an activation was no number."""
        if (unit / _UNUSABLE).exists():
            return None
        photos, kept = self._read(unit)
        return Profile.load(unit / _PROFILE, self.layout), [Photo(*one) for one in photos], kept


def _label(sample: Sample) -> Label | None:
    """Its own, or that of its most frequent object."""
    objects = Counter(one.label for one in sample.objects)
    label = max(objects, key=objects.__getitem__, default=None)
    return label if sample.label is None else sample.label


class _Numbered(Data):
    """Each sample's stem is its row, by which a kept image is found again."""

    def __init__(self, data: Data) -> None:
        self.name, self._data = data.name, data

    def __len__(self) -> int:
        return len(self._data)

    def distinct_labels(self) -> Sequence[Label]:
        return self._data.distinct_labels()

    def read(self, rows: range, input_side: int | None = None) -> list[Sample | Unreadable]:
        return [
            replace(entry, stem=str(row)) if isinstance(entry, Sample) else entry
            for row, entry in zip(rows, self._data.read(rows, input_side), strict=True)
        ]

    def fingerprint(self, rows: range) -> str | None:
        content = self._data.fingerprint(rows)
        return content and digest(content, rows.start)


@dataclass(frozen=True)
class Training:
    """The training images: some with all their values, and the rest as a profile."""

    data: Data
    photos: Sequence[Photo]
    kept: Activations
    rest: Profile

    def profile(self, without: Array | None = None) -> Profile:
        """Of all of them, or of all but these positions in `kept`."""
        profile = Profile(self.rest.layout, traces=self.rest.traces.layers).merge(self.rest)
        others = self.kept
        if without is not None:
            others = others[np.delete(np.arange(len(others)), without)]
        for part in others.in_parts():
            profile.update(part)
        return profile


def most_kept(layout: Layout) -> int:
    return min(_MOST_KEPT, MOST_VALUES // layout.neurons)


def read_training(
    data: Data,
    layout: Layout,
    criteria: Sequence[Criterion],
    title: str,
    context: Context,
    *,
    keep: int = 0,
) -> Training:
    """One pass over `data`, which keeps the values of about `keep` images at most."""
    traced, kept_share = traced_layers(criteria, layout), _share(keep, len(data))
    job = ProfileJob(f"{title}: profile", layout, kept_share)
    if traced and kept_share < 1:
        width = sum(layer.width for layer in layout.layers if layer.name in traced)
        job = replace(job, traced=traced, traced_share=_share(MOST_VALUES // width, len(data)))
    rest, photos, parts = Profile(layout, traces=traced), [], []
    for unit in context.units(job, _Numbered(data)):
        if (found := job.read(unit)) is None:
            raise UnusableProfile("The profile's images give NaN or infinite activations.")
        if found[0].inputs:
            rest.merge(found[0])
        photos += found[1]
        parts.append(found[2])
    if not parts:
        raise UnusableProfile("No image of the profile could be used.")
    return Training(data, photos, Activations.join(parts), rest)


class UnusableProfile(InputError):
    """The training images give no profile."""


def _share(wanted: int, count: int) -> float:
    """A power of a half, so that a few more images leave the finished units as they are."""
    return min(1, 2.0 ** math.floor(math.log2(wanted / max(count, 1)))) if wanted else 0


def profile_of(
    training: Profile | Data,
    layout: Layout,
    title: str,
    context: Context,
    criteria: Sequence[Criterion] = (),
) -> Profile:
    """For work that cannot go on without a profile, so that one it cannot make is refused."""
    if isinstance(training, Profile):
        return training
    try:
        return read_training(training, layout, criteria, title, context).profile()
    except UnusableProfile as error:
        raise InputError(f"{training.name}: {error} Mend the images or the model.") from None


def covered_by(
    data: Data, criteria: Sequence[Criterion], profile: Profile, title: str, context: Context
) -> CoverageState:
    job = RecordJob(f"{title}: the data", profile.layout)
    state = CoverageState(profile.layout, criteria, profile)
    for unit in context.units(job, data):
        activations = job.read(unit)[1]
        state.update(activations[activations.finite])
    return state
