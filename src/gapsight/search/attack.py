"""What JSMA and CW share: the class that must win for each sample, and how far it is from that."""

import math
from typing import ClassVar, Literal, Self

import torch
from pydantic import model_validator
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.core.problem import Problem
from gapsight.core.spec import refuse_field
from gapsight.search.base import Search, SearchSetup

Aim = Literal["nearest", "random"]

# In logits. A win by less might not outlast another batch size or the real preprocessing.
SAFETY = 0.01


class AttackGoal:
    """Tells how far each row's logits are from the answer that the search wants."""

    def __init__(self, problem: Problem, aim: Aim) -> None:
        accepted = [claim.classes for claim in problem.claims if claim.classes is not None]
        if len(accepted) < len(problem):
            raise InputError("This search needs expected classes. Use `keeps_label` or `stays_in`.")
        self._accepted = torch.stack(accepted)
        self._candidates = ~self._accepted
        for row, claim in enumerate(problem.claims):
            target = claim.target
            if target is None and aim == "random":
                others = self._candidates[row].nonzero()[:, 0].tolist()
                target = others[torch.randint(len(others), (), generator=problem.streams[row])]
            if target is not None:
                self._candidates[row] = False
                self._candidates[row, target] = True
        self._probability = problem.until if isinstance(problem.until, float) else None

    def rival(self, rows: Tensor, logits: Tensor) -> Tensor:
        """(M, K) bool: the target, or else the likeliest class outside the claim."""
        best = logits.detach().masked_fill(~self._candidates[rows], -torch.inf).argmax(1)
        return torch.arange(logits.shape[1], device=logits.device) == best[:, None]

    def shortfall(self, rows: Tensor, logits: Tensor) -> Tensor:
        """By how many logits the rival has yet to rise. Below zero, it has won."""
        rival = self.rival(rows, logits)
        own, others = (logits * rival).sum(1), logits.masked_fill(rival, -torch.inf)
        group = logits.masked_fill(~self._accepted[rows], -torch.inf).logsumexp(1)
        if self._probability is not None:
            odds = math.log(self._probability / (1 - self._probability))
            return others.logsumexp(1) + odds - own
        # Only classes that could not win for the search stand in its way.
        return group.maximum(logits.masked_fill(self._candidates[rows], -torch.inf).amax(1)) - own


class PixelSearch(Search):
    """A search for a small change of pixels that makes a classifier give another answer."""

    aim: Aim = "nearest"
    """Without a `target`: any other class will do, or each sample draws a target of its own."""

    needs_gradients: ClassVar[bool] = True

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.aim == "random" and self.target is not None:
            refuse_field(("aim",), "Give a `target` or `aim: random`, not both.", self.aim)
        if self.robust:
            message = f"'{self.kind}' looks for the smallest change. For a sturdy one, use `bim`."
            refuse_field(("robust",), message, self.robust)
        return self

    def fit(self, setup: SearchSetup) -> Search:
        remedy = "Leave `search` out to get one that fits."
        if setup.task != "classification":
            raise InputError(
                f"The search '{self.kind}' is for classifiers, not for {setup.task}. {remedy}"
            )
        if setup.change != "pixels":
            raise InputError(
                f"The search '{self.kind}' needs the change 'pixels', not '{setup.change}'. "
                + remedy
            )
        return super().fit(setup)
