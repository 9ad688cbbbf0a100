"""The question of how a score falls as a change grows."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator
from pydantic_core import PydanticSerializationError

from gapsight.changes import Change
from gapsight.checks.base import Check, Context
from gapsight.checks.invariance.planning import check_change, fit_search
from gapsight.checks.invariance.sample_choice import SampleChoice
from gapsight.checks.results import CheckResult
from gapsight.checks.sweep import corruptions, verdict
from gapsight.checks.sweep.corruptions import ALEXNET_ERRORS, SEVERITIES, Corruption
from gapsight.checks.sweep.design import Design
from gapsight.checks.sweep.job import SweepJob
from gapsight.checks.sweep.measuring import Measuring
from gapsight.checks.sweep.outcomes import METRICS
from gapsight.checks.sweep.pass_rule import PassRule
from gapsight.checks.sweep.reference import SPATIAL_TASKS, Wanted, scorer_for
from gapsight.checks.sweep.results import Curve, Measurement, SweepResult
from gapsight.checks.sweep.scoring import Holds, LeftOut, Scorer
from gapsight.checks.sweep.series import Series, Source, Swept, scene_of
from gapsight.checks.sweep.units import Axis
from gapsight.core.errors import InputError, at_field, suggest
from gapsight.core.fields import Share, listed
from gapsight.core.spec import refuse_field, spelling
from gapsight.data import Data
from gapsight.expectations import Expectation
from gapsight.models.detections import LEAST_SCORE
from gapsight.regions import Region
from gapsight.regions.foreground import resolved
from gapsight.search import Auto, Guided, Search

_MARKED_DROP = 0.1
_SEARCH = Auto(steps=16)


def _swept(given: Any, info: ValidationInfo) -> Swept:
    keys = {spelling(key) for key in given} if isinstance(given, Mapping) else set()
    if isinstance(given, Swept) or ("change" in keys and "kind" not in keys):
        return Swept.model_validate(given, context=info.context)
    return Swept(change=Change.parse(given, info.context))


def _corruption_names(given: Any) -> Any:
    names: list[str] = []
    for name in map(spelling, listed(given)):
        if name != "imagenet_c" and name not in ALEXNET_ERRORS:
            hint = suggest(name, ["imagenet-c", *ALEXNET_ERRORS])
            raise InputError(f"There is no corruption '{name}'. {hint}")
        names += [name] if name in ALEXNET_ERRORS else ALEXNET_ERRORS
    return tuple(dict.fromkeys(names))


_Entry = Annotated[Swept, BeforeValidator(_swept, json_schema_input_type=Swept | Change)]


class Sweep(Check, PassRule, SampleChoice):
    """Take each change from none to its bound, and score the model at each level."""

    kind: Literal["sweep"] = "sweep"
    changes: Annotated[tuple[_Entry, ...], BeforeValidator(listed)] = ()
    """Each is swept alone. As `{change: ..., vary: ..., direction: ...}`, it goes one way."""
    corruptions: Annotated[tuple[str, ...], BeforeValidator(_corruption_names)] = ()
    """In place of `changes`: `imagenet-c`, or some of its fifteen corruptions by name."""
    levels: int = Field(default=SEVERITIES, ge=1, le=100)
    draws: int = Field(default=1, ge=1, le=100)
    """How many random pictures each image gets at each level."""
    region: Region | None = None
    metric: str | None = None
    """The score that is judged. By default accuracy, `map`, `miou` or agreement."""
    against: Literal["labels", "clean"] | None = None
    """`clean` scores against the answers for unchanged images. By default, labels if there are."""
    expect: Expectation | None = None
    """Score the share of its claims that hold, as for a regressor's tolerance."""
    score: Annotated[Share, Field(ge=LEAST_SCORE, lt=1)] = 0.5
    """From which a detector's box counts for recall and precision."""
    worst_case: bool = False
    """Also search for each image's worst picture at each level."""
    search: Search | None = None
    """For the worst case. By default `auto`, with 16 steps for each image and level."""
    keep_images: bool = False
    """Save the picture of every image, level and draw."""

    result_type: ClassVar[type[CheckResult]] = SweepResult

    @model_validator(mode="after")
    def _states_one_thing(self) -> Self:
        if not (self.changes or self.corruptions):
            message = (
                "This check needs `changes`, such as [fog, blur], or `corruptions: imagenet-c`."
            )
            refuse_field(("changes",), message)
        for field in ("changes", "region", "worst_case") if self.corruptions else ():
            if getattr(self, field):
                message = "The corruptions are fixed pictures. Give this a check of its own."
                refuse_field((field,), message)
        if self.corruptions and self.levels > SEVERITIES:
            refuse_field(("levels",), f"The corruptions have {SEVERITIES} severities.", self.levels)
        if not self.worst_case and (self.search or self.fail_on == "worst_case"):
            field = "search" if self.search else "fail_on"
            refuse_field((field,), "This is for the worst case. Add `worst_case: true`.")
        if self.search and (isinstance(self.search, Guided) or self.search.target is not None):
            refuse_field(("search",), "A sweep's search takes no guide and no `target`.")
        if self.expect and self.against == "labels":
            refuse_field(("expect",), "This takes the place of `against: labels`. Remove one.")
        return self

    def prepare(self, context: Context) -> None:
        self._fitted(self._data(context), context)

    def run(self, context: Context) -> SweepResult:
        data = self._data(context)
        job, axes, metric = self._fitted(data, context)
        marked = _MARKED_DROP if self.allow_drop is None else self.allow_drop
        measuring = Measuring(job, data, context, self.folder_name)
        clean, curves, picture = measuring.curves(axes, metric, marked)
        status, doubts = verdict.of(self, measuring, clean, curves, metric, context)
        chance = self.chance_note(clean, curves, metric) if not doubts else None
        summaries = self._summaries(clean, curves, metric, context)
        notes = self._notes(measuring, job, clean, summaries, context)
        sentences = [self.summary(clean, curves, metric), *doubts[:1]]
        if chance and status == "inconclusive":
            sentences.append(chance)
        if not job.scorer.labelled:
            sentences.insert(
                1, "This is agreement with the model's clean answers, not with labels."
            )
        return SweepResult(
            name=self.name,
            statement=self.statement,
            status=status,
            summary=" ".join(sentences),
            notes=(
                *doubts[1:],
                *([chance] if chance and status != "inconclusive" else []),
                *(note for note in notes if note not in doubts),
            ),
            against="labels" if job.scorer.labelled else "clean",
            metric=metric,
            images=len(measuring.clean.samples) if measuring.clean else 0,
            draws=self.draws,
            clean=clean.scores,
            unchanged=clean,
            picture=picture,
            curves=tuple(curves),
            allow_drop=self.allow_drop,
            minimum=self.minimum,
            marked_drop=marked,
            fail_on=self.fail_on,
            doubts=tuple(doubts),
            settings=self._settings(job.scorer),
            **summaries,
        )

    def _data(self, context: Context) -> Data:
        choice: SampleChoice = self
        if context.model.task in SPATIAL_TASKS and not self.expect:  # They choose its objects.
            choice = self.model_copy(update={"classes": None, "except_classes": None})
        return choice.selected(context.data, context.model, context.seed)

    def _fitted(self, data: Data, context: Context) -> tuple[SweepJob, dict[str, Axis], str]:
        """The job, each curve's axis, and the metric that is judged."""
        wanted = Wanted(self.against, self.expect, self.classes, self.except_classes, self.score)
        scorer = scorer_for(wanted, data, context)
        metrics = METRICS[scorer.counted]
        if (metric := spelling(self.metric or metrics[0])) not in metrics:
            without = "" if scorer.labelled else " without labels"
            message = f"This model has no score '{self.metric}'{without}. Use {', '.join(metrics)}."
            raise InputError(message, ("metric",))
        if region := self.region and resolved(self.region, context.data):
            with at_field("region"):
                region.check(context.data)
        series = self._series()
        design = Design(
            series=series, levels=self.levels, draws=self.draws, region=region, seed=context.seed
        )
        axes, plans = dict.fromkeys(series, Axis.of_severity(self.levels)), {}
        if self.corruptions:
            with at_field("corruptions"):
                corruptions.package()
                try:
                    design.source(context.model, context.first_sample)
                except LeftOut as reason:
                    raise InputError(f"{reason} Sweep `changes` instead.") from None
        scene = scene_of(context.model, [Source(context.first_sample, None, 0)], 0)
        for number, (name, swept) in enumerate(zip(series, self.changes, strict=False)):
            with at_field("changes", number):
                check_change(swept.change, region, scorer.expect)
                axes[name] = Axis.of(swept, scene)
            if self.worst_case:
                with at_field("search"):
                    search = self.search or _SEARCH
                    plans[name] = fit_search(search, swept.change, scorer.expect, context)
        keep_in = f"images/{self.folder_name}" if self.keep_images else None
        return SweepJob(self.name, design, scorer, plans, keep_in), axes, metric

    def _series(self) -> dict[str, Series]:
        found: dict[str, Series] = {
            name: Corruption(name=name, most=self.levels) for name in self.corruptions
        }
        for swept in self.changes:
            name, number = swept.title, 1
            while name.casefold() in map(str.casefold, found):
                name, number = f"{swept.title} {number + 1}", number + 1
            found[name] = swept
        return found

    def _summaries(
        self, clean: Measurement, curves: Sequence[Curve], metric: str, context: Context
    ) -> dict[str, Any]:
        means = [curve.mean(metric) for curve in curves]
        if not (self.corruptions and means and None not in means):
            return {}
        mpc, start = fmean(mean or 0 for mean in means), clean.scores[metric]
        found = {"mpc": round(mpc, 6), "rpc": round(mpc / start, 6) if start else None}
        labels = context.model.known_labels
        is_imagenet = labels and len(labels) in (1000, 1001) and labels.candidates("n01440764")
        if self._is_whole_preset and "accuracy" in clean.scores and is_imagenet:
            found["mce"] = round(corruptions.mean_corruption_error(curves), 6)
        return found

    @property
    def _is_whole_preset(self) -> bool:
        return len(self.corruptions) == len(ALEXNET_ERRORS) and self.levels == SEVERITIES

    def _notes(
        self,
        measuring: Measuring,
        job: SweepJob,
        clean: Measurement,
        summaries: Mapping[str, Any],
        context: Context,
    ) -> Iterator[str]:
        for reason, count in measuring.left_out.most_common():
            yield f"Left out, {count:,} of the images: {reason}"
        if measuring.blind:
            yield verdict.blind_search(measuring.blind)
        if job.scorer.unknown:
            yield verdict.unknown_classes(job.scorer.unknown)
        model, data = context.model, context.data
        if model.task == "segmentation" and data.mask_names and not job.scorer.labelled:
            if self.against is None and not self.expect:
                yield "To score against the data's masks, name each as its class in the model."
        elif model.task not in ("classification", *SPATIAL_TASKS) and not self.expect:
            stated = job.scorer.expect.stated().items()
            fields = ", ".join(f"{name}: {value}" for name, value in stated if value is not None)
            yield f"An answer agrees while {{{fields}}} holds. State your own bounds as `expect`."
        if self.corruptions and not self._is_whole_preset:
            yield "Published figures are over all fifteen corruptions at five severities."
        if "mce" in summaries and len(clean.by_class) < 1000:
            yield (
                f"These images cover {len(clean.by_class):,} classes. AlexNet's errors, which mCE "
                "divides by, are those on all of ImageNet's validation set."
            )

    def _settings(self, scorer: Scorer) -> dict[str, Any]:
        expect = scorer.expect if isinstance(scorer, Holds) else None
        try:
            return self.model_copy(update={"expect": expect}).stated()
        except PydanticSerializationError:  # A user's own kind may hold anything.
            return {}
