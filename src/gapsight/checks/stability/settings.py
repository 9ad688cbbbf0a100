"""How neighbours are drawn and compared. The defaults are the sounder ones, not Xplique's."""

from typing import Literal

from pydantic import Field
from torch import Tensor

from gapsight.core.fields import Share
from gapsight.core.spec import Spec
from gapsight.explain import AverageStability
from gapsight.explain.distances import SCALE_FREE
from gapsight.models import Model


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

    def in_words(self) -> str:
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
