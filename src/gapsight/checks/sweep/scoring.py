"""Score one output against a label, or against the answer for the unchanged image."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from gapsight.checks.sweep.outcomes import Counted
from gapsight.core.errors import InputError
from gapsight.core.sample import Box
from gapsight.core.spec import Spec
from gapsight.data.reduction import Array
from gapsight.engine import Case, Oracle, Picture
from gapsight.expectations import Expectation, NothingToFollow, Unchanged
from gapsight.models import Model


class LeftOut(Exception):
    """This image cannot be scored. The message says why, in words that suit many images."""


class Count(NamedTuple):
    label: str
    right: float
    total: float
    said: float
    size: int = 0
    similarity: float = 0


class Seen(NamedTuple):
    """How one object, or the image's one answer, fares in a picture."""

    label: str
    held: bool
    text: str
    sureness: float
    box: Box | None = None


@dataclass(frozen=True)
class Scored:
    counts: Sequence[Count]
    seen: Mapping[int, Seen]
    """By a number that stands for the same object in every picture of the image."""
    boxes: Mapping[str, Array] = field(default_factory=dict)
    """By class: a detector's rows of `Outcomes.boxes`, from the score on."""

    @property
    def merit(self) -> tuple[float, float]:
        """Orders the pictures of one image: what is right less what is false, then sureness."""
        net = sum(2 * one.right - one.said for one in self.counts if one.size == 0)
        return net, sum(one.sureness for one in self.seen.values() if one.held)


Score = Callable[[Tensor, Tensor | None], Scored]
"""Takes the output for a picture of one image, and the motion that led to the picture."""


class Scorer(Spec):
    labelled: bool
    expect: Expectation
    """What a search tries to break."""
    unknown: tuple[str, ...] = ()
    """Annotated classes that the model lacks, and that the check does not leave out."""

    @property
    @abstractmethod
    def counted(self) -> Counted: ...

    @abstractmethod
    def for_image(self, model: Model, unchanged: Unchanged) -> Score: ...


class TopClass(Scorer):
    """A classifier is right if its best class is the label, or is in the label's group."""

    names: dict[int, str] = {}
    """For the classes that the data's labels stand for, those labels."""

    @property
    def counted(self) -> Counted:
        return "labels" if self.labelled else "answers"

    def for_image(self, model: Model, unchanged: Unchanged) -> Score:
        labels = model.labels
        label = unchanged.sample.label if self.labelled else int(unchanged.output.argmax())
        if label is None:
            raise LeftOut("There is no label.")
        try:
            accepted, name = labels.find(label), name_of(model, label)
        except InputError as error:  # Labels that could not be checked up front.
            raise LeftOut(str(error)) from None

        def score(output: Tensor, motion: Tensor | None) -> Scored:
            probability, best = (one.item() for one in output.softmax(0).max(0))
            right, answer = best in accepted, labels.spelling(int(best))
            counts = [Count(name, right, 1, right)]
            if not right:
                counts.append(Count(self.names.get(int(best), answer), 0, 0, 1))
            text = f"{labels.name(int(best))} ({probability:.2f})"
            return Scored(counts, {0: Seen(name, right, text, probability)})

        return score


class Holds(Scorer):
    """For any task: the share of an expectation's claims that hold."""

    embeddings: bool = False

    @property
    def counted(self) -> Counted:
        return "embeddings" if self.embeddings else "answers"

    def for_image(self, model: Model, unchanged: Unchanged) -> Score:
        sample, expect = unchanged.sample, self.expect
        try:
            claims = expect.claims(model, unchanged)
        except (NothingToFollow, InputError) as nothing:
            raise LeftOut(str(nothing)) from None
        name = "all" if sample.label is None else str(sample.label)
        oracle = Oracle(model, expect, batch_size=len(claims))
        cases = [Case(sample, unchanged.region, claim, 0, sample.stem) for claim in claims]

        def score(output: Tensor, motion: Tensor | None) -> Scored:
            pictures = [Picture(case, sample.image, motion) for case in cases]
            outcomes = zip(claims, oracle.outcomes(pictures, [output] * len(cases)), strict=True)
            seen = {
                number: Seen(
                    claim.object or claim.text, one.margin >= 0, one.answer.text, one.margin
                )
                for number, (claim, one) in enumerate(outcomes)
                if one
            }
            held, alike = sum(one.held for one in seen.values()), 0.0
            if self.embeddings:
                alike = float(torch.cosine_similarity(output, unchanged.output, 0)) * len(claims)
            return Scored([Count(name, held, len(claims), len(claims), similarity=alike)], seen)

        return score


def name_of(model: Model, label: str | int) -> str:
    """One name for all spellings of a class or a group, and for no other class."""
    found = model.labels.find(label)
    return model.labels.spelling(found[0]) if len(found) == 1 else str(label).casefold()
