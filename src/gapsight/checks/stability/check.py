"""Whether a model's explanations are stable enough to believe."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from gapsight.checks.base import Check, Context
from gapsight.checks.results import CheckResult, Status
from gapsight.checks.stability.job import BlockScores, StabilityJob, read_scores
from gapsight.checks.stability.methods import Method, Saliency
from gapsight.checks.stability.results import ExplainerScore, StabilityResult
from gapsight.checks.stability.settings import Neighbourhood
from gapsight.checks.stability.view import Subject
from gapsight.core.errors import InputError, at_field, one_line
from gapsight.core.fields import Share
from gapsight.core.streams import derive_seed
from gapsight.explain.metric import bootstrap
from gapsight.models import Model
from gapsight.models.heads import Classes

_MEANS = ("value", "floor", "changed", "deletion", "insertion", "sanity")


def _one_or_more(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else (given,)


class Stability(Check, Neighbourhood):
    """Measure how far each explainer's map moves under a little noise. Lower is better."""

    kind: Literal["stability"] = "stability"
    explainer: Annotated[tuple[Method, ...], Field(min_length=1), BeforeValidator(_one_or_more)] = (
        Saliency(),
    )
    maximum: float | None = Field(default=None, ge=0)
    """The check fails if any explainer scores more."""
    fidelity_steps: int = Field(default=8, ge=0, le=1000)
    """Of Deletion and of Insertion; 0 leaves them out."""
    sanity: bool = True
    """Whether to compare each map with that of a model with random weights."""
    allow_inconclusive: Share | None = None
    """The share of samples that may lack a score: by default none with a `maximum`, else half."""

    result_type: ClassVar[type[CheckResult]] = StabilityResult

    def prepare(self, context: Context) -> None:
        model = context.model
        if model.task != "classification":
            raise InputError(
                f"This check explains a classifier's answer, and {model.name} is for {model.task}. "
                "Use an invariance check, or `gapsight.explain` with a function that gives the "
                "score to explain.",
                ("kind",),
            )
        for number, method in enumerate(self.explainer):
            with at_field("explainer", *([number] if len(self.explainer) > 1 else [])):
                _try_out(method, context)

    def run(self, context: Context) -> StabilityResult:
        job = StabilityJob(
            self.name,
            self.folder_name,
            derive_seed(context.seed, self.name),
            self.explainer,
            Neighbourhood(**{name: getattr(self, name) for name in Neighbourhood.model_fields}),
            self.fidelity_steps,
            self.sanity and _has_weights(context.model),
        )
        units = [read_scores(unit) for unit in context.units(job)]
        scores = tuple(
            _merged(title, [unit[number] for unit in units])
            for number, title in enumerate(self._titles())
        )
        return StabilityResult(
            name=self.name,
            statement=self.statement,
            status=self._status(scores),
            summary=self._summary(scores),
            notes=(*_caveats(context.model), *(note for one in scores for note in _doubts(one))),
            settings=self.in_words(),
            maximum=self.maximum,
            scores=scores,
        )

    def _titles(self) -> list[str]:
        titles = [method.title for method in self.explainer]
        return [
            title if titles.count(title) == 1 else f"{title} ({number})"
            for number, title in enumerate(titles, 1)
        ]

    def _over(self, scores: Sequence[ExplainerScore]) -> list[str]:
        limit = self.maximum
        return [s.explainer for s in scores if limit is not None and (s.value or 0) > limit]

    def _status(self, scores: Sequence[ExplainerScore]) -> Status:
        if self._over(scores):
            return "failed"
        allowed = self.allow_inconclusive
        if allowed is None:
            allowed = 0.5 if self.maximum is None else 0
        if any(s.value is None or s.inconclusive > allowed * len(s.samples) for s in scores):
            return "inconclusive"
        return "measured" if self.maximum is None else "passed"

    def _summary(self, scores: Sequence[ExplainerScore]) -> str:
        values = ", ".join(
            f"{s.explainer} {'inconclusive' if s.value is None else format(s.value, '.3g')}"
            for s in scores
        )
        summary = f"Average stability (lower is better): {values}"
        if over := self._over(scores):
            return f"{summary}; over the maximum of {self.maximum:g}: {', '.join(over)}."
        return (
            f"{summary}."
            if self.maximum is None
            else f"{summary}; the maximum is {self.maximum:g}."
        )


def _try_out(method: Method, context: Context) -> None:
    model = context.model
    if lacking := [ability for ability in method.needs if ability not in model.gives]:
        others = "'saliency', " if "gradients" in model.gives else ""
        raise InputError(
            f"'{method.kind}' needs {lacking[0]}, and {model.name} gives none. Use {others}"
            "'occlusion' or 'lime' instead."
        )
    with model.measuring():
        subject = Subject.of(model, context.first_sample, method)
        try:
            subject.map_by(method.build(subject.model, subject.size, context.batch_size), 0)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The explainer '{method.title}' failed on {context.first_sample.id} "
                f"({one_line(error)}). It gets (N, C, H, W) images and one-hot targets, as tensors."
            ) from error


def _has_weights(model: Model) -> bool:
    return model.module is not None and any(p.ndim > 1 for p in model.module.parameters())


def _merged(title: str, blocks: list[BlockScores]) -> ExplainerScore:
    samples = tuple(sample for block in blocks for sample in block.samples)
    known = {name: [v for s in samples if (v := getattr(s, name)) is not None] for name in _MEANS}
    means: dict[str, Any] = {name: fmean(each) if each else None for name, each in known.items()}
    pictured = [block.least_stable for block in blocks if block.least_stable]
    return ExplainerScore(
        explainer=title,
        **means,
        interval=bootstrap(known["value"]),
        inconclusive=len(samples) - len(known["value"]),
        least_stable=max(pictured, key=lambda each: each.value, default=None),
        samples=samples,
    )


def _caveats(model: Model) -> list[str]:
    if isinstance(model.head, Classes) and model.head.meaning == "probabilities":
        return [
            "The model gives probabilities, so the maps explain their logarithm. Such maps move "
            "more than those of logits: to compare models, leave out the final softmax or sigmoid."
        ]
    return []


def _doubts(score: ExplainerScore) -> list[str]:
    reasons = Counter(sample.reason for sample in score.samples if sample.reason)
    return [
        f"{score.explainer}: {count:,} of {len(score.samples):,} samples left out: {reason}."
        for reason, count in reasons.items()
    ]
