"""Expectations of a classifier."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from gapsight.core.answer import Answer, ClassScore
from gapsight.core.claim import Assessment, Claim
from gapsight.core.errors import InputError, at_field
from gapsight.core.fields import ClassNames, Share
from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.expectations.base import Expectation, Unchanged
from gapsight.models import Model

_TOP = 10
# A tie does not beat the rival, so it must come out below zero.
_TIE = 1e-9
_NEVER = -1e4


def log_odds(logits: Tensor, chosen: Tensor) -> Tensor:
    """log(p / (1 - p)) of the chosen classes.

    Its gradient points the same way as cross-entropy's, but never vanishes.
    """
    inside = logits.masked_fill(~chosen, -torch.inf).logsumexp(1)
    return inside - logits.masked_fill(chosen, -torch.inf).logsumexp(1)


@dataclass(frozen=True)
class _BestOf(Claim):
    """About similarities, which do not add up: the best accepted class stands for all."""


def _scores_add_up(model: Model, accepted: Sequence[int]) -> bool:
    """Whether the accepted classes count with the sum of their scores."""
    if len(accepted) == 1:
        return True
    if model.head.reading.grounds("scores") == "assumed":
        raise InputError(
            f"The scores of {model.name} may be similarities, which do not add up, and a group of "
            "classes could win by its size alone. State the model's `outputs`: similarities or "
            f"{model.head.meaning}."
        )
    return model.head.meaning != "similarities"


def _only_the_best(logits: Tensor, classes: Tensor) -> Tensor:
    """`logits` without the accepted classes that another accepted class beats."""
    best = logits.masked_fill(~classes, -torch.inf).argmax(-1, keepdim=True)
    return logits.masked_fill(classes.scatter(-1, best, False), _NEVER)


class _ClassesHold(Expectation):
    """Classes hold while their summed probability beats every other class, and has not fallen
    by more than `max_drop`. Of similarities, the best one counts in place of the sum."""

    max_drop: Share = 0.5

    score_name: ClassVar[str] = "probability of the expected classes"

    @abstractmethod
    def _accepted(self, model: Model, unchanged: Unchanged) -> tuple[list[int], str]:
        """The accepted classes, and the claim in words."""

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        indices, text = self._accepted(model, unchanged)
        classes = torch.zeros_like(unchanged.output, dtype=torch.bool)
        classes[indices] = True
        kind, logits = Claim, unchanged.output
        if not _scores_add_up(model, indices):
            kind, logits = _BestOf, _only_the_best(logits, classes)
        return [kind(text, reference=logits.softmax(0)[classes].sum(), classes=classes)]

    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        classes = torch.stack([claim.classes for claim in claims if claim.classes is not None])
        floor = torch.stack([claim.reference for claim in claims]) - self.max_drop
        if any(best_of := [isinstance(claim, _BestOf) for claim in claims]):
            outputs = _only_the_best(outputs, classes & classes.new_tensor(best_of)[:, None])
        probabilities = outputs.detach().softmax(1)
        score = (probabilities * classes).sum(1)
        rival = probabilities.masked_fill(classes, 0).amax(1)
        margin = torch.minimum(score - rival - _TIE, score - floor)
        if claims[0].target is None:
            return Assessment(margin, log_odds(outputs, classes), score, logits=outputs)
        targets = torch.tensor([claim.target for claim in claims], device=outputs.device)
        aimed = torch.arange(outputs.shape[1], device=outputs.device) == targets[:, None]
        return Assessment(margin, -log_odds(outputs, aimed), score, probabilities[aimed], outputs)

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        assert claim.classes is not None
        probabilities, indices = output.softmax(0).topk(min(_TOP, len(output)))
        columns = indices.tolist(), probabilities.tolist(), claim.classes[indices].tolist()
        top = tuple(
            ClassScore(label=model.labels.names[index], probability=round(p, 6), expected=expected)
            for index, p, expected in zip(*columns, strict=True)
        )
        return Answer(
            text=f"{top[0].label} ({top[0].probability:.2f})", label=top[0].label, top=top
        )


class KeepsLabel(_ClassesHold):
    """The sample keeps its label; one without a label keeps the model's first answer."""

    kind: Literal["keeps_label"] = "keeps_label"

    def check(self, model: Model, data: Data) -> None:
        super().check(model, data)
        labels = model.labels
        for label in data.distinct_labels():
            try:
                accepted = labels.find(label)
            except InputError as error:
                raise InputError(
                    f"The data's label '{label}' fits no class. {error} "
                    "Or state the classes with `expect: {kind: stays_in, classes: ...}`."
                ) from None
            _scores_add_up(model, accepted)

    def _accepted(self, model: Model, unchanged: Unchanged) -> tuple[list[int], str]:
        label = unchanged.sample.label
        label = int(unchanged.output.argmax()) if label is None else label
        return model.labels.find(label), f"stays {model.labels.describe(label)}"


class KeepsAnswer(_ClassesHold):
    """The sample keeps the model's first answer, whatever its label says."""

    kind: Literal["keeps_answer"] = "keeps_answer"

    def _accepted(self, model: Model, unchanged: Unchanged) -> tuple[list[int], str]:
        first = int(unchanged.output.argmax())
        return [first], f"stays {model.labels.describe(first)}"


class StaysIn(_ClassesHold):
    """The answer stays among `classes`: names, numbers or groups such as `vehicle`."""

    kind: Literal["stays_in"] = "stays_in"
    classes: ClassNames

    def check(self, model: Model, data: Data) -> None:
        super().check(model, data)
        with at_field("classes"):
            accepted = model.labels.find_all(self.classes)
            if len(accepted) == len(model.labels):
                raise InputError(
                    "These are all the model's classes, so nothing could fail. List fewer."
                )
        _scores_add_up(model, accepted)

    def _accepted(self, model: Model, unchanged: Unchanged) -> tuple[list[int], str]:
        names = " or ".join(map(model.labels.describe, self.classes))
        return model.labels.find_all(self.classes), f"stays in {names}"
