"""The most salient pairs of features, as Papernot et al. define them.

Moving a feature gives the target a `gain` and the other classes together a `drop`. A pair is
salient if both of its sums are positive, and the more so the greater their product. A feature that
may not move has the gain and drop -inf.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_MOST_PRODUCTS = 2**22
_SHORTEST_LIST = 1024
_LISTED_PER_PAIR = 8


def best_pair(gain: Tensor, drop: Tensor) -> Tensor:
    """For (M, D) features, each row's most salient of all pairs: (M, 2), or -1 if it has none."""
    finalists, real = _finalists(gain, drop)
    # Products of small gradients need float64, which Apple's GPUs lack. The finalists are few.
    gain = gain.gather(1, finalists).where(real, -torch.inf).cpu().double()
    drop = drop.gather(1, finalists).cpu().double()
    width, winners, scores = finalists.shape[1], [], []
    at_once = max(1, _MOST_PRODUCTS // width**2)
    for gains, drops in zip(gain.split(at_once), drop.split(at_once), strict=True):
        saliency = _pair_sums(gains).clamp_(min=0) * _pair_sums(drops).clamp_(min=0)
        score, winner = saliency.triu_(1).flatten(1).max(1)
        winners.append(torch.stack([winner // width, winner % width], dim=1))
        scores.append(score)
    pairs = finalists.cpu().gather(1, torch.cat(winners))
    return pairs.where(torch.cat(scores)[:, None] > 0, -1).to(finalists.device)


def best_pairs(gain: Tensor, drop: Tensor, count: int) -> Tensor:
    """For (D,) features, those of up to `count` pairs, taken best first from a shortlist."""
    listed = _shortlist(gain, drop, max(_SHORTEST_LIST, _LISTED_PER_PAIR * count))
    # Each pair depends on the last, so a GPU would only wait.
    gain, drop, taken = gain[listed].cpu(), drop[listed].cpu(), []
    for _ in range(count):
        pair = best_pair(gain[None], drop[None])[0]
        if pair[0] < 0:
            break
        gain[pair] = drop[pair] = -torch.inf
        taken.append(pair)
    return listed[torch.cat(taken)] if taken else listed[:0]


def _pair_sums(values: Tensor) -> Tensor:
    return values[:, :, None] + values[:, None, :]


def _finalists(gain: Tensor, drop: Tensor) -> tuple[Tensor, Tensor]:
    """The features that at most one other matches in both gain and drop, and which are no padding.

    A best pair lies among them: of two that match a feature, one is not its partner and can take
    its place. This leaves a few dozen of a thousand.
    """
    order = gain.argsort(dim=1, descending=True, stable=True)
    drops = drop.gather(1, order)
    second_best = _best_before(drops.minimum(_best_before(drops)))
    unbeaten = drops > second_best
    width = max(1, int(unbeaten.sum(1).max()))
    # Earlier features get greater ranks, so that ties fall the same way in any batch.
    ranks = torch.arange(gain.shape[1], 0, -1, device=gain.device) * unbeaten
    ranks, places = ranks.topk(width)
    return order.gather(1, places), ranks > 0


def _best_before(values: Tensor) -> Tensor:
    return F.pad(values.cummax(1).values[:, :-1], (1, 0), value=-torch.inf)


def _shortlist(gain: Tensor, drop: Tensor, length: int) -> Tensor:
    """The features that do best in gain and drop together, each on its own scale."""
    scaled = [
        values / values.nan_to_num(neginf=0).abs().mean().clamp(min=1e-30)
        for values in (gain, drop)
    ]
    return (scaled[0] + scaled[1]).topk(min(length, len(gain))).indices
