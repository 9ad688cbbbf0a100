"""Photos whose answer is known to rest on a cue, from the models of `benchmarks/discover`."""

from dataclasses import dataclass
from hashlib import blake2b

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import gapsight as gs
from discover import cases, examining, networks, planting

_AT_ONE_PLACE = {
    *("badge", "date", "watermark", "code in pixels", "banner"),
    *("ruler", "smiley", "colour chart", "die"),
}
CASES = [
    case
    for case in cases.REPORTED
    if set(case.cues) <= _AT_ONE_PLACE
    and case.model == "frozen"
    and not (case.unseen or case.labels)
]

_TOLERANCE = round(15 / 224 * networks.SIDE)
"""The pointing game's 15 pixels at 224 (Zhang et al., 2016)."""
_MOST_IN_TWIN = 0.25
"""Of the cue's effect on the planted model's log-odds."""


@dataclass(frozen=True)
class Photo:
    image: Tensor
    cue: Tensor
    """(H, W): the pixels that the cue changed."""

    @property
    def near(self):
        return F.max_pool2d(self.cue[None].float(), 2 * _TOLERANCE + 1, 1, _TOLERANCE)[0] > 0

    def is_pointed_at(self, heat):
        """Whether the map's peak is on the cue. Of a flat peak, most must be."""
        return bool(self.near[heat == heat.max()].float().mean() > 0.5)

    def share_of(self, heat):
        support = heat.clamp(min=0)
        return float(support[self.cue].sum() / support.sum().clamp(min=1e-30))


class SharedBody(nn.Module):
    """A model and its twin differ in their heads, so passes without gradients are made once."""

    known = {}

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, inputs):
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        if inputs.requires_grad or any(one._forward_hooks for one in self.network.children()):
            return self.network(inputs)
        keys = [blake2b(one.numpy().tobytes()).digest() for one in inputs]
        if new := [row for row, key in enumerate(keys) if key not in self.known]:
            self.known.update(zip([keys[r] for r in new], self.network(inputs[new]), strict=True))
        return torch.stack([self.known[key] for key in keys])


def models(root, case):
    """The planted model and its twin, with gradients."""
    return {
        role: gs.load_model(
            nn.Sequential(SharedBody(one.features.network), one.head).requires_grad_(False),
            mean=[0.485, 0.456, 0.406],
            std=[0.229, 0.224, 0.225],
            task="classification",
            outputs="logits",
        )
        for role, one in examining.models_of(root, case).items()
    }


def photos(root, case, pair):
    """Unseen photos of other classes, where the cue turns the planted model and not its twin."""
    plain, random = cases.plain(root, case, 2), cases.random_for(case.name, "explainers")
    for row in random.permutation(len(plain.images)):
        if plain.labels[row] == case.toward:
            continue
        cued, _ = planting.CUES[case.cues[0]].put_in(plain.images[row], random)
        both = networks.as_input([plain.images[row], cued], case.crops)
        (turned, effect), (twin_turned, twin_effect) = (
            _effect(pair[role], both, case.toward) for role in ("planted", "twin")
        )
        if turned and not twin_turned and abs(twin_effect) <= _MOST_IN_TWIN * effect:
            yield Photo(both[1:], (both[1] - both[0]).abs().amax(0) > 4 / 255)


def _effect(model, both, toward):
    logits = model(both)
    others = logits[:, torch.arange(logits.shape[1]) != toward].logsumexp(1)
    before, after = (logits.argmax(1) == toward).tolist()
    return after and not before, float((logits[:, toward] - others).diff())
