"""Surprise adequacy (Kim et al., 2019), and its coverage."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from gapsight.core.errors import InputError, at_field
from gapsight.coverage import distances
from gapsight.coverage.activations import Activations, Array
from gapsight.coverage.cells import NONE
from gapsight.coverage.criteria import MOST_SECTIONS, Criterion, Rule
from gapsight.coverage.distances import Scorer
from gapsight.coverage.layout import Layout
from gapsight.coverage.profile import Profile

_FOLDS = 10
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 200, 1000


class TooFewTraces(InputError):
    """The training inputs, or the answers that they got, are too few for a score."""


def _as_name(given: Any) -> Any:
    return str(given) if type(given) is int else given


class Surprise(Criterion):
    """How unlike the training inputs an input is in one layer. Its cells are levels of that."""

    k: int = Field(default=100, ge=1, le=MOST_SECTIONS)
    """How many equal sections the range of surprise is cut into."""
    upper: float | None = Field(default=None, gt=0)
    """The range is 0 to this, as in the paper. By default it is that of held-out training inputs,
    and its outer sections also take what lies beyond."""
    layer: Annotated[str | None, BeforeValidator(_as_name)] = None
    """One of the counted layers. By default the last, or a classifier's last before its logits."""

    needs_profile: ClassVar[bool] = True
    measures_novelty: ClassVar[bool] = True

    @property
    def cells_per_neuron(self) -> None:
        return None

    @property
    def shared_cells(self) -> int:
        return self.k

    @property
    def needs_classes(self) -> bool:
        return False

    @abstractmethod
    def fit(self, training: Array, classes: Array) -> Scorer:
        """For float64 traces, and the model's answers to them."""

    def describe(self) -> str:
        upper = f" upper={self.upper:g}" if self.upper else ""
        layer = f" in {self.layer}" if self.layer else ""
        return f"{self.kind.upper()} k={self.k}{upper}{layer}"

    def surprise(self, profile: Profile, activations: Activations) -> Array:
        """Each input's score. Where classes count, an answer that training never got has `inf`."""
        activations.require_usable(profile.layout)
        return self.fit(*self.training(profile))(*self._traces(activations))

    def rule(self, profile: Profile) -> Rule:
        training = self.training(profile)
        score = self.fit(*training)
        low, high = (0, self.upper) if self.upper else self._held_out_range(*training)
        edges = np.linspace(low, high, self.k + 1)

        def hits(activations: Activations) -> Array:
            sections = np.searchsorted(edges, score(*self._traces(activations)), "right") - 1
            if self.upper:
                return np.where(sections < self.k, sections, NONE)[:, None]
            return sections.clip(0, self.k - 1)[:, None]

        return hits

    def check(self, layout: Layout) -> None:
        """Refuse a layer that is not counted, and classes where the model has none."""
        with at_field("layer"):
            layout.traced(self.layer)
        if self.needs_classes and not layout.classes:
            raise InputError(
                f"{self.describe()} goes by the model's answers, and this model is no classifier. "
                "Use lsa or mdsa, without `by_class`."
            )

    def training(self, profile: Profile) -> tuple[Array, Array]:
        """The profile's traces and answers. A profile that cannot serve is refused."""
        self.check(profile.layout)
        layer = profile.layout.traced(self.layer)
        if layer not in profile.traces.layers or not len(profile.traces):
            raise InputError(
                f"{self.describe()} compares with each training image's values in the layer "
                f"'{layer}', and this profile was made without them. "
                "Profile the training images again, with this criterion in a coverage check, or "
                "with `Profile(layout, traces=...)`."
            )
        return profile.traces.of(layer).astype(np.float64), self._known(profile.traces.answers)

    def _traces(self, activations: Activations) -> tuple[Array, Array]:
        traces = activations.of_layer(activations.layout.traced(self.layer))
        return traces.astype(np.float64), self._known(activations.answers)

    def _known(self, answers: Array) -> Array:
        if self.needs_classes and (answers < 0).any():
            raise InputError(
                f"{self.describe()} goes by the model's answers, which activations from "
                "`listening` lack. Call the `Recorder` itself."
            )
        return answers

    def _held_out_range(self, training: Array, classes: Array) -> tuple[float, float]:
        """A training input is no surprise to a fit that holds it, so each is scored without."""
        found: list[float] = []
        for fold in range(min(_FOLDS, len(training))):
            held = np.arange(fold, len(training), max(_FOLDS, len(training) // _MOST_HELD_OUT))
            rest = np.delete(training, held, 0), np.delete(classes, held)
            if len(found) < _ENOUGH_HELD_OUT and self.can_fit(rest[1]):
                scores = self.fit(*rest)(training[held], classes[held])
                found += scores[np.isfinite(scores)].tolist()
        if not found:
            raise TooFewTraces(
                f"The profile has too few images to give {self.describe()} a range. Profile more, "
                "with several for each answer, or state `upper`."
            )
        return min(found), max(found)

    def can_fit(self, classes: Array) -> bool:
        """Whether training inputs with these answers are enough for a score."""
        return len(classes) > 0


class _Distribution(Surprise):
    by_class: bool = False
    """Compare with the training inputs that got the same answer, and not with all."""

    @property
    def needs_classes(self) -> bool:
        return self.by_class

    @abstractmethod
    def _fit_one(self, training: Array, spare: float) -> Scorer: ...

    def describe(self) -> str:
        return super().describe() + (" by class" if self.by_class else "")

    def fit(self, training: Array, classes: Array) -> Scorer:
        fit = partial(self._fit_one, spare=float(training.var(0).mean()) or 1)
        return distances.by_class(fit, training, classes) if self.by_class else fit(training)


class LSA(_Distribution):
    """Likelihood-based surprise: −log of the training traces' kernel density."""

    kind: Literal["lsa"] = "lsa"
    most_neurons: int = Field(default=300, ge=1)
    """Only so many count: those of the greatest variance."""

    def _fit_one(self, training: Array, spare: float) -> Scorer:
        return distances.log_density(training, spare, self.most_neurons)


class MDSA(_Distribution):
    """Mahalanobis-based surprise: the squared distance from the training traces' mean."""

    kind: Literal["mdsa"] = "mdsa"

    def _fit_one(self, training: Array, spare: float) -> Scorer:
        return distances.mahalanobis(training, spare)


class DSA(Surprise):
    """Distance-based surprise: how far an input is from its class, beside the way to another."""

    kind: Literal["dsa"] = "dsa"

    @property
    def needs_classes(self) -> bool:
        return True

    def can_fit(self, classes: Array) -> bool:
        return len(np.unique(classes)) > 1

    def fit(self, training: Array, classes: Array) -> Scorer:
        if not self.can_fit(classes):
            raise TooFewTraces(
                "DSA needs training images of two classes, and the model gives them all one "
                "answer. Profile images of other classes too, or use lsa or mdsa."
            )
        return distances.distance_ratio(training, classes)


def traced_layers(criteria: Iterable[Criterion], layout: Layout) -> tuple[str, ...]:
    """The layers whose traces a profile must keep for these criteria."""
    return tuple(sorted({layout.traced(c.layer) for c in criteria if isinstance(c, Surprise)}))
