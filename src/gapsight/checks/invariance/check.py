"""The statement that a change must not matter, and its pass rule."""

from collections import Counter
from typing import ClassVar, Literal

from gapsight.changes import Change
from gapsight.checks.base import Check, Context
from gapsight.checks.invariance.job import InvarianceJob, read_findings
from gapsight.checks.invariance.results import InvarianceResult, Verdict
from gapsight.checks.results import CheckResult, Status
from gapsight.core.errors import InputError, at_field
from gapsight.core.fields import Share
from gapsight.core.scene import Scene
from gapsight.core.streams import derive_seed
from gapsight.expectations import Expectation, StaysIn, default_expectation
from gapsight.regions import Region
from gapsight.search import Auto, Search
from gapsight.search.base import Terrain


class Invariance(Check):
    """Search for the worst image that `change` allows in `region`, and see if `expect` holds."""

    kind: Literal["invariance"] = "invariance"
    change: Change
    region: Region | None = None
    expect: Expectation | None = None
    search: Search = Auto()
    evidence: bool = True
    allow_inconclusive: Share = 0
    allow_already_wrong: Share = 0.5

    result_type: ClassVar[type[CheckResult]] = InvarianceResult

    def prepare(self, context: Context) -> None:
        self._job(context)

    def run(self, context: Context) -> InvarianceResult:
        job = self._job(context)
        findings = [finding for unit in context.units(job) for finding in read_findings(unit)]
        counts = Counter(finding.verdict for finding in findings)
        target = self.search.target
        return InvarianceResult(
            name=self.name,
            statement=self.statement,
            status=self._status(counts),
            summary=_summary(counts),
            score_name=job.expect.score_name,
            target=None if target is None else context.model.labels.describe(target),
            counts=dict(counts),
            findings=tuple(findings),
        )

    def _job(self, context: Context) -> InvarianceJob:
        model = context.model
        expect = self.expect or default_expectation(model.task)
        with at_field("expect"):
            expect.check(model, context.data)
        if self.region:
            with at_field("region"):
                self.region.check(context.data)
        with at_field("change"):
            self.change.check()
        no_gradient = None
        if "gradients" not in model.gives:
            no_gradient = f"{model.name} gives none"
        elif not self.change.differentiable:
            no_gradient = f"the change '{self.change.kind}' passes none"
        space = self.change.space(Scene.of([context.first_sample], [0]))
        terrain = Terrain(space, self.change.kind, model.task, no_gradient)
        with at_field("search"):
            search = self.search.fit(terrain)
            if search.target is not None:
                with at_field("target"):
                    target = model.labels.find_one(search.target)
                    if isinstance(expect, StaysIn) and target in model.labels.find_all(
                        expect.classes
                    ):
                        raise InputError("This is one of the expected classes. Aim at another.")
        return InvarianceJob(
            self.name,
            self.folder_name,
            derive_seed(context.seed, self.name),
            self.region,
            self.change,
            expect,
            search,
            self.search.fallback(terrain),
        )

    def _status(self, counts: Counter[Verdict]) -> Status:
        total = counts.total()
        if counts["gap"]:
            return "failed"
        doubtful = (
            counts["no_gap_found"] == 0
            or counts["inconclusive"] > self.allow_inconclusive * total
            or counts["already_wrong"] > self.allow_already_wrong * total
        )
        return "inconclusive" if doubtful else "passed"


def _summary(counts: Counter[Verdict]) -> str:
    tested = counts["gap"] + counts["no_gap_found"]
    images = "image" if tested == 1 else "images"
    if counts["gap"]:
        parts = [f"Gaps in {counts['gap']} of {tested} {images}"]
    else:
        parts = [f"No gap found in {tested} {images}" if tested else "Nothing was tested"]
    if counts["already_wrong"]:
        parts.append(f"{counts['already_wrong']} already wrong")
    if counts["inconclusive"]:
        parts.append(f"{counts['inconclusive']} inconclusive")
    return "; ".join(parts) + "."
