"""Training examples in which no cue tells the class, and the loss that goes with them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gapsight.core.streams import derive_seed
from gapsight.cues.versions import StatedCue, Versions
from gapsight.models import Model
from gapsight.workflows.retrain.generating import Example

PAIRING = 1.0
"""The weight of a difference between two versions of a photo, in squared log-odds."""
_MOST_CUES_PER_PHOTO = 4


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

    def __getitem__(self, rows: Tensor) -> "Targets":
        return Targets(self.right[rows], self.prior[rows], self.photo[rows])


Group = tuple[tuple[int, ...], tuple[bool, ...]]
"""An image's classes, and which cues it has."""


class BalancedLoss:
    """Cross-entropy with logit adjustment by group (Menon et al. 2021), and logit pairing.

    The adjustment explains away what the cues say about the class. So a group that no edit can
    make, such as sharp photos of a class that is all blurred, teaches no "sharp means other".
    Pairing holds the versions of a photo to the same log-odds for each cue's class.
    """

    def __init__(self, cues: Sequence[StatedCue], groups: Iterable[Group], model: Model) -> None:
        self._classes, self._device = len(model.labels), model.device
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
        return Targets(right, counts.maximum(right).log(), torch.tensor(photos).to(self._device))

    def __call__(self, logits: Tensor, targets: Targets) -> Tensor:
        """(N,): each row's loss."""
        adjusted = logits + targets.prior
        of_right = adjusted.masked_fill(~targets.right, -torch.inf)
        wrong = adjusted.logsumexp(1) - of_right.logsumexp(1)
        odds = logits @ self._contrasts
        _, photo, versions = targets.photo.unique(return_inverse=True, return_counts=True)
        sums = odds.new_zeros(len(versions), odds.shape[1]).index_add(0, photo, odds)
        return wrong + PAIRING * (odds - (sums / versions[:, None])[photo]).square().sum(1)

    def _marked(self, rows: Sequence[Sequence[int]]) -> Tensor:
        marked = torch.zeros(len(rows), self._classes, dtype=torch.bool)
        for row, classes in enumerate(rows):
            marked[row, list(classes)] = True
        return marked.to(self._device)
