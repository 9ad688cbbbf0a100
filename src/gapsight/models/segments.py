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

    def rows(self, raw: Any, inputs: Tensor) -> Tensor:
        """A row for each pixel."""
        return self._maps(raw, inputs).movedim(1, -1).flatten(0, 2)

    def given(self, raw: Any, inputs: Tensor) -> Tensor:
        maps = unwrap(self.part(raw), keep_type=True, alone=len(inputs) == 1)
        if maps.ndim not in (3, 4):
            raise InputError(
                f"The model's output has the shape {tuple(maps.shape)}, and a segmenter gives a "
                "map per class, or one map of class numbers."
            )
        return maps

    def _maps(self, raw: Any, inputs: Tensor) -> Tensor:
        maps = self.given(raw, inputs)
        if maps.ndim == 3:
            maps = maps[:, None]
        elif self.reading.get("class axis") == "last":
            maps = maps.movedim(-1, 1)
        count = len(self.labels or ())
        # Eight bits may hold percentages too, but only if that is stated.
        whole_numbers = not maps.is_floating_point() and maps.dtype != torch.bool
        if maps.shape[1] > 1 or self.meaning == "percentages" or not (whole_numbers or count > 2):
            return maps.float()
        if not count or maps.min() < 0 or maps.max() >= count:
            raise InputError(
                "The model gives a map of class numbers. List all its classes in order, as "
                "`labels` of the model."
            )
        chosen = F.one_hot(maps[:, 0].nan_to_num().long(), count).movedim(-1, 1).float()
        scores = _SURE * chosen if self.meaning in (None, "logits") else chosen
        return scores.masked_fill(maps.isnan(), torch.nan)
