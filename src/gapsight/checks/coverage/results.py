"""What a coverage check reports."""

from itertools import islice
from typing import Literal, Self

from pydantic import ConfigDict

from gapsight.checks.results import CheckResult, Figures
from gapsight.core.record import Record
from gapsight.coverage import Criterion
from gapsight.coverage.state import Covered

_MOST_UNCOVERED_LISTED = 20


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
        is_count = criterion.cells_per_neuron is None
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

    def figures(self) -> Figures:
        figures: Figures = {"neurons": (self.neurons, f"{self.neurons:,}")}
        figures |= {one.label: (one.value, one.written(one.value)) for one in self.scores}
        for added in self.added:
            for one in added.scores:
                figures[f"{one.label}, with {added.check}"] = one.value, one.written(one.value)
        return figures

    def differences(self, other: Self) -> list[str]:
        if (self.rule, self.layers) == (other.rule, other.layers):
            return []
        return ["The runs count different neurons, so their shares are of different wholes."]
