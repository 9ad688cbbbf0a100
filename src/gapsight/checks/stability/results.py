"""What a stability check reports. Paths are relative to the run's folder."""

from collections import Counter
from typing import Literal, Self

from gapsight.checks.results import CheckResult, Figures
from gapsight.core.record import Record

Verdict = Literal["faithful", "unsure", "unfaithful"]
"""Whether maps point at what the model uses, better than random maps do."""

VERDICT_WORDS: dict[Verdict | None, str] = {
    "faithful": "can be believed",
    "unsure": "cannot tell",
    "unfaithful": "like a random map",
    None: "not tested",
}


class SampleScore(Record):
    """One explainer on one sample. A number is None where it could not be measured."""

    sample: str
    value: float | None = None
    reason: str | None = None
    """Why the sample is inconclusive."""
    changed: float | None = None
    """The share of neighbours that changed class."""
    floor: float | None = None
    deletion: float | None = None
    insertion: float | None = None
    sanity: float | None = None
    faithfulness: float | None = None
    """The share of random maps that this one beats. A random map beats half on average."""
    verdict: Verdict | None = None
    unrelated: float | None = None
    """The `value` of a map that noise moves anywhere at all."""


class Example(Record):
    """A sample and its map, as the model sees them."""

    sample: str
    answer: str
    image: str
    map: str


class LeastStable(Record):
    """A sample beside its worst neighbour. In a map's image, mid-grey is zero."""

    sample: str
    value: float
    distance: float
    """Between the two maps."""
    answer: str
    image: str
    map: str | None
    neighbour: str
    neighbour_map: str | None


class ExplainerScore(Record):
    """Means over the samples that are not inconclusive."""

    explainer: str
    value: float | None
    interval: tuple[float, float] | None = None
    """A 95% bootstrap interval over the samples."""
    floor: float | None = None
    """A random explainer's score at radius 0."""
    changed: float | None = None
    deletion: float | None = None
    """The answer's mean probability while pixels are removed, highest first."""
    insertion: float | None = None
    sanity: float | None = None
    """The size of the rank correlation with the map of a model with random weights."""
    inconclusive: int = 0
    least_stable: LeastStable | None = None
    samples: tuple[SampleScore, ...] = ()
    faithfulness: float | None = None
    faithfulness_interval: tuple[float, float] | None = None
    """A 95% interval over the samples; None if they are too few."""
    verdict: Verdict | None = None
    """None if faithfulness was not tested."""
    because: str | None = None
    """The grounds of the verdict, in a sentence."""
    unrelated: float | None = None
    examples: tuple[Example, ...] = ()
    """The first few maps."""

    @property
    def fidelity(self) -> float | None:
        """Insertion less deletion. Pixels in a random order would give 0."""
        if self.insertion is None or self.deletion is None:
            return None
        return self.insertion - self.deletion


class StabilityResult(CheckResult):
    kind: Literal["stability"] = "stability"
    settings: str = ""
    """The options behind the scores, in words."""
    procedure: str = ""
    """The same, in plain sentences."""
    maximum: float | None = None
    scores: tuple[ExplainerScore, ...] = ()
    """In the order that the explainers were stated."""

    def figures(self) -> Figures:
        figures: Figures = {}
        seen: Counter[str] = Counter()
        for score in self.scores:
            seen[score.explainer] += 1
            name = score.explainer + (f" {n}" if (n := seen[score.explainer]) > 1 else "")
            text = "inconclusive" if score.value is None else f"{score.value:.3g}"
            spread = " ({:.3g} to {:.3g})".format(*score.interval) if score.interval else ""
            figures[f"{name} stability (lower is steadier)"] = score.value, text + spread
            if score.fidelity is not None:
                figures[f"{name} fidelity"] = score.fidelity, f"{score.fidelity:+.2f}"
            if score.faithfulness is not None:
                text = f"{score.faithfulness:.0%} ({VERDICT_WORDS[score.verdict]})"
                figures[f"{name} share of random maps beaten"] = score.faithfulness, text
        return figures

    def differences(self, other: Self) -> list[str]:
        found = []
        if self.settings != other.settings:
            found.append(f"A was measured with {self.settings}, and B with {other.settings}.")
        if self.maximum != other.maximum:
            found.append("The maximums differ, so the statuses do not compare.")
        return found

    def explain_failure(self) -> str:
        lines = [super().explain_failure(), *self.notes]
        for score in self.scores:
            if score.because and score.verdict != "faithful":
                lines.append(f"  {score.explainer}: {score.because}")
            over = self.maximum is not None and (score.value or 0) > self.maximum
            if over and (worst := score.least_stable):
                lines.append(f"  {score.explainer}: {worst.sample} scores {worst.value:.3g}")
                lines.append(f"    {worst.neighbour}")
        return "\n".join(lines)


class Heat(Record):
    """What one image's top answer rests on. All images are as the model sees them."""

    explainer: str
    answer: str
    image: str
    map: str | None = None
    """None if the map is empty, constant or not finite."""
    region: str | None = None
    inside: float | None = None
    """The share of the attribution that lies in the region."""
    area: float | None = None
    """The region's share of what the model sees."""
    stability: float | None = None
    unrelated: float | None = None
    faithfulness: float | None = None
    verdict: Verdict | None = None
    """These three are as in `SampleScore`."""


class Explanation(Record):
    """A gap's heat maps."""

    before: Heat
    after: Heat
    settings: str
    """The options behind `Heat.stability`, in words."""
    procedure: str = ""
    """The same, in plain sentences."""
