"""Passes through the model, counted against the budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from gapsight.checks.base import Context
from gapsight.checks.shortcuts.effects import PairedLogits
from gapsight.checks.shortcuts.jobs import Predict, Step
from gapsight.cues.base import Candidate

ADDING: tuple[Step, Step] = "put_in", "control_of_adding"
REMOVING: tuple[Step, Step] = "take_out", "control_of_removing"


@dataclass
class Predictor:
    context: Context
    title: str
    seed: int
    budget: int
    spent: int = 0
    _known: dict[int, Tensor] = field(default_factory=dict)

    @property
    def left(self) -> int:
        return self.budget - self.spent

    def unknown(self, rows: Sequence[int]) -> list[int]:
        return [row for row in rows if row not in self._known]

    def unchanged(self, rows: Sequence[int]) -> dict[int, Tensor]:
        """The logits of each readable photo, which are computed once."""
        missing = self.unknown(rows)
        self.spent += len(missing)
        job = Predict(f"{self.title}: the photos as they are", self.seed)
        self._known.update((row, logits[0]) for row, logits in job.values(self.context, missing))
        return {row: self._known[row] for row in rows if row in self._known}

    def repeated(self, rows: Sequence[int]) -> Tensor:
        """(rows, classes): the logits of readable photos once more."""
        return self.edited("the same photos again", (), rows)[:, 0]

    def edited(
        self, what: str, edits: Sequence[tuple[Candidate, Step]], rows: Sequence[int]
    ) -> Tensor:
        """(rows, edits, classes), for rows that were readable."""
        count = len(edits) or 1
        self.spent += count * len(rows)
        found = dict(
            Predict(f"{self.title}: {what}", self.seed, tuple(edits)).values(self.context, rows)
        )
        # A file that fails now has made the check inconclusive. It counts as unmoved.
        return torch.stack([found.get(row, self._known[row].expand(count, -1)) for row in rows])

    def beside_control(
        self, candidate: Candidate, rows: Sequence[int], adding: bool
    ) -> PairedLogits:
        before = self.unchanged(rows)
        edits = [(candidate, step) for step in (ADDING if adding else REMOVING)]
        what = f"{candidate.slug}, {'put in' if adding else 'taken out'}"
        after, control = self.edited(what, edits, list(before)).unbind(1)
        return PairedLogits(list(before), torch.stack(list(before.values())), after, control)
