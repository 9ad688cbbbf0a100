"""What a coverage check reports."""

from itertools import islice
from typing import Literal, Self

from pydantic import ConfigDict

from gapsight.checks.results import CheckResult, Figures
from gapsight.core.record import Record
from gapsight.coverage import Criterion
from gapsight.coverage.state import Covered

_MOST_UNCOVERED_LISTED = 20

Standing = Literal["less", "alike", "more"]


class Scale(Record):
    """The data beside training images that were held out of the profile, on equal terms."""

    inputs: int
    """On each side: as many as the data has, or half of the training images that were kept."""
    held_out: float
    """The mean of several random draws, which ran from `low` to `high`."""
    low: float
    high: float
    data: float
    """What as many of the data's images reach, against the same profiles."""
    standing: Standing
    """Of the data."""


class Score(Record):
    """One criterion's figure. The criterion's own fields, such as `k`, stand beside these."""

    model_config = ConfigDict(extra="allow")

    kind: str
    label: str
    value: int | float | None = None
    """A share of all cells, or a count. None where the check could not measure it."""
    is_count: bool = False
    minimum: int | float | None = None
    by_layer: tuple[float, ...] = ()
    """In the order of the result's `layers`."""
    least_covered: tuple[str, ...] = ()
    """The first few neurons that have cells left."""

    @classmethod
    def unmeasured(cls, criterion: Criterion) -> Self:
        is_count = not (criterion.cells_per_neuron or criterion.shared_cells)
        return cls(**criterion.stated(), label=criterion.describe(), is_count=is_count)

    @classmethod
    def of(cls, covered: Covered) -> Self:
        least = islice(covered.uncovered(), _MOST_UNCOVERED_LISTED)
        measured = {
            "value": covered.value,
            "by_layer": tuple(covered.by_layer().values()),
            "least_covered": tuple(name for name, _ in least),
        }
        return cls.unmeasured(covered.criterion).model_copy(update=measured)

    @property
    def falls_short(self) -> bool:
        return self.value is not None and self.minimum is not None and self.value < self.minimum

    def written(self, figure: float | None) -> str:
        """A figure of this criterion, such as its value or its minimum."""
        if figure is None:
            return "not measured"
        if self.is_count:
            return f"{figure:,.0f}"
        return f"{100 * figure:.2g}%" if 0 < figure < 0.001 else f"{figure:.1%}"


class Added(Record):
    """The suite's data together with the images of another check, or with their control."""

    check: str
    inputs: int
    """How many were added: one for each sample."""
    changed: int
    """Of these, how many a search made. The rest are unchanged, in the control too."""
    scores: tuple[Score, ...]
    control: tuple[Score, ...]


class Example(Record):
    """A training photo that reaches cells which the data does not."""

    sample: str
    label: str | None
    cells: int
    """Those that no photo before it reached."""
    image: str
    """Its copy, relative to the run's folder."""


class Part(Record):
    """Uncovered cells, and the group of like training photos that reaches them."""

    cells: int
    """Those that its `photos` reach, and no part before it."""
    layer: str | None
    """The one with most of them."""
    label: str | None
    """For a group of one label or answer. Any other is of photos that look alike to the model."""
    labels: dict[str, int]
    """The group's most frequent labels, or else the model's answers, with their counts."""
    training: int
    tests: int
    """The group's size among the training photos, and among the data's images."""
    rare: bool
    """Whether the data has under half of its share, by more than chance."""
    photos: tuple[Example, ...]


class Untested(Record):
    """The largest parts that one criterion finds uncovered."""

    score: int
    """The criterion's position in `scores`."""
    tried: int
    """How many training photos were tried."""
    grouped: int
    tested: int
    """How many training photos, and how many of the data's images, were sorted into groups."""
    parts: tuple[Part, ...]
    also_rare: tuple[str, ...] = ()
    """Further labels that are rare in the data."""
    with_all: float | None = None
    """The figure of the data and all those photos. None for a criterion that goes by how new an
    image is to the profile. Its cells are those of a profile without the photos."""
    needed: int | None = None
    """About how many of them, taken at random, bring the data to a minimum that it misses."""


class LayerFacts(Record):
    name: str
    neurons: int


class CoverageResult(CheckResult):
    kind: Literal["coverage"] = "coverage"
    rule: str
    neurons: int
    layers: tuple[LayerFacts, ...]
    left_out: tuple[str, ...] = ()
    """Layers that never ran, or whose values belong to no single input."""
    inputs: int
    profiled: int | None = None
    """How many inputs the profile was made from."""
    profile: str | None = None
    """The file of the profile that this run made, relative to the run's folder."""
    scores: tuple[Score, ...]
    """Of the suite's data alone, in the order of the check's criteria."""
    added: tuple[Added, ...] = ()
    scales: tuple[Scale, ...] = ()
    """One for each of `scores`, or none."""
    untested: tuple[Untested, ...] = ()
    cannot_show: str | None = None
    """Why there is no scale, and no photo of what is not tested."""
    profile_source: str | None = None
    """A hash of the profile's images."""

    def figures(self) -> Figures:
        figures: Figures = {"neurons": (self.neurons, f"{self.neurons:,}")}
        figures |= {one.label: (one.value, one.written(one.value)) for one in self.scores}
        for added in self.added:
            for one in added.scores:
                figures[f"{one.label}, with {added.check}"] = one.value, one.written(one.value)
        return figures

    def differences(self, other: Self) -> list[str]:
        notes = []
        if (self.rule, self.layers) != (other.rule, other.layers):
            notes.append(
                "The runs count different neurons, so their shares are of different wholes."
            )
        sources = {self.profile_source, other.profile_source} - {None}
        if (
            self.profiled
            and other.profiled
            and (self.profiled != other.profiled or len(sources) > 1)
        ):
            notes.append(
                f"The profiles are of different images ({self.profiled:,} in A, {other.profiled:,} "
                "in B), so the figures that depend on a profile do not compare."
            )
        for score in self.scores:
            theirs = [one.minimum for one in other.scores if one.label == score.label]
            if theirs and score.minimum not in theirs:
                minima = score.minimum, theirs[0]
                a, b = ("none" if one is None else score.written(one) for one in minima)
                notes.append(f"The minimum of {score.label} is {a} in A, and {b} in B.")
        return notes
