"""Outputs that a run has already, so that the same input costs no second pass."""

from collections import OrderedDict
from hashlib import sha256

import torch
from torch import Tensor

from gapsight.engine.cases import group_by
from gapsight.models import Model

_MOST_BYTES = 64 << 20
_BYTES_PER_ENTRY = 1 << 10


class PredictionCache:
    """The latest outputs, by model and input. It must not outlive a run: weights can change."""

    def __init__(self) -> None:
        self._outputs: OrderedDict[tuple[Model, torch.Size, bytes], Tensor] = OrderedDict()
        self._bytes = 0

    @torch.no_grad()
    def forward(self, model: Model, inputs: Tensor) -> Tensor:
        """As `model.forward`."""
        keys = [
            (model, one.shape, sha256(one.numpy()).digest())
            for one in inputs.detach().cpu().contiguous()
        ]
        new = [same[0] for same in group_by(keys) if keys[same[0]] not in self._outputs]
        if new:
            fresh = model.forward(inputs if len(new) == len(keys) else inputs[new])
            for position, output in zip(new, fresh.split(1), strict=True):
                self._outputs[keys[position]] = output.clone()
                self._bytes += output.nbytes + _BYTES_PER_ENTRY
        for key in keys:
            self._outputs.move_to_end(key)
        outputs = (
            fresh
            if len(new) == len(keys)
            else model.head.join([self._outputs[key] for key in keys])
        )
        while self._bytes > _MOST_BYTES:
            self._bytes -= self._outputs.popitem(last=False)[1].nbytes + _BYTES_PER_ENTRY
        return outputs
