"""Whether a model's explanations are stable and faithful enough to believe."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gapsight.checks.base import Check, Context
from gapsight.checks.results import CheckResult, Status
from gapsight.checks.stability import verdicts
from gapsight.checks.stability.job import MOST_EXAMPLES, BlockScores, StabilityJob, read_scores
from gapsight.checks.stability.methods import Method, Saliency
from gapsight.checks.stability.results import ExplainerScore, StabilityResult
from gapsight.checks.stability.settings import Neighbourhood
from gapsight.checks.stability.view import HIDDEN_PASSES, Subject
from gapsight.core.errors import InputError, at_field, one_line
from gapsight.core.fields import Share
from gapsight.core.spec import refuse_field
from gapsight.core.streams import derive_seed
from gapsight.explain.metric import bootstrap
from gapsight.models import Model
from gapsight.models.heads import Classes

_MEANS = (
    "value",
    "floor",
    "changed",
    "deletion",
    "insertion",
    "sanity",
    "faithfulness",
    "unrelated",
)
_FEWEST_HIDDEN = 8


def _one_or_more(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else (given,)


class Stability(Check, Neighbourhood):
    """Measure how far each explainer's map moves under noise, and whether it beats random maps."""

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
    """The share of samples that may lack a score: by default none in a check that can fail,
    else half."""
    faithfulness_samples: int = Field(default=HIDDEN_PASSES, ge=0, le=1000)
    """Passes per image with parts hidden, which test each map against random ones; 0 for none."""
    require_faithful: bool = False
    """Whether an explainer that is no better than random maps fails the check."""

    result_type: ClassVar[type[CheckResult]] = StabilityResult

    @model_validator(mode="after")
    def _enough_hidden_parts(self) -> Self:
        count = self.faithfulness_samples
        if count < _FEWEST_HIDDEN and (count or self.require_faithful):
            message = f"{count} passes cannot test a map. Give {_FEWEST_HIDDEN} or more."
            refuse_field(("faithfulness_samples",), message, count)
        return self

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
            self.faithfulness_samples,
        )
        units = [read_scores(unit) for unit in context.units(job)]
        scores = tuple(
            _merged(title, [unit[number] for unit in units], judge=bool(self.faithfulness_samples))
            for number, title in enumerate(self._titles())
        )
        return StabilityResult(
            name=self.name,
            statement=self.statement,
            status=self._status(scores),
            summary=" ".join([*verdicts.summary(scores), self._summary(scores)]),
            notes=(*_caveats(context.model), *(note for one in scores for note in _doubts(one))),
            settings=self.in_words(),
            procedure=self.in_sentences(),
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
        required = {score.verdict for score in scores if self.require_faithful}
        if self._over(scores) or "unfaithful" in required:
            return "failed"
        if "unsure" in required:
            return "inconclusive"
        can_fail = self.maximum is not None or self.require_faithful
        allowed = self.allow_inconclusive
        if allowed is None:
            allowed = 0 if can_fail else 0.5
        if any(s.value is None or s.inconclusive > allowed * len(s.samples) for s in scores):
            return "inconclusive"
        return "passed" if can_fail else "measured"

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
            f"'{method.title}' needs {lacking[0]}, and {model.name} gives none. Use {others}"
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
                f"({one_line(error)}). {method.if_it_fails}"
            ) from error


def _has_weights(model: Model) -> bool:
    return model.module is not None and any(p.ndim > 1 for p in model.module.parameters())


def _merged(title: str, blocks: list[BlockScores], *, judge: bool) -> ExplainerScore:
    samples = tuple(sample for block in blocks for sample in block.samples)
    known = {name: [v for s in samples if (v := getattr(s, name)) is not None] for name in _MEANS}
    means: dict[str, Any] = {name: fmean(each) if each else None for name, each in known.items()}
    pictured = [block.least_stable for block in blocks if block.least_stable]
    score = ExplainerScore(
        explainer=title,
        **means,
        interval=bootstrap(known["value"]),
        inconclusive=len(samples) - len(known["value"]),
        least_stable=max(pictured, key=lambda each: each.value, default=None),
        samples=samples,
        examples=tuple(one for block in blocks for one in block.examples)[:MOST_EXAMPLES],
    )
    return verdicts.judged(score) if judge else score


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
