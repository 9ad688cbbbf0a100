"""The statement that a change must not matter."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator
from pydantic_core import PydanticSerializationError

from gapsight.changes import Change
from gapsight.checks.base import Check, Context
from gapsight.checks.invariance.annotations import annotation_notes, without_false_boxes
from gapsight.checks.invariance.findings import Findings
from gapsight.checks.invariance.health import checked
from gapsight.checks.invariance.heat_maps import explained
from gapsight.checks.invariance.job import InvarianceJob, read_findings
from gapsight.checks.invariance.pass_rule import PassRule
from gapsight.checks.invariance.planning import check_change, fit_search, with_guide
from gapsight.checks.invariance.pull import steady_pull
from gapsight.checks.invariance.results import InvarianceResult
from gapsight.checks.invariance.sample_choice import SampleChoice
from gapsight.checks.invariance.survey import Survey
from gapsight.checks.results import CheckResult
from gapsight.core.errors import FieldPath, at_field
from gapsight.core.spec import refuse_field
from gapsight.core.streams import derive_seed
from gapsight.cues.stated import AboutCue
from gapsight.data import Data
from gapsight.engine import Controls, EvidenceField, MetamorphicTest
from gapsight.expectations import Expectation, StaysDetected, default_expectation
from gapsight.regions import Region
from gapsight.regions.foreground import resolved
from gapsight.search import Auto, Search

_MOST_RUNGS = 50


class Invariance(Check, PassRule, SampleChoice):
    """Search for the worst image that `change` allows in `region`, and see if `expect` holds."""

    kind: Literal["invariance"] = "invariance"
    change: Change | None = None
    ladder: tuple[Change, ...] = Field(default=(), max_length=_MOST_RUNGS)
    """In place of `change`: several, most plausible first. The first to fail is reported."""
    region: Region | None = None
    expect: Expectation | None = None
    search: Search = Auto()
    evidence: EvidenceField = Controls()
    health_check: bool = True
    """Before a pass, show that the check can fail. Also notice a model that answers at random."""
    survey: Survey | None = None
    """Spend little on each sample, as a scan does."""
    cue: AboutCue | None = None
    """The cue of a discovery that this check puts in or takes out."""

    result_type: ClassVar[type[CheckResult]] = InvarianceResult

    @model_validator(mode="after")
    def _states_one_thing(self) -> Self:
        if self.change is None and not self.ladder:
            refuse_field(("change",), "This check needs a `change`, such as `change: hue`.")
        if self.change is not None and self.ladder:
            refuse_field(("ladder",), "Give a `change` or a `ladder` of them, not both.")
        if self.evidence is None and self.fail_on in ("sturdy", "common"):
            message = "Without evidence a gap has no grade. Remove this, or `evidence: false`."
            refuse_field(("fail_on",), message, self.fail_on)
        if self.survey and (self.ladder or self.fail_on in ("sturdy", "common")):
            message = "A survey grades few gaps, which a `ladder` or this `fail_on` cannot go by."
            refuse_field(("survey",), f"{message} Remove one of them.")
        if self.survey and self.survey.downscale and self.region:
            refuse_field(("survey", "downscale"), "This is for whole images. Remove it.", True)
        return self

    @property
    def changes(self) -> tuple[Change, ...]:
        return self.ladder if self.change is None else (self.change,)

    def prepare(self, context: Context) -> None:
        self.fitted(context)

    def run(self, context: Context) -> InvarianceResult:
        test = self.fitted(context)
        test = replace(test, plans=with_guide(test.plans, self.name, context))
        data = self.selected(context.data, context.model, context.seed)
        units, findings = self._examine(test, data, context)
        if self.survey and self.evidence:
            side = context.model.preprocessing.input_side
            findings = self.survey.completed(
                findings, test, data, side, lambda test, few: self._examine(test, few, context)[1]
            )
        findings, false_boxes = without_false_boxes(findings)
        notes: list[str] = []
        if self.health_check:
            findings, notes = checked(findings, test, data, context)
        if self.evidence:
            findings = explained(findings, self, context)
        labels, target = context.model.labels, self.search.target
        pull = steady_pull(units, labels, None if target is None else labels.find_one(target))
        return InvarianceResult(
            name=self.name,
            statement=self.statement,
            notes=(
                *notes,
                *([str(pull)] if pull else []),
                *annotation_notes(findings, false_boxes, self._expectation(context), context),
                *self._notes(test),
            ),
            false_boxes=false_boxes,
            pull=pull,
            healthy=not notes if self.health_check else None,
            settings=self._settings(self._expectation(context)),
            searches=_searches(test),
            score_name=test.expect.score_name,
            target=None if target is None else labels.describe(target),
            findings=findings,
            **self.tally(findings),
        )

    def fitted(self, context: Context) -> MetamorphicTest:
        """What this check stands for with the context's model and data."""
        expect = self._expectation(context)
        data = self.selected(context.data, context.model, context.seed)
        with at_field("expect"):
            expect.check(context.model, data)
        if isinstance(expect, StaysDetected):
            expect = expect.fitted(context.model, context.data)
        region = self.region and resolved(self.region, context.data)
        if region:
            with at_field("region"):
                region.check(context.data)
        plans = []
        for number, change in enumerate(self.changes):
            place: FieldPath = ("ladder", number) if self.ladder else ("change",)
            with at_field(*place):
                check_change(change, region, expect)
            with at_field("search"):
                plans.append(fit_search(self.search, change, expect, context))
        # A detector's checks for lost and new objects share their tries, and surveys their jitters.
        shares_pictures = context.model.task == "detection" or self.survey is not None
        return MetamorphicTest(
            region,
            expect,
            tuple(plans),
            self.evidence,
            # Only a ladder's work depends on it; otherwise a new `fail_on` redoes nothing.
            enough=self.fail_on if self.ladder else "fragile",
            seed=derive_seed(context.seed, None if shares_pictures else self.name),
            in_full=() if self.survey else None,
            downscale=bool(self.survey and self.survey.downscale),
        )

    def _expectation(self, context: Context) -> Expectation:
        return self.expect or default_expectation(context.model.task)

    def _examine(
        self, test: MetamorphicTest, data: Data, context: Context
    ) -> tuple[list[Path], Findings]:
        title = f"{self.name}: evidence" if test.in_full else self.name
        units = list(context.units(InvarianceJob(title, self.folder_name, test), data))
        return units, Findings(finding for unit in units for finding in read_findings(unit))

    def _settings(self, expect: Expectation) -> dict[str, Any]:
        try:
            return self.model_copy(update={"expect": expect}).stated()
        except PydanticSerializationError:  # A user's own kind may hold anything.
            return {}

    def _notes(self, test: MetamorphicTest) -> tuple[str, ...]:
        if not isinstance(self.search, Auto):
            return ()
        return tuple(
            f"Chose the search '{plan.search.kind}' for '{plan.change.kind}', with up to "
            f"{plan.search.steps:,} steps."
            for plan in test.plans
        )


def _searches(test: MetamorphicTest) -> tuple[dict[str, Any], ...]:
    return tuple({"kind": plan.search.kind, "steps": plan.search.steps} for plan in test.plans)
