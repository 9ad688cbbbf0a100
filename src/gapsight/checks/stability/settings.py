"""How neighbours are drawn and compared. The defaults are the sounder ones, not Xplique's."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from gapsight.core.fields import Share
from gapsight.core.spec import Spec
from gapsight.core.streams import stream
from gapsight.explain import AverageStability
from gapsight.explain.arrays import Form
from gapsight.explain.distances import SCALE_FREE, distance_named
from gapsight.models import Model

_UNRELATED_MAPS = 8
_DISTANCES = {
    "l2": "the root of the sum of their squared differences",
    "l1": "the sum of their absolute differences",
    "cosine": "one minus the cosine of their angle",
    "rank": "one minus their rank correlation",
}


class Neighbourhood(Spec):
    radius: Share = 0.1
    nb_samples: int = Field(default=20, ge=1, le=1000)
    distance: Literal["l2", "l1", "cosine", "rank"] = "l2"
    noise: Literal["symmetric", "one-sided"] = "symmetric"
    clip: bool = True
    same_prediction: bool = True
    relative: bool = True

    def metric(
        self, model: Model, image: Tensor, target: Tensor, batch_size: int, seed: int
    ) -> AverageStability:
        options = {name: getattr(self, name) for name in Neighbourhood.model_fields}
        return AverageStability(
            model, image, target, batch_size, seed=seed, layout="NCHW", **options
        )

    def unrelated(self, heat: Tensor, seed: int) -> float | None:
        """What one map would score if noise moved it anywhere at all: the far end of the scale."""
        if heat.ndim < 3:
            return None
        draws, distance = stream("unrelated", seed), distance_named(self.distance, Form())
        shifts = (
            [int(torch.randint(side, (), generator=draws)) for side in heat.shape[-2:]]
            for _ in range(_UNRELATED_MAPS)
        )
        found = torch.cat([distance(heat.roll(shift, (-2, -1)), heat) for shift in shifts]).mean()
        if self.relative and self.distance not in SCALE_FREE:
            found = found / distance(heat, torch.zeros_like(heat))[0]
        return float(found)

    def in_sentences(self) -> str:
        times = "once" if self.nb_samples == 1 else f"{self.nb_samples} times"
        moves = "rises or falls" if self.noise == "symmetric" else "rises"
        limits = "" if self.clip else ", even past black or white"
        kept = "are left out" if self.same_prediction else "count too"
        relative = self.relative and self.distance not in SCALE_FREE
        return (
            f"Each image is explained again {times} with noise, in which each pixel {moves} by up "
            f"to {self.radius * 100:.3g}% of the range from black to white{limits}. Noisy images "
            f"that get another answer {kept}. The distance of two maps is "
            f"{_DISTANCES[self.distance]}{', as a share of the size of the first' * relative}."
        )

    def in_words(self) -> str:
        """Stored runs are compared by this text, so it stays as it is."""
        scale = "relative " if self.relative else "absolute "
        return ", ".join(
            [
                f"{'' if self.distance in SCALE_FREE else scale}{self.distance} distance",
                f"{self.nb_samples} {'neighbour' if self.nb_samples == 1 else 'neighbours'}",
                f"{self.noise} noise of radius {self.radius:.3g}",
                "clipped" if self.clip else "not clipped",
                "same prediction only" if self.same_prediction else "any prediction",
            ]
        )
