"""Explain the neighbours of a block of inputs, one batch at a time."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gapsight.core.errors import InputError
from gapsight.explain.arrays import Form, spans
from gapsight.explain.base import Explainer
from gapsight.explain.distances import Distance, is_blank
from gapsight.explain.network import Network

_FLOOR_REPEATS = 3
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Neighbour:
    """The neighbour whose map moved most. Its arrays are of the inputs' kind and layout."""

    sample: int
    index: int
    distance: float
    input: Any
    map: Any
    base_map: Any


@dataclass(frozen=True)
class Block:
    """What a survey found. Tensors have a row per input, and some a column per neighbour."""

    distances: Tensor
    counted: Tensor
    blank: Tensor
    changed: Tensor | None
    floors: Tensor
    worst: Neighbour | None


@dataclass(frozen=True)
class Survey:
    network: Network
    explainer: Explainer
    form: Form
    noise: Tensor
    clip: tuple[float, float] | None
    distance: Distance
    relative: bool
    same_prediction: bool
    batch_size: int | None
    seed: int
    detailed: bool

    def of(
        self,
        first: int,
        inputs: Tensor,
        weights: Tensor,
        base: Tensor,
        classes: Tensor | None,
        worst: Neighbour | None,
    ) -> Block:
        """Survey the inputs numbered from `first` on, whose maps are `base`.

        `worst` is the neighbour to beat.
        """
        count, blank = len(inputs), is_blank(base).cpu()
        scale = self.distance(base, torch.zeros_like(base)) if self.relative else None
        # Neighbour by neighbour, so that a full batch is the block plus one noise: no gathering.
        distances = torch.full((len(self.noise), count), math.nan, dtype=torch.float64)
        kept = torch.ones_like(distances, dtype=torch.bool)
        for span in spans(len(self.noise), self.batch_size and self.batch_size // count):
            noise = self.noise[span]
            neighbours = (inputs + noise[:, None]).flatten(0, 1)
            if self.clip:
                neighbours.clamp_(*self.clip)
            if classes is not None:
                outputs = self.network.outputs(neighbours, self.form)
                same = outputs.argmax(1).view(-1, count) == classes
                kept[span] = (same & ~outputs.isnan().any(1).view(-1, count)).cpu()
            chosen = None
            if self.same_prediction and not bool(kept[span].all()):
                chosen = kept[span].flatten().nonzero().flatten()
                if not len(chosen):
                    continue
                neighbours = neighbours[chosen]
            places = range(len(neighbours)) if chosen is None else chosen.tolist()
            keys = [(self.seed, first + k % count, span.start + k // count) for k in places]
            maps = self.explainer.maps(
                neighbours, _repeated(weights, len(noise), chosen), self.form, keys
            )
            bases = _shaped_like(_repeated(base, len(noise), chosen), maps)
            found = self.distance(maps, bases)
            if scale is not None:
                found = found / _repeated(scale, len(noise), chosen)
            distances[span].view(-1)[slice(None) if chosen is None else chosen] = (
                found.cpu().double()
            )
            if self.detailed:
                usable = found.cpu().isfinite() & ~_repeated(blank, len(noise), chosen)
                value, at = found.cpu().where(usable, -math.inf).max(0)
                if usable[at] and (worst is None or value > worst.distance):
                    arrays = (
                        self.form.give(each[at].clone()) for each in (neighbours, maps, bases)
                    )
                    worst = Neighbour(*keys[at][1:], float(value), *arrays)
        return Block(
            distances.T,
            kept.T if self.same_prediction else torch.ones_like(kept.T),
            blank,
            None if classes is None else ~kept.T,
            self._floors(first, inputs, weights, base, scale),
            worst,
        )

    def _floors(
        self, first: int, inputs: Tensor, weights: Tensor, base: Tensor, scale: Tensor | None
    ) -> Tensor:
        """Each input's score at radius 0."""
        total = torch.zeros(len(inputs), dtype=torch.float64)
        if not self.detailed or self.explainer.random is False:
            return total
        for repeat in range(_FLOOR_REPEATS):
            keys = [(self.seed, first + row, f"again {repeat}") for row in range(len(inputs))]
            maps = self.explainer.maps(inputs, weights, self.form, keys)
            base = _shaped_like(base, maps)
            if repeat == 0 and (maps - base).abs().max() <= _ROUNDING * base.abs().max():
                return total
            total += (self.distance(maps, base) / (1 if scale is None else scale)).cpu()
        return total / _FLOOR_REPEATS


def _repeated(rows: Tensor, times: int, chosen: Tensor | None) -> Tensor:
    if chosen is not None:
        return rows[chosen % len(rows)]
    return rows if times == 1 else torch.cat([rows] * times)


def _shaped_like(base: Tensor, maps: Tensor) -> Tensor:
    """`base` in the shape of `maps`, if axes of one entry are all that differs."""
    if base.shape == maps.shape:
        return base
    if [n for n in base.shape[1:] if n > 1] != [n for n in maps.shape[1:] if n > 1]:
        raise InputError(
            f"Each of the base_explanations has the shape {tuple(base.shape[1:])}, and the "
            f"explainer gives {tuple(maps.shape[1:])}. Give that explainer's maps, or none."
        )
    return base.reshape(maps.shape)
