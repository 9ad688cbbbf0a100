"""The output of a semantic segmenter."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.models.heads import Classes, unwrap

_SURE = 10.0


class Segments(Classes):
    """Gives (N, K, h, w) logits with K ≥ 2, at the network's own resolution."""

    task = "segmentation"

    def read(self, raw: Any, inputs: Tensor) -> Tensor:
        return self._logits(self._maps(raw, inputs))

    def _rows(self, raw: Any, inputs: Tensor) -> Tensor:
        """A row for each pixel."""
        return self._maps(raw, inputs).movedim(1, -1).flatten(0, 2)

    def _maps(self, raw: Any, inputs: Tensor) -> Tensor:
        given = unwrap(raw, keep_type=True, alone=len(inputs) == 1)
        maps = given[:, None] if given.ndim == 3 else given
        if maps.ndim != 4:
            raise InputError(
                f"The model's output has the shape {tuple(given.shape)}, and a segmenter gives a "
                "map per class, or one map of class numbers."
            )
        size = inputs.shape[2:]
        unlike_input = given.ndim == 4 and maps.shape[2:] != size
        if unlike_input and (maps.shape[1:3] == size or self.channels_last):
            maps = maps.movedim(-1, 1)
        count = len(self.labels or ())
        whole_numbers = not maps.is_floating_point() and maps.dtype != torch.bool
        if maps.shape[1] > 1 or not (whole_numbers or count > 2):
            return maps.float()
        if not count or maps.min() < 0 or maps.max() >= count:
            raise InputError(
                "The model gives a map of class numbers. List all its classes in order, as "
                "`labels` of the model."
            )
        chosen = F.one_hot(maps[:, 0].nan_to_num().long(), count).movedim(-1, 1).float()
        scores = chosen if self.meaning == "probabilities" else _SURE * chosen
        return scores.masked_fill(maps.isnan(), torch.nan)
