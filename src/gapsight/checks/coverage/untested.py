"""What is not tested: the kinds of training photo that reach most of the cells the data leaves."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gapsight.checks.base import Context, Job, Workspace
from gapsight.checks.coverage.results import Example, Part, Untested
from gapsight.checks.coverage.scale import Tests
from gapsight.checks.recording import Training
from gapsight.core.errors import InputError
from gapsight.core.hashing import digest
from gapsight.coverage import Activations, CoverageState, Covered
from gapsight.coverage.activations import Array
from gapsight.coverage.greedy import by_added_cells, renumbered
from gapsight.data.png import write_png
from gapsight.data.subset import Subset
from gapsight.models import Model

_MOST_CRITERIA, _MOST_PARTS, _MOST_LABELS = 3, 4, 3
_PHOTOS, _SHORTLIST = 6, 12
_MOST_GROUPS, _MOST_GROUPED = 24, 4000
_GROWTH = 1.1


def untested(
    state: CoverageState,
    training: Training,
    tests: Tests,
    folder: str,
    context: Context,
    random: np.random.Generator,
) -> tuple[Untested, ...]:
    """For the criteria that fail, or else for the one that shows it best.

    The photos are saved below `folder`, which is relative to the run's.
    """
    finder = _Finder(training, tests, folder, context.model, random)
    found = tuple(finder.under(state[number], number) for number in _worth_showing(state))
    shown = {photo.sample for one in found for part in one.parts for photo in part.photos}
    if rows := [photo.row for photo in training.photos if photo.sample in shown]:
        job = _PhotoJob(folder, tuple(sorted(shown)))
        list(context.units(job, Subset(training.data, rows)))
    return found


def _worth_showing(state: CoverageState) -> list[int]:
    short = [
        k for k, covered in enumerate(state) if covered.value < (covered.criterion.minimum or 0)
    ]
    # A neuron that never fires tells more of what is missing than a hole in a neuron's range.
    clarity = [(c.measures_novelty, c.cells_per_neuron != 1) for c in state.criteria]
    ordered = sorted(short or range(len(clarity)), key=clarity.__getitem__)
    return ordered[: _MOST_CRITERIA if short else 1]


class _Finder:
    """Sorts the training photos into groups that look alike to the model, and tries each group."""

    def __init__(
        self,
        training: Training,
        tests: Tests,
        folder: str,
        model: Model,
        random: np.random.Generator,
    ) -> None:
        from sklearn.cluster import KMeans

        self._training, self._tests, self._folder, self._model = training, tests, folder, model
        self._rows = random.permutation(len(training.kept))[:_MOST_GROUPED]
        layer = training.kept.layout.traced()
        traces = training.kept.of_layer(layer)[self._rows].astype(np.float64)
        centre = traces.mean(0)

        def directions(values: Array) -> Array:
            centred = values - centre
            unit: Array = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-30)
            return unit

        distinct = len(np.unique(directions(traces).round(6), axis=0))
        count = min(_MOST_GROUPS, round(math.sqrt(len(traces) / 2)), distinct)
        means = KMeans(count, n_init=3, random_state=0).fit(directions(traces))
        self._groups: Array = means.labels_
        self._tested = Counter[int]()
        for block in tests():
            self._tested.update(means.predict(directions(block.of_layer(layer))).tolist())

    def under(self, covered: Covered, number: int) -> Untested:
        criterion, rows = covered.criterion, self._rows
        if criterion.measures_novelty:
            # No image is new to a profile that holds it, so half of them are held out.
            rows = rows[: len(rows) // 2]
            covered = Covered(criterion, self._training.profile(without=rows))
            for block in self._tests():
                covered.update(block)
        photos = self._training.kept[rows]
        found = Untested(score=number, tried=len(rows), parts=self._parts(covered, photos))
        if criterion.measures_novelty:
            return found
        return found.model_copy(update=_growth(covered.copy(), photos))

    def _parts(self, covered: Covered, photos: Activations) -> tuple[Part, ...]:
        """Again and again, the group whose best few photos add most. So its size plays no part."""
        gains = np.concatenate([covered.gain(part) for part in photos.in_parts()])
        best_first = np.argsort(-gains, kind="stable")
        shortlists = {
            group: best_first[self._groups[best_first] == group][:_SHORTLIST]
            for group in np.unique(self._groups[: len(photos)]).tolist()
        }
        listed = np.concatenate(list(shortlists.values()))
        distinct, numbers = renumbered(
            [
                own
                for part in photos[listed].in_parts()
                for own in covered.cells(part, only_new=True)
            ]
        )
        cells, taken = dict(zip(listed, numbers, strict=True)), np.zeros(len(distinct), bool)
        parts: list[Part] = []
        while shortlists and len(parts) < _MOST_PARTS:
            picks = {
                group: by_added_cells([cells[at][~taken[cells[at]]] for at in shortlist])
                for group, shortlist in shortlists.items()
            }
            group = max(picks, key=lambda group: sum(picks[group][1][:_PHOTOS]))
            order, added = (column[:_PHOTOS] for column in picks[group])
            if not order:
                break
            chosen, before = shortlists.pop(group)[order], taken.copy()
            taken[np.concatenate([cells[at] for at in chosen])] = True
            parts.append(self._part(group, chosen, added, covered, distinct[taken & ~before]))
        return tuple(parts)

    def _part(
        self, group: int, chosen: Array, added: Sequence[int], covered: Covered, cells: Array
    ) -> Part:
        members = np.flatnonzero(self._groups == group)
        names = Counter(filter(None, map(self._name, members.tolist())))
        layer = None
        if width := covered.criterion.cells_per_neuron:
            counts = np.histogram(cells // width, covered.layout.edges)[0]
            layer = covered.layout.layers[int(counts.argmax())].name
        return Part(
            cells=len(cells),
            layer=layer,
            labels=dict(names.most_common(_MOST_LABELS)),
            training=len(members),
            grouped=len(self._groups),
            tests=self._tested[group],
            photos=tuple(map(self._example, chosen.tolist(), added)),
        )

    def _example(self, at: int, cells: int) -> Example:
        sample = self._training.photos[self._rows[at]].sample
        image = _path(self._folder, sample)
        return Example(sample=sample, label=self._name(at), cells=cells, image=image)

    def _name(self, at: int) -> str | None:
        """A photo's label as people know it, or else the model's answer."""
        row, model = self._rows[at], self._model
        label, answer = self._training.photos[row].label, int(self._training.kept.answers[row])
        if label is None:
            return None if answer < 0 else model.labels.name(answer)
        with suppress(InputError):
            if model.task == "classification":
                return model.labels.describe(label)
        return str(label)


def _growth(covered: Covered, photos: Activations) -> dict[str, object]:
    """Add training photos at random: how many meet the minimum, and what all of them reach."""
    minimum, needed, added = covered.criterion.minimum or 0, None, 0
    short = covered.value < minimum
    while added < len(photos):
        counting = short and needed is None
        more = min(len(photos), math.ceil((added or 0.5) * _GROWTH)) if counting else len(photos)
        covered.update(photos[added:more])
        added = more
        if counting and covered.value >= minimum:
            needed = added
    return {"needed": needed, "with_all": covered.value}


def _path(folder: str, sample: str) -> str:
    return f"{folder}/untested/{digest(sample)[:16]}.png"


@dataclass(frozen=True)
class _PhotoJob(Job):
    folder: str
    samples: tuple[str, ...]
    title: str = "Photos of what is not tested"

    def fingerprint(self) -> str:
        return digest(type(self).__name__, self.folder, self.samples)

    def __call__(self, work: Workspace) -> None:
        for sample in work.samples:
            write_png(work.folder / _path(self.folder, sample.id), sample.image, sample.levels)
