"""Whether a map foretells what hiding parts of the image does, better than a random map would.

A map is scored by the correlation between its sum over the hidden parts and the fall of the
explained output (Bhatt et al., 2020). The random maps are the map itself, shifted and mirrored:
they have its values and its smoothness, and differ only in where they point. The model sees the
same images whatever the map, so no map gains by sharp or soft edges, and one set of passes serves
every explainer.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from gapsight.core.streams import stream
from gapsight.explain.distances import is_blank

_PARTS_PER_SIDE = 4
_CELLS_PER_SIDE = 20
"""Maps are compared, and shifted, on this finer grid."""
_ROUNDING = 1e-5


@dataclass(frozen=True)
class HiddenParts:
    """The explained score of one image, while random parts of it have its mean colour."""

    masks: Tensor
    """(passes, rows, columns): 1 where a cell was hidden."""
    scores: Tensor

    @classmethod
    def of(
        cls,
        model: Callable[[Tensor], Tensor],
        image: Tensor,
        answer: int,
        passes: int,
        seed: int,
        batch_size: int,
    ) -> "HiddenParts":
        """`image` is (1, C, H, W), and `answer` is the number of the explained output."""
        rows, columns = (min(side, _CELLS_PER_SIDE) for side in image.shape[2:])
        masks, fill, scores = _masks(passes, rows, columns, seed), image.mean((2, 3), True), []
        with torch.no_grad():
            for batch in masks.split(batch_size):
                hidden = F.interpolate(batch[:, None], image.shape[2:], mode="nearest-exact")
                scores.append(model(image.lerp(fill, hidden.to(image)))[:, answer])
        return cls(masks.double(), torch.cat(scores).cpu().double())

    @property
    def moves_the_score(self) -> bool:
        spread = self.scores.max() - self.scores.min()
        return bool(spread > _ROUNDING * self.scores.abs().max())

    def faithfulness(self, heat: Tensor) -> float | None:
        """The share of random maps that a (1, 1, H, W) map beats, which chance makes uniform.

        None if the score never moved, or the map is blank.
        """
        if not self.moves_the_score or is_blank(heat).all():
            return None
        _, rows, columns = self.masks.shape
        cells = F.adaptive_avg_pool2d(heat.cpu().double(), (rows, columns))[0, 0]
        if is_blank(cells[None]).all():  # A pattern so fine that it points nowhere.
            return 0.5
        cells = (cells - cells.mean()) / cells.std()
        mirrored = torch.stack([cells, cells.flip(0), cells.flip(1), cells.flip(0, 1)])
        # The sum over each mask, for every cyclic shift of each mirror image.
        spectra = torch.fft.rfft2(self.masks)[:, None] * torch.fft.rfft2(mirrored).conj()
        sums = torch.fft.irfft2(spectra, cells.shape).flatten(1)
        falls = F.normalize(self.scores.mean() - self.scores, dim=0)
        correlations = falls @ F.normalize(sums - sums.mean(0), dim=0, eps=_ROUNDING)
        lead = correlations[0] - correlations
        return float(((lead > _ROUNDING).double() + (lead.abs() <= _ROUNDING) / 2).mean())


def _masks(count: int, rows: int, columns: int, seed: int) -> Tensor:
    """A random half of a grid's parts, and then the other half.

    Each pair's grid lies at a random offset, so that no place is favoured.
    """
    draws, masks = stream("hidden parts", seed), list[Tensor]()
    down, across = (torch.arange(side) * _PARTS_PER_SIDE // side for side in (rows, columns))
    while len(masks) < count:
        half = torch.randperm(_PARTS_PER_SIDE**2, generator=draws) % 2 == 0
        offset = [int(torch.randint(side, (), generator=draws)) for side in (rows, columns)]
        mask = half.view(_PARTS_PER_SIDE, -1)[down][:, across].roll(offset, (0, 1))
        masks += [mask, ~mask]
    return torch.stack(masks[:count]).float()
