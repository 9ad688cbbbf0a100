"""What the model got right on each image at one level. Every score follows from these counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array

from gapsight.checks.sweep.average_precision import (
    AREAS,
    OVERLAPS,
    Ranking,
    coco_scores,
    weighted_scores,
)
from gapsight.coverage.storage import reading_arrays, write_arrays
from gapsight.data.reduction import Array

Counted = Literal["labels", "answers", "embeddings", "objects", "pixels"]
METRICS: dict[Counted, tuple[str, ...]] = {
    "labels": ("accuracy", "recall", "precision"),
    "answers": ("agreement",),
    "embeddings": ("agreement", "similarity"),
    "objects": ("map", "map50", "mar", "recall", "precision"),
    "pixels": ("miou", "accuracy", "recall", "precision"),
}
"""The scores for each kind of thing that is counted, the main one first."""
SIZES = ("all", "small", "medium", "large")

# The columns that both tables begin with, and then those of each.
IMAGE, CLASS, DRAW = range(3)
SIZE, RIGHT, TOTAL, SAID, SIMILARITY = range(3, 8)
SCORE, MATCHED, IGNORED = 3, 4, 4 + len(AREAS)
COUNT_COLUMNS, BOX_COLUMNS = SIMILARITY + 1, IGNORED + len(AREAS)
BITS = 1 << np.arange(len(OVERLAPS))

_HOLDS = "outcomes of a sweep"


@dataclass(frozen=True)
class Outcomes:
    """Of N images, each in one draw or more."""

    counted: Counted
    samples: tuple[str, ...]
    classes: tuple[str, ...]
    counts: Array
    """A row for an image, class, draw and size: how many were right, were there, and were said."""
    boxes: Array
    """A row for each detection: its score, and for each size a bit for each overlap."""
    draws: int = 1

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The images of `parts`, one after the other. Classes are matched by name."""
        classes = tuple(sorted({name for part in parts for name in part.classes}))
        places = {name: place for place, name in enumerate(classes)}
        counts: list[Array] = []
        boxes: list[Array] = []
        first = 0
        for part in parts:
            renumbered = np.array([places[name] for name in part.classes], int)
            for table, tables in ((part.counts.copy(), counts), (part.boxes.copy(), boxes)):
                table[:, IMAGE] += first
                table[:, CLASS] = renumbered[table[:, CLASS].astype(int)]
                tables.append(table)
            first += len(part.samples)
        samples = tuple(sample for part in parts for sample in part.samples)
        tables = [np.concatenate(counts), np.concatenate(boxes)]
        return cls(parts[0].counted, samples, classes, tables[0], tables[1], parts[0].draws)

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading_arrays(path, _HOLDS) as (arrays, facts):
            names = tuple(facts["samples"]), tuple(facts["classes"])
            return cls(facts["counted"], *names, arrays["counts"], arrays["boxes"], facts["draws"])

    def save(self, path: Path) -> None:
        arrays = {"counts": self.counts, "boxes": self.boxes}
        facts = {name: getattr(self, name) for name in ("counted", "samples", "classes", "draws")}
        write_arrays(path, _HOLDS, arrays, **facts)

    @property
    def right(self) -> Array:
        """(N,): each image's right answers, found objects or right pixels, over all draws."""
        return self.summed(RIGHT, by=IMAGE)

    @property
    def total(self) -> Array:
        """(N,): how many it could have had."""
        return self.summed(TOTAL, by=IMAGE)

    @property
    def false(self) -> Array:
        """(N,): its false boxes, or its wrong answers or pixels."""
        return self.summed(SAID, by=IMAGE) - self.right

    def summed(self, column: int, by: int, size: int = 0) -> Array:
        """A column of `counts`, for each image or each class."""
        rows = self.counts[self.counts[:, SIZE] == size]
        length = len(self.samples if by == IMAGE else self.classes)
        return np.bincount(rows[:, by].astype(int), rows[:, column], length)

    def resampled(self, metric: str, weights: Array) -> Array:
        """(B,): a score of all classes, where (B, N) `weights` say how often each image counts."""
        return self.scores(weights)[metric][:, -1]

    def scores(self, weights: Array | None = None, size: int = 0) -> dict[str, Array]:
        """Each metric as (B, K + 1): of each class, then of all. It is the mean over the draws.

        Without `weights`, B is 1. A class of which there is nothing to find gets NaN.
        """
        each = [self._of_draw(draw, size, weights) for draw in range(self.draws)]
        return {
            name: _mean(np.stack([one[name] for one in each]), 0) for name in METRICS[self.counted]
        }

    def _of_draw(self, draw: int, size: int, given: Array | None) -> dict[str, Array]:
        weights = np.ones((1, len(self.samples))) if given is None else given.astype(float)
        rows = self.counts[(self.counts[:, DRAW] == draw) & (self.counts[:, SIZE] == size)]
        places = rows[:, CLASS].astype(int), rows[:, IMAGE].astype(int)
        shape = len(self.classes), len(self.samples)
        right, total, said, similarity = (
            _with_sum((csr_array((rows[:, column].astype(float), places), shape) @ weights.T).T)
            for column in (RIGHT, TOTAL, SAID, SIMILARITY)
        )

        def share(part: Array, whole: Array) -> Array:
            return np.where(total > 0, part / whole.clip(1e-12), np.nan)

        recall, precision = share(right, total), share(right, said)
        if self.counted != "objects":
            return {
                "accuracy": recall,
                "agreement": recall,
                "similarity": share(similarity, total),
                "recall": _with_mean(recall[:, :-1]),
                "precision": _with_mean(precision[:, :-1]),
                "miou": _with_mean(share(right, total + said - right)[:, :-1]),
            }
        found = np.full((3, len(weights), len(self.classes)), np.nan)
        for number, ranking in self._rankings(draw, size, np.flatnonzero(total[:, :-1].any(0))):
            objects = total[:, number]
            if given is None:
                found[:, 0, number] = coco_scores(ranking, int(objects[0]))
            else:
                scores = weighted_scores(ranking, objects, weights)
                found[..., number] = np.where(objects > 0, scores, np.nan)
        ranked = dict(zip(("map", "map50", "mar"), map(_with_mean, found), strict=True))
        return {**ranked, "recall": recall, "precision": precision}

    def _rankings(self, draw: int, size: int, classes: Array) -> Iterator[tuple[int, Ranking]]:
        boxes = self.boxes[self.boxes[:, DRAW] == draw]
        boxes = boxes[np.lexsort((-boxes[:, SCORE], boxes[:, CLASS]))]
        starts = boxes[:, CLASS].searchsorted(np.arange(len(self.classes) + 1))
        for number in classes:
            own = boxes[starts[number] : starts[number + 1]]
            matched, ignored = (
                own[:, column + size].astype(int) & BITS[:, None] > 0
                for column in (MATCHED, IGNORED)
            )
            yield number, Ranking(own[:, IMAGE].astype(int), matched, ignored)


def _mean(values: Array, axis: int) -> Array:
    """Of those that are not NaN. NumPy's own warns where all are."""
    known = np.isfinite(values).sum(axis)
    return np.where(known > 0, np.nansum(values, axis) / known.clip(1), np.nan)


def _with_mean(by_class: Array) -> Array:
    return np.column_stack([by_class, _mean(by_class, 1)])


def _with_sum(by_class: Array) -> Array:
    return np.column_stack([by_class, by_class.sum(1)])
