"""The family of expectations."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from gapsight.core.answer import Answer
from gapsight.core.claim import Assessment, Claim
from gapsight.core.errors import InputError
from gapsight.core.sample import Sample
from gapsight.core.spec import Kind
from gapsight.data import Data
from gapsight.models import Model


@dataclass(frozen=True)
class Unchanged:
    """An unchanged sample, and what the model made of it."""

    sample: Sample
    region: Tensor | None
    """(H, W), or None for the whole image."""
    output: Tensor


class NothingToFollow(Exception):
    """The unchanged sample offers nothing that could be expected to stay. The message says why."""


class Expectation(Kind):
    """Gives each output a margin, below zero if broken, and a loss for a search to descend."""

    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    score_name: ClassVar[str] = "score"
    spatial: ClassVar[bool] = False
    """Whether it compares places, which a geometric change moves."""

    def check(self, model: Model, data: Data) -> None:
        """Refuse a model or data that it cannot judge."""
        if model.task not in self.tasks:
            fitting = [kind for kind, member in self.members.items() if model.task in member.tasks]
            raise InputError(
                f"'{self.kind}' does not apply to {model.name}, whose task is {model.task}. "
                f"Use {' or '.join(fitting)}."
            )

    @abstractmethod
    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        """What must hold for this sample. Each claim gets its own search and finding."""

    @abstractmethod
    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        """Judge a batch of outputs, each against its claim.

        `motion` is (N, 3, 3) if the images were moved: affine maps from the unchanged to the
        changed input, in coordinates that run from 0 to 1 across the model's input.
        """

    def is_responsive(self, outputs: Sequence[Tensor]) -> bool:
        """Where nothing new may appear: whether the model finds anything in any of `outputs`."""
        return False

    def moved(self, claim: Claim, motion: Tensor) -> Claim:
        """`claim` as `answer` needs it for an image that went through a (3, 3) `motion`."""
        return claim

    @abstractmethod
    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        """One output in words and numbers, for the finding."""
