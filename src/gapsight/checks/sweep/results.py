"""What a sweep reports. Scores run from 0 to 1, and paths are relative to the run's folder."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Literal, Self

from gapsight.checks.comparison import ComparedCheck, Line
from gapsight.checks.results import CheckResult, Figures
from gapsight.checks.sweep.comparing import Series, Side, compared
from gapsight.checks.sweep.outcomes import Outcomes
from gapsight.core.display import Row
from gapsight.core.errors import InputError, suggest
from gapsight.core.intervals import percent
from gapsight.core.record import Record

_TITLES = {"map": "mAP", "map50": "mAP50", "mar": "mAR", "miou": "mIoU"}


def title_of(metric: str) -> str:
    return _TITLES.get(metric, metric)


class Scores(Record):
    scores: dict[str, float] = {}
    intervals: dict[str, tuple[float, float]] = {}
    """At 95%, for other images of the same kind."""
    count: int = 0
    """Of the objects, for a detector. Otherwise of the images."""


class Measurement(Scores):
    """The scores of all images at one level."""

    by_class: dict[str, Scores] = {}
    by_size: dict[str, Scores] = {}
    """Of a detector's `small`, `medium` and `large` objects."""
    drop: float | None = None
    """The share of its clean value that the result's `metric` has lost."""
    drop_interval: tuple[float, float] | None = None
    file: str | None = None
    """Holds the outcomes of each image."""


class Point(Measurement):
    """One level of a change. Its scores are the mean over the random draws."""

    level: int
    """From 1. The last is the change's bound."""
    amount: float
    """In the curve's `unit`."""
    text: str
    """The amount in words: `density 30%`."""
    worst: Measurement | None = None
    """With the worst picture of each image that a search found, up to this level."""
    picture: str | None = None


class Crossing(Record):
    """Where a score has first fallen by more than the result's `marked_drop`."""

    level: int
    amount: float
    """Interpolated between that level and the one before."""
    text: str


class Loss(Record):
    """An object or an answer that the unchanged image has, and loses from some level on."""

    sample: str
    label: str
    level: int
    before: str
    after: str
    picture_before: str | None = None
    picture_after: str | None = None


class Curve(Record):
    change: str
    """Its name, unique in the check."""
    unit: str
    """What the amounts measure, to label an axis with."""
    start: float = 0
    """The amount that changes nothing."""
    points: tuple[Point, ...]
    crossing: Crossing | None = None
    worst_crossing: Crossing | None = None
    search: dict[str, Any] | None = None
    """The `kind` and `steps` of the search for the worst case."""
    first_lost: tuple[Loss, ...] = ()

    def mean(self, metric: str, *, worst: bool = False) -> float | None:
        """Over the levels. None if one of them has no such score."""
        found = [point.worst if worst else point for point in self.points]
        known = [one.scores[metric] for one in found if one and metric in one.scores]
        return fmean(known) if len(known) == len(found) else None


