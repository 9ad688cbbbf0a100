"""What all metrics share: checked inputs, a held model, and scores that admit doubt."""

import math
import secrets
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from gapsight.explain.arrays import Form, Layout, gather, spans, whole_number
from gapsight.explain.base import Explainer
from gapsight.explain.network import Network
from gapsight.explain.targets import as_weights
from gapsight.models.modes import plain_autograd

BLANK = "the map is empty, constant or not finite"
NOT_FINITE = "the score is not finite"

_RESAMPLES = 1000


class InconclusiveWarning(UserWarning):
    """Some inputs could not be scored."""


@dataclass(frozen=True)
class Scores:
    scores: NDArray[np.float64]
    """One per input; NaN where it is inconclusive."""
    reasons: tuple[str | None, ...]
    """Why an input is inconclusive, or None."""

    @property
    def score(self) -> float:
        """The mean over the inputs that have a score; NaN if none has."""
        known = self.scores[~np.isnan(self.scores)]
        return float(known.mean()) if len(known) else math.nan

    @property
    def status(self) -> Literal["measured", "inconclusive"]:
        return "inconclusive" if any(self.reasons) else "measured"

    @property
    def interval(self) -> tuple[float, float] | None:
        """A 95% bootstrap interval of `score`, over inputs."""
        return bootstrap(self.scores[~np.isnan(self.scores)])

    def score_with_warning(self) -> float:
        if found := Counter(filter(None, self.reasons)):
            why = "; ".join(f"{count}: {reason}" for reason, count in found.items())
            message = f"{found.total()} of {len(self.reasons)} inputs are inconclusive ({why})."
            warnings.warn(
                f"{message} The score leaves them out.", InconclusiveWarning, stacklevel=3
            )
        return self.score


def scored(values: Tensor, doubts: dict[str, Tensor]) -> dict[str, Any]:
    """The fields of `Scores`. Each input gets the first of `doubts` that holds for it."""
    scores = values.cpu().double().numpy().copy()
    reasons: list[str | None] = [None] * len(scores)
    for reason, holds in reversed({**doubts, NOT_FINITE: ~values.isfinite()}.items()):
        for row in holds.nonzero().flatten().tolist():
            scores[row], reasons[row] = math.nan, reason
    return {"scores": scores, "reasons": tuple(reasons)}


def bootstrap(values: Sequence[float] | NDArray[np.float64]) -> tuple[float, float] | None:
    if len(values) < 2:
        return None
    draws, array = np.random.default_rng(0), np.asarray(values)
    means = [draws.choice(array, len(array)).mean() for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


class Metric:
    def __init__(
        self,
        model: Any,
        inputs: Any,
        targets: Any,
        batch_size: int | None,
        layout: Layout | None,
        seed: int | None,
    ) -> None:
        self.network = Network(model)
        with plain_autograd():
            self.inputs, self.targets, from_torch = gather(inputs, targets, self.network.dtype)
        self.form = Form(not from_torch, layout)
        self.batch_size = None if batch_size is None else whole_number(batch_size, "batch_size")
        self.seed = secrets.randbits(60) if seed is None else seed

    @contextmanager
    def _holding(self, explainer: Explainer | None) -> Iterator[Form]:
        with (
            plain_autograd(),
            self.network.measuring(),
            explainer.network.measuring() if explainer else nullcontext(),
        ):
            yield replace(self.form, layout=(explainer and explainer.layout) or self.form.layout)

    def _weights(self, form: Form) -> Tensor:
        return as_weights(self.targets, self.network, self.inputs, form, self.batch_size)

    def _maps(
        self, explainer: Explainer, weights: Tensor, form: Form, rows: slice, draw: object = "base"
    ) -> Tensor:
        keys = [(self.seed, row, draw) for row in range(rows.start, rows.stop)]
        return explainer.maps(self.inputs[rows], weights[rows], form, keys)

    def _blocks(self) -> list[slice]:
        return spans(len(self.inputs), self.batch_size)
