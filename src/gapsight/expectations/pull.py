"""The expectation that a change does not draw a classifier toward some classes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from gapsight.core.answer import Answer
from gapsight.core.claim import Assessment, Claim
from gapsight.core.errors import InputError, at_field
from gapsight.core.fields import ClassNames
from gapsight.core.sample import Sample
from gapsight.data import Data
from gapsight.expectations.base import Expectation, NothingToFollow, Unchanged
from gapsight.expectations.classes import KeepsAnswer, log_odds
from gapsight.models import Model

_MAX_RISE = 3.0


def rise(before: Tensor, after: Tensor, drawn: Tensor, own: Tensor) -> Tensor:
    """(N,): how far the log-odds of the `drawn` classes rose, beyond what a weakening explains.

    All four are (N, K): logits, and which classes are meant. `own` are the image's own classes.
    When those weaken, every other class rises, so the drawn ones must also gain on the median
    bystander. When all logits flatten, the lowest rise most, so that is taken out as well.
    """
    plain = log_odds(after, drawn) - log_odds(before, drawn)
    bystanders = ~(drawn | own)
    alone = ~bystanders.any(1)
    bystanders = bystanders | (own & alone[:, None])
    lead_before, lead_after = (_lead(logits, drawn, bystanders) for logits in (before, after))
    spread_before, spread_after = (_spread(logits.detach(), ~drawn) for logits in (before, after))
    kept = ((spread_after + 1e-6) / (spread_before + 1e-6)).clamp(max=1)
    gain = lead_after - lead_before.maximum(lead_before * kept)
    return torch.where(alone, plain, plain.minimum(gain))


def _lead(logits: Tensor, drawn: Tensor, bystanders: Tensor) -> Tensor:
    median = logits.masked_fill(~bystanders, torch.nan).nanquantile(0.5, dim=1)
    return logits.masked_fill(~drawn, -torch.inf).logsumexp(1) - median


def _spread(logits: Tensor, among: Tensor) -> Tensor:
    chosen = logits.masked_fill(~among, torch.nan)
    return (chosen - chosen.nanmean(1, keepdim=True)).square().nanmean(1).sqrt()


class NotDrawnTo(Expectation):
    """The log-odds of `classes` rise by no more than `max_rise`, even if the answer stays.

    Images of those classes are left out.
    """

    kind: Literal["not_drawn_to"] = "not_drawn_to"
    classes: ClassNames
    max_rise: float | None = Field(default=None, gt=0)
    """By default 3, which makes the odds 20 times as high.

    Without a third class, a pull looks like a weakening, so by default it must also go half of
    the way to a tie.
    """
    only_flips: bool = False
    """Whether a rise counts only if it makes one of `classes` the answer."""

    score_name: ClassVar[str] = "log-odds against those classes"

    def check(self, model: Model, data: Data) -> None:
        super().check(model, data)
        with at_field("classes"):
            if len(model.labels.find_all(self.classes)) == len(model.labels):
                raise InputError(
                    "These are all the model's classes, so none could gain. List fewer."
                )

    def claims(self, model: Model, unchanged: Unchanged) -> list[Claim]:
        output, label = unchanged.output, unchanged.sample.label
        drawn, own = torch.zeros(2, len(output), dtype=torch.bool, device=output.device)
        drawn[model.labels.find_all(self.classes)] = True
        # A label need not be one of the model's classes: any photo can carry a watermark.
        with suppress(InputError):
            own[[] if label is None else model.labels.find(label)] = True
        first = int(output.argmax())
        if not own.any():
            own[first] = True
        if (own & drawn).any():
            return []
        if drawn[first]:
            raise NothingToFollow(f"The unchanged image gives {model.labels.names[first]} already.")
        names = " or ".join(map(model.labels.describe, self.classes))
        reference = torch.stack([output, drawn.to(output)])
        return [Claim(f"is not drawn to {names}", reference, classes=own)]

    def assess(self, outputs: Tensor, claims: Sequence[Claim], motion: Tensor | None) -> Assessment:
        before, marks = torch.stack([claim.reference for claim in claims]).unbind(1)
        drawn = marks > 0
        own = torch.stack([claim.classes for claim in claims if claim.classes is not None])
        own = own | ((before == before.amax(1, keepdim=True)) & ~drawn)
        risen = rise(before, outputs, drawn, own)
        halfway = -log_odds(before, drawn) / 2 * (drawn | own).all(1)
        bound = self.max_rise or halfway.clamp(min=_MAX_RISE)
        logits = outputs.detach()
        targets = [claim.target for claim in claims if claim.target is not None]
        aimed = logits.softmax(1)[torch.arange(len(targets)), targets] if targets else None
        margin = bound - risen.detach()
        if self.only_flips:
            inside, outside = (logits.masked_fill(m, -torch.inf).amax(1) for m in (~drawn, drawn))
            margin = margin.maximum(outside - inside)
        return Assessment(margin, -risen, -log_odds(logits, drawn), aimed, outputs)

    def is_responsive(self, outputs: Sequence[Tensor]) -> bool:
        """The answer changes, or two classes move against each other by more than the bound."""
        logits = torch.stack(list(outputs))
        moves = logits - logits[0]
        widest = float((moves.amax(1) - moves.amin(1)).max())
        moved = widest > (self.max_rise or _MAX_RISE) and not self.only_flips
        return len(logits.argmax(1).unique()) > 1 or moved

    def answer(self, model: Model, sample: Sample, output: Tensor, claim: Claim) -> Answer:
        """The first answer, and beside it the drawn classes, which may be far from the top."""
        answer, drawn = KeepsAnswer().answer(model, sample, output, claim), claim.reference[1] > 0
        if drawn[output.argmax()]:
            return answer
        names = " or ".join(map(model.labels.describe, self.classes))
        shown = _chance(float(output.double().softmax(0)[drawn].sum()))
        return answer.model_copy(update={"text": f"{answer.text}, {names} ({shown})"})


def _chance(probability: float) -> str:
    if probability >= 0.1:
        return f"{probability:.2f}"
    return f"1 in {roughly(1 / probability)}" if probability > 1e-9 else "nil"


def roughly(factor: float) -> str:
    """A number to two figures, as in `1,300` or `4.2`."""
    return f"{float(f'{factor:.2g}'):,.{0 if factor >= 10 else 1}f}"
