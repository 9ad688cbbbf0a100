"""Outputs that a run has already, so that the same input costs no second pass."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor
from xxhash import xxh3_128_digest

from gapsight.engine.cases import group_by
from gapsight.models import Model
from gapsight.models.memory_format import forward

_MOST_BYTES = 64 << 20
_BYTES_PER_ENTRY = 1 << 10


def content_key(values: Tensor) -> Hashable:
    return values.shape, xxh3_128_digest(values.detach().cpu().contiguous().numpy().data)


class PredictionCache:
    """The latest outputs, by model and input. It must not outlive a run: weights can change."""

    def __init__(self) -> None:
        self._outputs: OrderedDict[tuple[Model, Hashable], Tensor] = OrderedDict()
        self._bytes = 0

    @torch.no_grad()
    def forward(self, model: Model, inputs: Tensor) -> Tensor:
        """As `model.forward`."""
        keys = [content_key(one) for one in inputs.detach().cpu()]
        outputs = self.outputs(model, keys, lambda new: forward(model, inputs[new]).unbind())
        return model.head.join([output[None] for output in outputs])

    def outputs(
        self,
        model: Model,
        keys: Sequence[Hashable],
        compute: Callable[[list[int]], Sequence[Tensor]],
    ) -> list[Tensor]:
        """The output for each key. `compute` gets the positions of those that are new."""
        found = {key: self._outputs[model, key] for key in keys if (model, key) in self._outputs}
        if new := [same[0] for same in group_by(keys) if keys[same[0]] not in found]:
            found |= {keys[at]: one.clone() for at, one in zip(new, compute(new), strict=True)}
        for key, output in found.items():
            if self._outputs.pop((model, key), None) is None:
                self._bytes += output.nbytes + _BYTES_PER_ENTRY
            self._outputs[model, key] = output
        while self._bytes > _MOST_BYTES:
            self._bytes -= self._outputs.popitem(last=False)[1].nbytes + _BYTES_PER_ENTRY
        return [found[key] for key in keys]
