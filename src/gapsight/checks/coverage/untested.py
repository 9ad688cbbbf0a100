"""What is not tested: the kinds of training photo that reach most of the cells the data leaves."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gapsight.checks.base import Context, Job, Workspace
from gapsight.checks.coverage.groups import Group, clusters, rare_labels
from gapsight.checks.coverage.results import Example, Part, Untested
from gapsight.checks.recording import Tests, Training
from gapsight.core.errors import InputError
from gapsight.core.hashing import digest
from gapsight.core.sample import Label
from gapsight.coverage import Activations, CoverageState, Covered
from gapsight.coverage.activations import Array
from gapsight.coverage.greedy import by_added_cells, renumbered
from gapsight.data.png import write_png
from gapsight.data.subset import Subset
from gapsight.models import Model

_MOST_CRITERIA, _MOST_PARTS, _MOST_LABELS = 3, 4, 3
_PHOTOS, _SHORTLIST = 6, 12
_MOST_RARE_LABELS, _MOST_GROUPED = 24, 4000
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
    """Sorts the training photos into kinds, and tries each kind on the uncovered cells."""

    def __init__(
        self,
        training: Training,
        tests: Tests,
        folder: str,
        model: Model,
        random: np.random.Generator,
    ) -> None:
        self._training, self._tests, self._folder, self._model = training, tests, folder, model
        self._rows = random.permutation(len(training.kept))[:_MOST_GROUPED]
        kept, (labels, tested) = training.kept[self._rows], tests.draw(_MOST_GROUPED, random)
        own = [training.photos[row].label for row in self._rows]
        if None in own or None in labels:
            # Both sides must be named in the same way, or their shares would not compare.
            own, labels = ([a for a in one.answers.tolist() if a >= 0] for one in (kept, tested))
        self._names = [self._spelt(label) for label in own]
        labelled = rare_labels(self._names, [self._spelt(label) for label in labels])
        self._groups = [*labelled[:_MOST_RARE_LABELS], *clusters(kept, tested)]
        self._rare_labels, self._tested = [group.label for group in labelled], len(tested)

    def under(self, covered: Covered, number: int) -> Untested:
        criterion, rows = covered.criterion, self._rows
        if criterion.measures_novelty:
            # No image is new to a profile that holds it, so half of them are held out.
            rows = rows[: len(rows) // 2]
            covered = Covered(criterion, self._training.profile(without=rows))
            for _, block in self._tests.blocks():
                covered.update(block)
        photos = self._training.kept[rows]
        parts = self._parts(covered, photos)
        shown = {part.label for part in parts}
        found = Untested(
            score=number,
            tried=len(rows),
            grouped=len(self._rows),
            tested=self._tested,
            parts=parts,
            also_rare=tuple(x for x in self._rare_labels if x is not None and x not in shown),
        )
        if criterion.measures_novelty:
            return found
        return found.model_copy(update=_growth(covered.copy(), photos))

    def _parts(self, covered: Covered, photos: Activations) -> tuple[Part, ...]:
        """Again and again, the group whose best few photos add most.

        Odd photos of a well-tested kind add as many cells as a kind that is missing. So if the
        tests lack any kind, only such groups are tried.
        """
        gains = np.concatenate([covered.gain(part) for part in photos.in_parts()])
        best_first = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)]
        shortlists = {
            group: shortlist
            for group in self._groups
            if len(shortlist := best_first[np.isin(best_first, group.members)][:_SHORTLIST])
        }
        shortlists = {group: own for group, own in shortlists.items() if group.rare} or shortlists
        if not shortlists:
            return ()
        listed = np.unique(np.concatenate(list(shortlists.values())))
        blocks = (covered.cells(part, only_new=True) for part in photos[listed].in_parts())
        distinct, numbers = renumbered([own for block in blocks for own in block])
        cells, taken = dict(zip(listed, numbers, strict=True)), np.zeros(len(distinct), bool)
        parts, told = list[Part](), np.zeros(len(self._rows), bool)
        while len(parts) < _MOST_PARTS:
            picks = {
                group: by_added_cells([cells[at][~taken[cells[at]]] for at in shortlist])
                for group, shortlist in shortlists.items()
                if told[group.members].mean() < 0.5
            }
            # A label is easier to act on than a cluster.
            worth = {g: (bool(g.label), sum(p[1][:_PHOTOS])) for g, p in picks.items() if p[0]}
            if not worth:
                break
            group, before = max(worth, key=worth.__getitem__), taken.copy()
            order, added = (column[:_PHOTOS] for column in picks[group])
            chosen = shortlists[group][order]
            taken[np.concatenate([cells[at] for at in chosen])] = told[group.members] = True
            parts.append(self._part(group, chosen, added, covered, distinct[taken & ~before]))
        return tuple(parts)

    def _part(
        self, group: Group, chosen: Array, added: Sequence[int], covered: Covered, cells: Array
    ) -> Part:
        names = Counter(self._names[at] for at in group.members if self._names)
        layer = None
        if width := covered.criterion.cells_per_neuron:
            counts = np.histogram(cells // width, covered.layout.edges)[0]
            layer = covered.layout.layers[int(counts.argmax())].name
        return Part(
            cells=len(cells),
            layer=layer,
            label=group.label,
            labels=dict(names.most_common(_MOST_LABELS)),
            training=len(group.members),
            tests=group.tests,
            rare=group.rare,
            photos=tuple(map(self._example, chosen.tolist(), added)),
        )

    def _example(self, at: int, cells: int) -> Example:
        sample = self._training.photos[self._rows[at]].sample
        image = _path(self._folder, sample)
        label = self._names[at] if self._names else None
        return Example(sample=sample, label=label, cells=cells, image=image)

    def _spelt(self, label: Label | None) -> str:
        """As people know it, and alike however a data set writes it."""
        with suppress(InputError):
            if label is not None and self._model.task == "classification":
                return self._model.labels.describe(label)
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
