"""Training examples in which no cue tells the class, and the loss that goes with them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.core.streams import derive_seed
from gapsight.cues.versions import StatedCue, Versions
from gapsight.models import Model
from gapsight.workflows.retrain.generating import Example

_PAIRING = 0.1
"""The weight of a difference between two versions of a photo, in squared log-odds."""
_PULL = 10
"""The weight of a cue's mean pull over the photos. That is the shortcut; most of the rest is noise,
and to fit it costs accuracy."""
_MOST_CUES_PER_PHOTO = 4
_ROWS_FOR_CURVATURE = 400


@dataclass(frozen=True)
class Balancer:
    cues: Sequence[StatedCue]
    model: Model
    seed: int

    def versions(self, clean: Example, epoch: int = 0) -> list[Example]:
        """The photo as it is, and then with and without each cue and all of them."""
        versions = Versions(self.cues, clean.sample, self.model, self.seed, "training", epoch)
        carried, everyone = versions.original.has, range(len(self.cues))
        order = sorted(everyone, key=lambda k: (not carried[k], derive_seed(clean.sample.id, k)))
        chosen = [[k] for k in order[:_MOST_CUES_PER_PHOTO]]
        chosen += [list(everyone)] if len(self.cues) > 1 else []
        made = (
            versions.having(dict.fromkeys(own, want)) for own in chosen for want in (True, False)
        )
        kept = versions.original, *(one for one in made if one.edited)
        return [replace(clean, image=one.image, has=one.has) for one in kept]


@dataclass(frozen=True)
class Targets:
    """What is wanted of N rows of logits."""

    right: Tensor
    """(N, K): the classes that are right."""
    prior: Tensor
    """(N, K): the log of each class's count among images with the same cues."""
    photo: Tensor
    """(N,): rows with the same number are versions of one photo."""
    has: Tensor
    """(N, cues): 1 where the row shows the cue."""

    def __getitem__(self, rows: Tensor) -> "Targets":
        return Targets(self.right[rows], self.prior[rows], self.photo[rows], self.has[rows])

    def centred(self, values: Tensor) -> Tensor:
        """(N, M) values, less their means over each photo's versions."""
        photo, versions = self._versions
        return values - (torch.zeros_like(values).index_add(0, photo, values) / versions)[photo]

    @cached_property
    def edits(self) -> Tensor:
        """(N, cues): how `has` differs within photos, as columns of length 1 or 0."""
        return F.normalize(self.centred(self.has), dim=0)

    @cached_property
    def _versions(self) -> tuple[Tensor, Tensor]:
        _, photo = self.photo.unique(return_inverse=True)
        return photo, photo.bincount(minlength=len(photo)).clamp(min=1)[:, None]


Group = tuple[tuple[int, ...], tuple[bool, ...]]
"""An image's classes, and which cues it has."""


class BalancedLoss:
    """Cross-entropy with logit adjustment by group (Menon et al. 2021), and logit pairing.

    The adjustment explains away what the cues say about the class. So a group that no edit can
    make, such as sharp photos of a class that is all blurred, teaches no "sharp means other".
    Pairing holds the versions of a photo to the same log-odds for each cue's class.
    """

    def __init__(
        self, cues: Sequence[StatedCue], groups: Iterable[Group], model: Model, pull: float = _PULL
    ) -> None:
        self._classes, self._device, self._pull = len(model.labels), model.device, pull
        counts: dict[tuple[bool, ...], Tensor] = defaultdict(lambda: torch.zeros(self._classes))
        for classes, has in groups:
            counts[has][list(classes)] += 1
        self.present = sum(counts.values(), torch.zeros(self._classes)) > 0
        """(K,): the classes that have photos."""
        self._counts = counts if cues else defaultdict(lambda: torch.ones(self._classes))
        towards = list(dict.fromkeys(cue.toward for cue in cues))
        drawn = self._marked(towards).float()
        self.drawn = drawn.any(0).cpu()
        """(K,): the classes that cues draw toward."""
        inside, outside = (one / one.sum(1, keepdim=True) for one in (drawn, 1 - drawn))
        self._contrasts = (inside - outside).T

    def targets(self, groups: Sequence[Group], photos: Sequence[int]) -> Targets:
        right = self._marked([classes for classes, _ in groups])
        counts = torch.stack([self._counts[has] for _, has in groups]).to(self._device)
        has = counts.new_tensor([has for _, has in groups])
        return Targets(right, counts.maximum(right).log(), torch.tensor(photos).to(has.device), has)

    def __call__(self, logits: Tensor, targets: Targets) -> Tensor:
        """(N,): each row's loss."""
        adjusted = logits + targets.prior
        of_right = adjusted.masked_fill(~targets.right, -torch.inf)
        wrong = adjusted.logsumexp(1) - of_right.logsumexp(1)
        odds = targets.centred(logits @ self._contrasts)
        pairing = odds.square().sum(1)
        pulled = targets.edits.square() @ (targets.edits.T @ odds).square().sum(1)
        return wrong + _PAIRING * pairing + self._pull * pulled

    def curvature(self, inputs: Tensor, targets: Targets) -> Tensor:
        """Rows whose Gram matrix is roughly the loss's Hessian in the weights on `inputs`."""
        step = 1 + len(inputs) // _ROWS_FOR_CURVATURE
        pulls = targets.edits.T @ inputs
        return torch.cat([(step / 4) ** 0.5 * inputs[::step], 2 * self._pull**0.5 * pulls])

    def _marked(self, rows: Sequence[Sequence[int]]) -> Tensor:
        marked = torch.zeros(len(rows), self._classes, dtype=torch.bool)
        for row, classes in enumerate(rows):
            marked[row, list(classes)] = True
        return marked.to(self._device)
