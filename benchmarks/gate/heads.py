"""Small heads on cached features, fitted side by side. Each has its own random draws."""

import math

import torch
from torch import nn

from gate.features import CHANGES

STEPS, BATCH, HIDDEN, BREEDS = 300, 32, 64, 6


def answers(found, photos, seed):
    """What each head says, by picture set. Head k is fitted on `photos[k]` training photos."""
    torch.manual_seed(seed)
    x, y, count = found["train"], found["train labels"], len(photos)
    chosen = [torch.randperm(len(x))[:number] for number in photos]
    batches = torch.stack([own[torch.randint(len(own), (STEPS, BATCH))] for own in chosen], 1)
    first, second = (_linear(count, *sizes) for sizes in ((x.shape[1], HIDDEN), (HIDDEN, BREEDS)))

    def scores(features, training):
        hidden = nn.functional.dropout((features @ first[0] + first[1]).relu(), training=training)
        return hidden @ second[0] + second[1]

    optimiser = torch.optim.AdamW([*first, *second], 3e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for rows in batches:
        optimiser.zero_grad()
        (count * nn.functional.cross_entropy(scores(x[rows], True).mT, y[rows])).backward()
        optimiser.step()
        schedule.step()
    said = {name: scores(found[name], False).argmax(2).numpy() for name in ("clean", *CHANGES)}
    return [{name: own[k] for name, own in said.items()} for k in range(count)]


def _linear(count, inputs, outputs):
    """The weights and biases of `count` layers, drawn as `nn.Linear` draws them."""
    shapes = (count, inputs, outputs), (count, 1, outputs)
    return [((2 * torch.rand(shape) - 1) / math.sqrt(inputs)).requires_grad_() for shape in shapes]
