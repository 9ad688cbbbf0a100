"""The question of how much of a network the suite's images exercise."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    model_validator,
)

from gapsight.checks.base import Check, Context
from gapsight.checks.coverage.measuring import Measurement
from gapsight.checks.coverage.results import CoverageResult
from gapsight.checks.invariance.check import Invariance
from gapsight.checks.results import CheckResult
from gapsight.core.errors import InputError, at_field
from gapsight.core.fields import listed
from gapsight.core.spec import refuse_field
from gapsight.coverage import (
    KMNC,
    NBC,
    NC,
    SNAC,
    TKNC,
    TKNP,
    Criterion,
    Neurons,
    Profile,
    Recorder,
    Weighted,
)
from gapsight.coverage.layout import Layout
from gapsight.coverage.profile_field import ProfileField, open_profile
from gapsight.coverage.surprise import Surprise
from gapsight.data import Data

_USUAL_CRITERIA = (KMNC(), NBC(), SNAC(), TKNC(), TKNP(), NC())


class Coverage(Check):
    """Measure neuron coverage. It says what the tests reached, and nothing about robustness."""

    kind: Literal["coverage"] = "coverage"
    profile: ProfileField | None = None
    """The training images, stated like a suite's `data`, or a saved `.safetensors` profile."""
    neurons: Neurons = Weighted()
    criteria: (
        Annotated[tuple[Criterion, ...], Field(min_length=1), BeforeValidator(listed)] | None
    ) = None
    """By default the six of neurons, less those that need a profile if there is none."""
    add: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    """Invariance checks whose worst images join the data, each check on its own."""

    result_type: ClassVar[type[CheckResult]] = CoverageResult

    @model_validator(mode="after")
    def _has_its_profile(self) -> Self:
        for number, criterion in enumerate(self.criteria or ()):
            if criterion.needs_profile and self.profile is None:
                refuse_field(
                    ("criteria", number),
                    f"{criterion.describe()} compares with the training data. Give the check a "
                    "`profile`, such as `profile: {images: train}`.",
                )
        return self

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.add))

    @property
    def chosen_criteria(self) -> tuple[Criterion, ...]:
        usable = (c for c in _USUAL_CRITERIA if self.profile is not None or not c.needs_profile)
        return self.criteria or tuple(usable)

    def prepare(self, context: Context) -> None:
        self._sources(context)
        layout = self.layout(context)
        training = self.training(layout)
        for number, criterion in enumerate(self.chosen_criteria):
            if isinstance(criterion, Surprise):
                with at_field("criteria", number):
                    criterion.check(layout)
                if isinstance(training, Profile):
                    with at_field("profile"):
                        criterion.training(training)

    def run(self, context: Context) -> CoverageResult:
        layout = self.layout(context)
        measurement = Measurement(self, context, layout, self.chosen_criteria)
        return measurement.take(self.training(layout), self._sources(context))

    def layout(self, context: Context) -> Layout:
        with at_field("neurons" if "activations" in context.model.gives else "kind"):
            return Recorder.of(context.model, context.first_sample.image, self.neurons).layout

    def training(self, layout: Layout) -> Profile | Data | None:
        """The training images, which also give a scale, or a saved profile if it is needed."""
        needed = any(one.needs_profile for one in self.chosen_criteria)
        if self.profile is None or (isinstance(self.profile, Path) and not needed):
            return None
        with at_field("profile"):
            return open_profile(self.profile, layout)

    def _sources(self, context: Context) -> list[Invariance]:
        sources = {c.name: c for c in context.checks if isinstance(c, Invariance)}
        for name in self.needs:
            if name not in sources:
                message = f"The check '{name}' makes no images. Name an invariance check."
                raise InputError(message, ("add", self.add.index(name)))
        return [sources[name] for name in self.needs]