class SweepResult(CheckResult):
    kind: Literal["sweep"] = "sweep"
    against: Literal["labels", "clean"] = "labels"
    """`clean`: the model's answers for the unchanged images stand in for labels."""
    metric: str
    """The score that is judged."""
    images: int = 0
    draws: int = 1
    clean: dict[str, float] = {}
    unchanged: Measurement = Measurement()
    """`clean` with its intervals, classes and sizes."""
    picture: str | None = None
    """The unchanged image that the points' pictures were made from."""
    curves: tuple[Curve, ...] = ()
    allow_drop: float | None = None
    minimum: float | None = None
    marked_drop: float = 0.1
    """The drop at which `crossing` is found: `allow_drop`, if there is one."""
    fail_on: Literal["mean", "worst_case"] = "mean"
    mpc: float | None = None
    """Of corruptions: the mean of `metric` over all of them and all severities."""
    rpc: float | None = None
    """`mpc` over the clean score."""
    mce: float | None = None
    """Of an ImageNet classifier: its errors over AlexNet's. Papers print 100 times this."""
    doubts: tuple[str, ...] = ()
    """Why it could not pass, whatever its scores."""
    settings: dict[str, Any] = {}
    """The check as a suite file would state it."""

    gates: ClassVar[bool] = True

    def curve(self, change: str) -> Curve:
        by_name = {curve.change: curve for curve in self.curves}
        if change not in by_name:
            raise InputError(f"The sweep has no change '{change}'. {suggest(change, by_name)}")
        return by_name[change]

    def outcomes(self, measured: Measurement) -> Outcomes:
        """What each image gave at one of its points, at a point's `worst`, or `unchanged`."""
        return Outcomes.load((self._home.folder or Path()) / (measured.file or ""))

    def rows(self) -> list[Row]:
        """One row for each level, and one for each of its classes and sizes."""
        return [
            {
                "check": self.name,
                **place,
                **group,
                "count": part.count,
                **part.scores,
                **dict(zip(("low", "high"), part.intervals.get(self.metric, ()), strict=False)),
            }
            for place, measured in self._measurements()
            for group, part in _groups(measured)
        ]

    def figures(self) -> Figures:
        title = title_of(self.metric)
        found: dict[str, float | None] = {
            f"clean {title_of(name)}": value for name, value in self.clean.items()
        }
        for curve in self.curves:
            found[f"mean {title} under {curve.change}"] = curve.mean(self.metric)
        found |= {"mPC": self.mpc, "rPC": self.rpc, "mCE": self.mce}
        return {name: (value, percent(value)) for name, value in found.items() if value is not None}

    def compare(self, other: Self | None) -> ComparedCheck:
        plain = super().compare(other)
        if other is None:
            return plain
        sides = (one._side(self.metric) for one in (self, other))
        found = compared(next(sides), next(sides), self.metric, title_of)
        doubts = (f"{side}: {x}" for side, one in (("A", self), ("B", other)) for x in one.doubts)
        undecided = *found.get("undecided", ()), *doubts
        return plain.model_copy(update=found | {"undecided": undecided})

    def _side(self, metric: str) -> Side:
        curves = {}
        for curve in self.curves:
            cases = {"under": curve.points, "at worst under": [one.worst for one in curve.points]}
            for words, given in cases.items():
                if not given or len(levels := [one for one in given if one]) < len(given):
                    continue
                is_mean = words == "under"
                line = Line(
                    amounts=(curve.start, *(one.amount for one in curve.points)),
                    scores=(self.clean.get(metric), *(one.scores.get(metric) for one in levels)),
                    texts=("clean", *(one.text for one in curve.points)),
                    pictures=(
                        self.picture,
                        *(x.picture if is_mean else None for x in curve.points),
                    ),
                )
                outcomes = [partial(self.outcomes, one) for one in levels]
                search = None if is_mean or not curve.search else curve.search["kind"]
                curves[f"{words} {curve.change}"] = Series(curve.unit, line, outcomes, search)
        clean = partial(self.outcomes, self.unchanged)
        return Side(self.settings, self.against == "labels", clean, curves)

    def curve_lines(self) -> list[str]:
        """Each curve in a sentence."""
        lines = []
        for curve in self.curves:
            means = [point.scores.get(self.metric) for point in curve.points]
            line = f"{curve.change}: {self._course(means, curve.crossing)}"
            if all(worst := [point.worst for point in curve.points]):
                lowest = [one.scores.get(self.metric) for one in worst if one]
                line += f"; worst case {self._course(lowest, curve.worst_crossing)}"
            lines.append(line)
        return lines

    def explain_failure(self) -> str:
        return "\n".join([super().explain_failure(), *self.curve_lines(), *self.notes])

    def _course(self, scores: list[float | None], crossing: Crossing | None) -> str:
        listed = ", ".join("–" if score is None else percent(score) for score in scores)
        if crossing is None:
            return listed
        return f"{listed} (down by {percent(self.marked_drop)} near {crossing.text})"

    def _measurements(self) -> Iterator[tuple[Row, Measurement]]:
        yield {"change": None, "level": 0, "amount": None, "case": "clean"}, self.unchanged
        for curve in self.curves:
            for point in curve.points:
                place: Row = {"change": curve.change, "level": point.level, "amount": point.amount}
                yield {**place, "case": "mean"}, point
                if point.worst:
                    yield {**place, "case": "worst"}, point.worst


def _groups(measured: Measurement) -> Iterator[tuple[Row, Scores]]:
    yield {"class": None, "size": None}, measured
    for name, one in measured.by_class.items():
        yield {"class": name, "size": None}, one
    for name, one in measured.by_size.items():
        yield {"class": None, "size": name}, one
